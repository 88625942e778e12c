//! How many findings were open over time, as stacked bars.

use std::time::Duration;

use super::text::number;
use super::view::View;
use crate::engine::finding::Severity;
use crate::monitor::store::{Filter, Reader, State, StoreError};

const BARS: usize = 30;
/// The seconds that one bar may stand for. The shortest that covers the whole history is used.
const STEPS: [u64; 9] = [10, 60, 240, 1200, 2880, 4 * 3600, 86_400, 2 * 86_400, 3 * 86_400];
/// The drawing's units. It is stretched to fit.
const BAR_PITCH: usize = 20;
const HEIGHT: f64 = 100.0;

pub(crate) struct Chart {
    /// The count at the top of the scale.
    pub(crate) top: u64,
    /// When the chart begins, its middle and its end, in words.
    pub(crate) start: String,
    pub(crate) middle: String,
    pub(crate) end: String,
    /// The oldest first.
    pub(crate) bars: Vec<Bar>,
}

pub(crate) struct Bar {
    pub(crate) x: usize,
    pub(crate) label: String,
    pub(crate) pieces: Vec<Piece>,
}

pub(crate) struct Piece {
    pub(crate) severity: Severity,
    pub(crate) y: f64,
    pub(crate) height: f64,
}

/// For each bar, the open findings of each severity, in the order of [`Severity::ALL`].
type Counts = [[u64; Severity::ALL.len()]; BARS];

impl Chart {
    /// Covers the filter's times, or else the whole history. `None` if nothing was ever found.
    pub(crate) fn read(
        reader: &Reader,
        filter: &Filter,
        view: View,
    ) -> Result<Option<Self>, StoreError> {
        let now = filter.until.map_or(view.now, |until| until.min(view.now));
        let spans = reader.spans(&Filter { state: State::Any, since: None, ..filter.clone() })?;
        let Some(earliest) = spans.iter().map(|span| span.began).min() else { return Ok(None) };
        let earliest = earliest.max(filter.since.unwrap_or_default());
        let history = now.since(earliest).as_secs();
        let step = STEPS.into_iter().find(|step| step * BARS as u64 >= history);
        let step = step.unwrap_or(STEPS[STEPS.len() - 1]);

        let mut counts = Counts::default();
        let bar_of = |at| (BARS - 1).saturating_sub((now.since(at).as_secs() / step) as usize);
        for span in spans {
            let end = span.ended.filter(|at| *at <= now).map_or(BARS, bar_of);
            // A bar shows what was open at its end.
            for bar in counts.iter_mut().take(end).skip(bar_of(span.began)) {
                bar[span.severity as usize] += 1;
            }
        }
        Ok(Some(Self::draw(&counts, step, View { now, ..view })))
    }

    fn draw(counts: &Counts, step: u64, view: View) -> Self {
        let top = round_up(counts.iter().map(|bar| bar.iter().sum()).max().unwrap_or(0));
        let before_now =
            |bars: usize| view.when(&view.now.minus(Duration::from_secs(step * bars as u64)));
        let bars = counts.iter().enumerate().map(|(index, bar)| {
            let (mut y, mut pieces, mut parts) = (HEIGHT, Vec::new(), Vec::new());
            for (severity, &count) in Severity::ALL.into_iter().zip(bar).rev() {
                if count > 0 {
                    let height = HEIGHT * count as f64 / top as f64;
                    y -= height;
                    pieces.push(Piece { severity, y, height });
                    parts.push(format!("{} {severity}", number(count)));
                }
            }
            let label = format!("{}: {}", before_now(BARS - 1 - index), parts.join(", "));
            Bar { x: index * BAR_PITCH, label, pieces }
        });
        Self {
            top,
            start: before_now(BARS),
            middle: before_now(BARS / 2),
            end: before_now(0),
            bars: bars.collect(),
        }
    }

    /// What the chart shows, for those who cannot see it.
    pub(crate) fn describe(&self) -> String {
        let mut shown = self.bars.iter().filter(|bar| !bar.pieces.is_empty());
        let ends = [shown.next(), shown.next_back()];
        let ends: Vec<_> = ends.into_iter().flatten().map(|bar| bar.label.as_str()).collect();
        format!("Open findings over time. {}", ends.join("; "))
    }
}

/// A round, even number that is no smaller than `count`, so that half of it is round too.
fn round_up(count: u64) -> u64 {
    let unit = 2 * 10_u64.pow(count.max(1).ilog10().saturating_sub(1));
    count.max(1).next_multiple_of(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_ends_on_an_even_number() {
        assert_eq!([0, 1, 7, 99, 101, 1234].map(round_up), [2, 2, 8, 100, 120, 1400]);
    }

    #[test]
    fn the_worst_findings_lie_at_the_foot_of_a_bar() {
        let mut counts = Counts::default();
        counts[BARS - 1] = [0, 1, 0, 3];
        let chart = Chart::draw(
            &counts,
            60,
            View { now: crate::monitor::store::Timestamp::now(), is_live: true },
        );
        let pieces = chart.bars[BARS - 1].pieces.iter().map(|it| (it.severity, it.y, it.height));
        let expected = [(Severity::High, 25.0, 75.0), (Severity::Low, 0.0, 25.0)];
        assert_eq!(Vec::from_iter(pieces), expected);
        assert_eq!(chart.describe(), "Open findings over time. just now: 3 high, 1 low");
        assert_eq!(chart.start, "30 minutes ago");
    }
}

//! The times that `--since` and `--until` take.

use std::str::FromStr;
use std::time::Duration;

use crate::engine::policy::values::Age;
use crate::monitor::store::Timestamp;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A day, a month or a moment. `--since` uses its start, and `--until` its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: Timestamp,
    pub(crate) end: Timestamp,
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let at = |moment| Self { start: moment, end: moment };
        let age = || text.parse().ok().map(|Age(age)| Timestamp::now().minus(age));
        let day = || midnight(text).map(|start| Self { start, end: start.plus(DAY) });
        (day().or_else(|| month(text)).or_else(|| moment(text).or_else(age).map(at))).ok_or(
            "give an age (24h, 7d), a day (2026-03-01), a month (2026-03) or a time (2026-03-01T14:00:00Z)",
        )
    }
}

fn midnight(day: &str) -> Option<Timestamp> {
    humantime::parse_rfc3339(&format!("{day}T00:00:00Z")).ok().map(Timestamp::from)
}

fn month(text: &str) -> Option<Span> {
    let last_day = (28..=31).rev().find_map(|day| midnight(&format!("{text}-{day}")))?;
    Some(Span { start: midnight(&format!("{text}-01"))?, end: last_day.plus(DAY) })
}

/// RFC 3339, where the seconds and the zone may be left out. Without a zone it is UTC.
fn moment(text: &str) -> Option<Timestamp> {
    let text = text.to_ascii_uppercase();
    let (local, zone) =
        text.split_at(10 + text.get(10..)?.find(['+', '-', 'Z']).unwrap_or(text.len() - 10));
    let seconds = if local.len() == 16 { ":00" } else { "" };
    let local = Timestamp::from(humantime::parse_rfc3339_weak(&[local, seconds].concat()).ok()?);
    if matches!(zone, "" | "Z") {
        return Some(local);
    }
    let (hours, minutes) = zone[1..].split_once(':')?;
    let minutes =
        u64::from(hours.parse::<u8>().ok()?) * 60 + u64::from(minutes.parse::<u8>().ok()?);
    let offset = Duration::from_secs(minutes * 60);
    Some(if zone.starts_with('+') { local.minus(offset) } else { local.plus(offset) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_months_are_taken_whole() {
        let cases = [
            ("2026-03-01", "2026-03-01 00:00", "2026-03-02 00:00"),
            ("2028-02", "2028-02-01 00:00", "2028-03-01 00:00"),
            ("2026-03-01 14:05", "2026-03-01 14:05", "2026-03-01 14:05"),
            ("2026-03-01t14:05:00.5z", "2026-03-01 14:05", "2026-03-01 14:05"),
            ("2026-03-01T14:05:00+02:00", "2026-03-01 12:05", "2026-03-01 12:05"),
        ];
        for (text, start, end) in cases {
            let span: Span = text.parse().unwrap();
            assert_eq!([span.start.minute(), span.end.minute()], [start, end], "{text}");
        }
        assert!("7d".parse::<Span>().unwrap().start < Timestamp::now().minus(6 * DAY));
        for text in ["2026-02-30", "03/01/2026", "2026-03-01T25:00", "2026-03-0ñ1", ""] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}

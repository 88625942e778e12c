//! Decides which of a receiver's events are due, which cancel out, and which go in a summary.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::message::{Gravity, Message};
use crate::config::digest;
use crate::monitor::store::{Change, Event, Timestamp};

/// More causes than this waiting at once are a flood.
const FLOOD: usize = 5;
/// A flood is over when nothing has come for the delay, or for this long if that is more.
const SETTLING: Duration = Duration::from_secs(2);
/// A flood that does not end is summed up after this many such spans.
const SPANS_OF_A_FLOOD: u32 = 30;
/// The most alerts that are sent singly in an hour.
const HOURLY: usize = 30;
const HOUR: Duration = Duration::from_secs(3600);
/// After that, summaries go out this far apart.
const BETWEEN_SUMMARIES: Duration = Duration::from_secs(900);
/// A cause that stays away this long has stopped flapping.
const FORGET_AFTER: Duration = Duration::from_secs(24 * 3600);
pub(super) const LONGEST_HOLD: Duration = Duration::from_secs(6 * 3600);
const MAX_CAUSES: usize = 2000;

/// What a receiver has been told. It is stored with the outbox, and so survives a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Told {
    /// For each site, rule and culprit: how often it was told to be resolved, and when last.
    resolved: BTreeMap<String, (u32, u64)>,
    /// When the alerts of the last hour were sent.
    sent: Vec<u64>,
    /// How grave the last incident was that it was told of by name.
    last_named: Gravity,
    /// The troubles of canonry's own that it knows of, and since when. The first were certificates.
    #[serde(rename = "certificates")]
    pub(super) conditions: BTreeMap<String, u64>,
}

/// One step. Its events are done with once its message, if it has one, is sent.
pub(super) struct Step {
    pub(super) events: Vec<i64>,
    pub(super) message: Option<Message>,
}

impl Told {
    /// The next step, which is noted here as taken. `awaits_more` holds an event back for its trace or its survey.
    pub(super) fn next(
        &mut self,
        events: &[Event],
        delay: Duration,
        now: Timestamp,
        awaits_more: impl Fn(&Event) -> bool,
    ) -> Option<Step> {
        self.forget(now);
        let mut by_cause = BTreeMap::<_, Vec<&Event>>::new();
        events.iter().for_each(|event| by_cause.entry(cause(event)).or_default().push(event));
        let (mut cancelled, mut due) = (Vec::new(), Vec::new());
        for events in by_cause.values() {
            let mut rest = &events[..];
            while let [first, second, later @ ..] = rest
                && undoes(first, second)
                && second.at.since(first.at) < self.wait(first, delay)
            {
                cancelled.extend([first.id, second.id]);
                rest = later;
            }
            // An alert shows its incident as it is when it is sent, so one for the growth would add nothing.
            let is_superseded = |grew: &&&Event| {
                let is_news =
                    |it: &&Event| it.incident.id == grew.incident.id && it.change != Change::Grew;
                grew.change == Change::Grew && events.iter().any(is_news)
            };
            cancelled.extend(events.iter().filter(is_superseded).map(|it| it.id));
            due.extend(rest.first().filter(|it| now.since(it.at) >= self.wait(it, delay)));
        }
        if !cancelled.is_empty() {
            return Some(Step { events: cancelled, message: None });
        }
        due.sort_by_key(|event: &&Event| event.id);

        let (oldest, newest) = (due.first()?.at, events.iter().map(|it| it.at).max()?);
        let is_spent = self.sent.len() >= HOURLY;
        let is_flood = by_cause.len() > FLOOD;
        let outstanding = (is_flood || is_spent).then(|| self.outstanding(&due, events, is_flood));
        let (told, message) = if let Some(Some(event)) = outstanding {
            if awaits_more(event) {
                return None;
            }
            (vec![event], Message::about(event, self.returns(event)))
        } else if is_flood || is_spent {
            let span = delay.max(SETTLING);
            let is_over = now.since(newest) >= span || now.since(oldest) >= span * SPANS_OF_A_FLOOD;
            let last = Timestamp::from_millis(self.sent.last().copied().unwrap_or(0));
            if !is_over || (is_spent && now.since(last) < BETWEEN_SUMMARIES) {
                return None;
            }
            let message = match due[..] {
                [only] => Message::about(only, self.returns(only)),
                _ => Message::summary(&due),
            };
            (due, message)
        } else {
            let event = due.into_iter().find(|it| !awaits_more(it))?;
            (vec![event], Message::about(event, self.returns(event)))
        };
        self.sent.push(now.millis());
        if let [only] = told[..] {
            self.last_named = Gravity::of(only);
        }
        for event in told.iter().filter(|it| it.change == Change::Resolved) {
            self.resolved.insert(cause(event), (self.returns(event) + 1, now.millis()));
        }
        Some(Step { events: told.iter().map(|it| it.id).collect(), message: Some(message) })
    }

    /// The gravest new incident, if it stands out so much that it must not wait for a summary.
    fn outstanding<'e>(
        &self,
        due: &[&'e Event],
        all: &[Event],
        is_flood: bool,
    ) -> Option<&'e Event> {
        let opened = due.iter().filter(|it| it.change != Change::Resolved);
        let worst = opened.rev().max_by_key(|it| Gravity::of(it))?;
        let mut gravities = Vec::from_iter(all.iter().map(Gravity::of));
        let (_, &mut median, _) = gravities.select_nth_unstable(all.len() / 2);
        let (gravity, usual) =
            (Gravity::of(worst), if is_flood { median } else { self.last_named });
        let peers = gravities.iter().filter(|it| **it >= gravity).count();
        let stands_out = gravity > usual || (gravity.is_site_wide && !is_flood);
        // Many equally grave incidents are a flood of their own, unless each costs a whole site.
        let is_rare = peers <= FLOOD || gravity.is_site_wide;
        (stands_out && is_rare && self.sent.len() < 2 * HOURLY).then_some(worst)
    }

    fn returns(&self, event: &Event) -> u32 {
        self.resolved.get(&cause(event)).map_or(0, |&(times, _)| times)
    }

    /// Each time that a cause comes back, it must stay away four times as long to count as fixed. So
    /// the last word on a flapping incident is that it is open.
    fn wait(&self, event: &Event, delay: Duration) -> Duration {
        match (event.change, self.returns(event)) {
            (Change::Opened | Change::Grew, _) | (_, 0) => delay,
            (_, returns) => {
                let held = delay.max(SETTLING).saturating_mul(4u32.saturating_pow(returns));
                held.min(LONGEST_HOLD).max(delay)
            }
        }
    }

    fn forget(&mut self, now: Timestamp) {
        self.sent.retain(|&at| at > now.minus(HOUR).millis());
        self.resolved.retain(|_, &mut (_, at)| at > now.minus(FORGET_AFTER).millis());
        if self.resolved.len() > MAX_CAUSES {
            self.resolved.retain(|_, &mut (times, _)| times > 1);
        }
        while self.resolved.len() > MAX_CAUSES {
            self.resolved.pop_first();
        }
    }
}

/// Whether two events of one cause leave the receiver knowing what it knew before. An incident that
/// resolves does not undo the opening of another.
fn undoes(first: &Event, second: &Event) -> bool {
    match (first.change, second.change) {
        (Change::Opened, Change::Resolved) => first.incident.id == second.incident.id,
        changes => changes == (Change::Resolved, Change::Opened),
    }
}

/// The same for each incident of one site, rule and culprit.
fn cause(event: &Event) -> String {
    let it = &event.incident;
    let mut key = digest(&format!("{} {} {:?}", it.site, it.rule, it.culprit));
    key.truncate(16);
    key
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::finding::Severity;
    use crate::monitor::store::Incident;

    const MINUTE: u64 = 60;
    /// The culprit of an incident that hides the whole site.
    const WORST: u32 = 9999;

    fn at(second: u64) -> Timestamp {
        Timestamp::from_millis(1_800_000_000_000 + second * 1000)
    }

    /// Plays changes, as (second, culprit, whether it opens), to a receiver that is up from `up`.
    /// Gives each alert's second and event.
    fn play(changes: &[(u64, u32, bool)], delay: u64, up: u64) -> Vec<(u64, String)> {
        let event = |(id, &(second, culprit, opens)): (usize, &(u64, u32, bool))| Event {
            id: id as i64,
            change: if opens { Change::Opened } else { Change::Resolved },
            at: at(second),
            incident: Incident {
                id: 0,
                site: "https://a.test".into(),
                rule: if culprit == WORST { "SITE-NOINDEX" } else { "META-OUTSIDE-HEAD" }.into(),
                severity: Severity::High,
                culprit: Some(culprit.to_string()),
                blame: None,
                pages: 1,
                examples: Vec::new(),
                opened_at: at(second),
                resolved_at: None,
                message: "broken".into(),
                lapsed: false,
                ended: None,
                section: "/".into(),
                also: Vec::new(),
                repaired: 0,
                reason: None,
            },
        };
        let mut events: Vec<_> = changes.iter().enumerate().map(event).collect();
        let (mut told, mut alerts) = (Told::default(), Vec::new());
        for second in (up..up + 8 * 3600).step_by(10) {
            loop {
                let pending = &events[..events.partition_point(|it| it.at <= at(second))];
                let step = told.next(pending, Duration::from_secs(delay), at(second), |_| false);
                let Some(step) = step else { break };
                events.retain(|it| !step.events.contains(&it.id));
                let json = step.message.map(|it| it.fields);
                alerts.extend(json.map(|it| (second, it["event"].as_str().unwrap().to_owned())));
            }
        }
        assert!(events.is_empty());
        alerts
    }

    fn names(alerts: &[(u64, String)]) -> Vec<&str> {
        alerts.iter().map(|(_, name)| name.as_str()).collect()
    }

    #[test]
    fn each_alert_waits_for_the_delay() {
        let alerts = play(&[(0, 1, true), (600, 1, false)], MINUTE, 0);
        assert_eq!(alerts, [(60, "opened".into()), (660, "resolved".into())]);
    }

    #[test]
    fn what_ends_or_returns_within_the_delay_sends_nothing() {
        assert_eq!(play(&[(0, 1, true), (50, 1, false)], MINUTE, 0), []);
        assert_eq!(
            names(&play(&[(0, 1, true), (600, 1, false), (650, 1, true)], MINUTE, 0)),
            ["opened"]
        );
    }

    #[test]
    fn a_receiver_that_was_down_still_hears_of_both() {
        assert_eq!(
            names(&play(&[(0, 1, true), (600, 1, false)], MINUTE, 5000)),
            ["opened", "resolved"]
        );
    }

    #[test]
    fn a_flapping_incident_stays_open_until_it_has_really_ended() {
        let changes: Vec<_> = (0..100).map(|n| (n * 2 * MINUTE, 1, n % 2 == 0)).collect();
        let alerts = play(&changes, MINUTE, 0);
        assert_eq!(names(&alerts), ["opened", "resolved", "opened", "resolved"]);
        assert!(alerts[3].0 > 99 * 2 * MINUTE);
    }

    #[test]
    fn a_flood_is_one_summary_and_a_long_trickle_is_bounded() {
        let flood: Vec<_> = (0..300).map(|n| (u64::from(n) / 2, n, true)).collect();
        assert_eq!(names(&play(&flood, MINUTE, 0)), ["summary"]);
        let trickle: Vec<_> = (0..170).map(|n| (u64::from(n) * 20, n, true)).collect();
        let alerts = play(&trickle, 0, 0);
        let first_hour = alerts.iter().filter(|(second, _)| *second < 3600).count();
        assert!((HOURLY..HOURLY + 5).contains(&first_hour), "{alerts:?}");
    }

    #[test]
    fn the_worst_incident_is_told_by_name_during_a_flood_or_after_a_busy_hour() {
        for (seconds_apart, worst_at) in [(1, 300), (70, 2400)] {
            let mut changes: Vec<_> = (0..600)
                .map(|n| (u64::from(n) * seconds_apart, n, true))
                .take_while(|it| it.0 < 3000)
                .collect();
            changes.push((worst_at, WORST, true));
            changes.sort_unstable();
            let alerts = play(&changes, MINUTE, 0);
            assert!(alerts.contains(&(worst_at + MINUTE, "opened".into())), "{alerts:?}");
        }
    }
}

//! The summary at the top of the HTML report: what is new, what is fixed and what is still open.

use std::collections::HashSet;
use std::time::Duration;

use super::group::Group;
use super::text::{counted, number};
use crate::engine::finding::Severity;
use crate::monitor::store::{Filter, Incident, RETENTION, State, Timestamp};

/// What counts as new or as fixed when no period is given.
const RECENT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// How many rules are named under each heading.
const NAMED: usize = 4;

/// The time that the report covers. It decides under which heading an incident is listed.
#[derive(Clone, Copy)]
pub(super) struct Period {
    /// `None` for all that is stored.
    pub(super) start: Option<Timestamp>,
    pub(super) end: Timestamp,
}

impl Period {
    pub(super) fn of(filter: &Filter, now: Timestamp) -> Self {
        let end = filter.until.map_or(now, |until| until.min(now));
        let recent = (filter.state == State::Open).then(|| end.minus(RECENT));
        Self { start: filter.since.or(recent), end }
    }

    pub(super) fn holds(self, at: Timestamp) -> bool {
        self.start.is_none_or(|start| start <= at) && at <= self.end
    }

    pub(super) fn saw_end_of(self, incident: &Incident) -> bool {
        incident.resolved_at.is_some_and(|at| self.holds(at))
    }

    pub(super) fn left_open(self, incident: &Incident) -> bool {
        incident.resolved_at.is_none_or(|at| at > self.end)
    }

    /// "2026-03-01 to 2026-03-31".
    pub(super) fn describe(self) -> String {
        // A period that ends at midnight ends with the day before.
        let last = self.end.minus(Duration::from_millis(1)).date();
        self.start.map_or(format!("up to {last}"), |start| format!("{} to {last}", start.date()))
    }
}

/// One heading of the summary.
pub(super) struct Part {
    pub(super) title: &'static str,
    /// The class that colours it.
    pub(super) tone: &'static str,
    pub(super) incidents: u64,
    /// The worst few rules, and how many more there are.
    pub(super) groups: Vec<Group>,
    pub(super) unnamed: u64,
}

impl Part {
    pub(super) fn of<'a>(
        title: &'static str,
        tone: &'static str,
        incidents: impl Iterator<Item = &'a Incident>,
    ) -> Self {
        let problems = problems(incidents);
        let mut groups = Group::by_state(problems.iter().copied(), 0, |_| true);
        let unnamed = groups.len().saturating_sub(NAMED) as u64;
        groups.truncate(NAMED);
        Self { title, tone, incidents: problems.len() as u64, groups, unnamed }
    }
}

/// One incident for each problem. A fault that comes and goes, as behind a page cache, is one
/// problem to the reader.
fn problems<'a>(incidents: impl Iterator<Item = &'a Incident>) -> Vec<&'a Incident> {
    let mut known = HashSet::new();
    incidents.filter(|it| is_problem(it.severity) && known.insert(cause(it))).collect()
}

/// An `info` finding is a note. The lists have it, but it is no news for a client.
pub(super) fn is_problem(severity: Severity) -> bool {
    severity > Severity::Info
}

/// What the incidents of one recurring fault have in common.
pub(super) fn cause(incident: &Incident) -> (&str, &str, Option<&str>) {
    (&incident.site, &incident.rule, incident.culprit.as_deref())
}

/// How the site stands now, given its open incidents.
pub(super) fn verdict<'a>(open: impl Iterator<Item = &'a Incident>) -> String {
    standing(&problems(open), ["is", "are"], "")
}

/// How the site stood in a period that is over. `lasting` are the incidents that lasted into it.
pub(super) fn past_verdict(
    period: Period,
    lasting: &[Incident],
    pages_checked: u64,
    now: Timestamp,
) -> String {
    let all = problems(lasting.iter());
    let left = problems(lasting.iter().filter(|it| period.left_open(it)));
    let oldest = now.minus(RETENTION);
    if all.is_empty() && (pages_checked == 0 || period.end < oldest) {
        return "canonry has no records of this period.".to_owned();
    }
    let when = if all.is_empty() || all.len() > left.len() { " during the period" } else { "" };
    let mut sentences = vec![standing(&all, ["was", "were"], when)];
    sentences.extend((all.len() > left.len()).then(|| match left.len() as u64 {
        0 => "None was left at its end.".to_owned(),
        1 => "1 was left at its end.".to_owned(),
        many => format!("{} were left at its end.", number(many)),
    }));
    let ended = left.iter().filter(|it| it.resolved_at.is_some()).count() as u64;
    if ended > 0 {
        sentences.push(format!("{} ended after the period.", counted(ended, "problem")));
    }
    if period.start.is_some_and(|start| start < oldest) {
        sentences.push(format!("What ended before {} is no longer stored.", oldest.date()));
    }
    sentences.join(" ")
}

/// "2 problems are open, of which 1 is serious", with the verb's singular and plural.
fn standing(problems: &[&Incident], [is, are]: [&str; 2], when: &str) -> String {
    let total = problems.len() as u64;
    let serious = problems.iter().filter(|it| it.severity == Severity::High).count() as u64;
    let verb = |count| if count == 1 { is } else { are };
    let open = format!("{} {} open{when}", counted(total, "problem"), verb(total));
    match serious {
        _ if total == 0 => format!("No problem {is} open{when}."),
        0 => format!("{open}, and none {is} serious."),
        _ if total == 1 => format!("{open}, and it {is} serious."),
        _ => format!("{open}, of which {} {} serious.", number(serious), verb(serious)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn incident(culprit: &str, severity: Severity, has_ended: bool) -> Incident {
        Incident {
            id: 0,
            site: String::new(),
            rule: "META-OUTSIDE-HEAD".into(),
            severity,
            culprit: Some(culprit.into()),
            blame: None,
            pages: 1,
            examples: Vec::new(),
            opened_at: Timestamp::default(),
            resolved_at: has_ended.then(Timestamp::now),
            message: String::new(),
            lapsed: false,
            ended: None,
            section: "/".into(),
            also: Vec::new(),
            repaired: 0,
            reason: None,
        }
    }

    #[test]
    fn a_fault_that_comes_and_goes_counts_once() {
        let all = ["<img>", "<img>", "<div>"].map(|it| incident(it, Severity::High, true));
        assert_eq!(Part::of("Fixed", "good", all.iter()).incidents, 2);
    }

    #[test]
    fn the_verdict_on_a_past_period_says_what_has_ended_since() {
        let open = [incident("<img>", Severity::High, true), incident("<p>", Severity::Low, false)];
        let past =
            "2 problems were open, of which 1 was serious. 1 problem ended after the period.";
        let (now, period) = (Timestamp::now(), Period { start: None, end: Timestamp::default() });
        assert_eq!(past_verdict(period, &open, 1, now), past);
        assert_eq!(verdict(open[1..].iter()), "1 problem is open, and none is serious.");
    }

    #[test]
    fn a_past_period_is_all_clear_only_if_it_was_watched_and_nothing_was_open() {
        let fixed = [incident("<img>", Severity::High, true)];
        let now = Timestamp::now();
        let (lately, long_ago) = (now, now.minus(2 * RETENTION));
        let during =
            "1 problem was open during the period, and it was serious. None was left at its end.";
        for (end, incidents, pages_checked, expected) in [
            (lately, &fixed[..], 1, during),
            (lately, &[], 1, "No problem was open during the period."),
            (lately, &[], 0, "canonry has no records of this period."),
            (long_ago, &[], 1, "canonry has no records of this period."),
        ] {
            let period = Period { start: None, end };
            assert_eq!(past_verdict(period, incidents, pages_checked, now), expected);
        }
    }
}

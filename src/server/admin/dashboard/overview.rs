//! The first screen: what broke, since when, who did it, and what to do.

use std::cmp::Reverse;
use std::collections::HashMap;

use askama::Template;
use url::form_urlencoded;

use super::dismissals;
use super::frame::{Frame, ICON};
use super::pager::ROWS;
use super::rounds::RoundLine;
use super::sites::SiteLine;
use crate::engine::finding::Severity;
use crate::monitor::report::chart::Chart;
use crate::monitor::report::{Group, Links, text};
use crate::monitor::store::{Filter, Incident, Reader, State, StoreError};

/// For each rule, and for each incident.
const INCIDENTS_LISTED: usize = 10;
const EXAMPLES: usize = 3;
/// How many resolved incidents follow the open ones.
const LATELY_RESOLVED: usize = 3;

#[derive(Template)]
#[template(path = "overview.html", config = "src/askama.toml")]
pub(super) struct Overview<'a> {
    frame: &'a Frame<'a>,
    pages_checked: u64,
    /// Every open incident, whatever the lists are filtered by.
    open: Vec<Incident>,
    /// Empty unless several sites are shown together.
    site_lines: Vec<SiteLine<'a>>,
    /// For the watched sites among those that are shown.
    rounds: HashMap<String, RoundLine>,
    groups: Vec<Group>,
    lately_resolved: Vec<Group>,
    chart: Option<Chart>,
}

impl<'a> Overview<'a> {
    pub(super) fn read(frame: &'a Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        let Filter { sites, ignores, .. } = frame.filter.clone();
        let whole = Filter { sites, ignores, ..Filter::default() };
        let latest_first = |filter: &Filter| {
            let mut incidents = reader.incidents(filter, EXAMPLES)?;
            incidents.sort_by_key(|it| Reverse(it.resolved_at));
            Ok::<_, StoreError>(incidents)
        };
        let (open, rounds) = (latest_first(&whole)?, RoundLine::all(frame, reader)?);
        let (mut site_lines, mut lately_resolved) = (Vec::new(), Vec::new());
        let groups = if frame.state().is_empty() && !frame.filter.narrows() {
            let ended = latest_first(&Filter { state: State::Resolved, ..whole.clone() })?;
            lately_resolved = Group::all(ended.iter().take(LATELY_RESOLVED), LATELY_RESOLVED);
            if frame.site().is_empty() && frame.config.sites.len() > 1 {
                site_lines = SiteLine::all(frame, reader, &open, &rounds)?;
            }
            Group::all(&open, INCIDENTS_LISTED)
        } else if let Some(level) = Severity::from_name(frame.params.get("level")) {
            // The rest of one group, which its last line links to.
            let all = latest_first(&frame.filter)?;
            let rest = all.iter().filter(|it| it.severity == level).skip(frame.params.start());
            Group::all(rest, ROWS)
        } else {
            Group::all(&latest_first(&frame.filter)?, INCIDENTS_LISTED)
        };
        let (pages_checked, chart) =
            (reader.pages_checked(&whole)?, Chart::read(reader, &whole, frame.view)?);
        Ok(Self { frame, pages_checked, open, site_lines, rounds, groups, lately_resolved, chart })
    }

    fn headline(&self) -> String {
        let unchecked = self.rounds.values().filter(|it| it.trouble.is_some()).count() as u64;
        match self.open.iter().filter(|it| it.severity >= Severity::Medium).count() {
            0 if unchecked > 0 => format!("Could not check {}", text::counted(unchecked, "site")),
            0 if self.pages_checked == 0 => "Waiting for the first page".to_owned(),
            0 => "Nothing needs attention".to_owned(),
            1 => "1 incident needs attention".to_owned(),
            many => format!("{} incidents need attention", text::number(many as u64)),
        }
    }

    /// The rounds of the one site that is shown, if it is watched.
    fn own_rounds(&self) -> Option<&RoundLine> {
        self.rounds.values().next().filter(|_| self.frame.shown_sites().nth(1).is_none())
    }

    /// Each severity from the worst down, with its number of open incidents.
    fn counts(&self) -> impl Iterator<Item = (Severity, String)> {
        let count = |severity| self.open.iter().filter(|it| it.severity == severity).count() as u64;
        Severity::ALL.into_iter().rev().map(move |it| (it, text::number(count(it))))
    }

    fn repaired(&self) -> String {
        text::number(self.open.iter().map(|it| it.repaired).sum())
    }

    /// What the links of a group keep, so that they open the rows that it counts.
    fn links(&self) -> Links {
        let kept = ["site", "q", "culprit"].map(|name| (name, self.frame.params.get(name)));
        let kept = kept.into_iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish();
        Links { site: self.frame.site().to_owned(), query, skipped: self.frame.params.start() }
    }

    fn can_restore(&self, incident: &Incident) -> bool {
        let is_own = |page: &String| {
            self.frame.can_restore(page, &incident.rule, incident.culprit.as_deref())
        };
        incident.resolved_at.is_none() && incident.examples.iter().any(is_own)
    }
}

//! The first screen: what broke, since when, who did it, and what to do.

use std::cmp::Reverse;

use askama::Template;

use super::frame::{Frame, ICON, SECTIONS};
use super::ignoring;
use crate::engine::finding::Severity;
use crate::monitor::report::chart::Chart;
use crate::monitor::report::{Group, text};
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
        let open = latest_first(&whole)?;
        let (groups, lately_resolved) = if frame.state().is_empty() && !frame.filter.narrows() {
            let ended = latest_first(&Filter { state: State::Resolved, ..whole.clone() })?;
            let lately = Group::all(ended.iter().take(LATELY_RESOLVED), LATELY_RESOLVED);
            (Group::all(&open, INCIDENTS_LISTED), lately)
        } else {
            (Group::all(&latest_first(&frame.filter)?, INCIDENTS_LISTED), Vec::new())
        };
        let (pages_checked, chart) =
            (reader.pages_checked(&whole)?, Chart::read(reader, &whole, frame.view)?);
        Ok(Self { frame, pages_checked, open, groups, lately_resolved, chart })
    }

    fn headline(&self) -> String {
        match self.open.iter().filter(|it| it.severity >= Severity::Medium).count() {
            0 if self.pages_checked == 0 => "Waiting for the first page".to_owned(),
            0 => "Nothing needs attention".to_owned(),
            1 => "1 incident needs attention".to_owned(),
            many => format!("{} incidents need attention", text::number(many as u64)),
        }
    }

    /// Each severity from the worst down, with its number of open incidents.
    fn counts(&self) -> impl Iterator<Item = (Severity, String)> {
        let count = |severity| self.open.iter().filter(|it| it.severity == severity).count() as u64;
        Severity::ALL.into_iter().rev().map(move |it| (it, text::number(count(it))))
    }

    fn repaired(&self) -> String {
        text::number(self.open.iter().map(|it| it.repaired).sum())
    }

    /// An incident on one page is ignored there alone.
    fn ignore_lines(&self, incident: &Incident) -> String {
        let page = incident.examples.first().filter(|_| incident.pages == 1);
        ignoring::lines(&incident.rule, incident.culprit.as_deref(), page.map(String::as_str))
    }
}

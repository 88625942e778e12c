//! What differs between the dashboard and the file, for the markup that they share.

use super::text::ago;
use crate::monitor::store::{Incident, Timestamp};

#[derive(Clone, Copy)]
pub(crate) struct View {
    pub(crate) now: Timestamp,
    /// The dashboard links to its other screens and tells times by their age. A file is read later,
    /// so it gives dates.
    pub(crate) is_live: bool,
}

impl View {
    pub(crate) fn when(&self, at: &Timestamp) -> String {
        if self.is_live { ago(self.now.since(*at)) } else { at.minute() }
    }
}

/// What the links of a group of incidents carry in the dashboard. A file has no links.
#[derive(Default)]
pub(crate) struct Links {
    /// The chosen site, or nothing.
    pub(crate) site: String,
    /// The parameters that narrow the list, as a query.
    pub(crate) query: String,
    /// How many of the group's incidents earlier screens have shown.
    pub(crate) skipped: usize,
}

impl Links {
    /// The findings that an incident counts.
    pub(crate) fn findings(&self, incident: &Incident) -> String {
        let state = if incident.resolved_at.is_some() { "any" } else { Self::state(incident) };
        let only = if incident.also.is_empty() { "" } else { "&only=pages" };
        self.with_query(format!("findings?incident={}&state={state}{only}", incident.id))
    }

    /// The incidents of a group that follow those that it lists.
    pub(crate) fn rest(&self, listed: &[Incident]) -> String {
        let Some(first) = listed.first() else { return "./".to_owned() };
        let (rule, level, state) = (&first.rule, first.severity, Self::state(first));
        let start = self.skipped + listed.len();
        self.with_query(format!("./?rule={rule}&level={level}&state={state}&start={start}"))
    }

    fn state(incident: &Incident) -> &'static str {
        match (incident.resolved_at, &incident.reason) {
            (Some(_), _) => "resolved",
            (None, Some(_)) => "ignored",
            (None, None) => "open",
        }
    }

    fn with_query(&self, link: String) -> String {
        if self.query.is_empty() { link } else { link + "&" + &self.query }
    }
}

//! One line for each site, for someone who looks after several.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::frame::Frame;
use super::rounds::RoundLine;
use crate::engine::finding::{RuleId, Severity};
use crate::monitor::store::{Filter, Incident, Reader, StoreError, Timestamp};

#[derive(Default)]
pub(super) struct SiteLine<'a> {
    pub(super) origin: &'a str,
    pub(super) is_dry_run: bool,
    pub(super) incidents: u64,
    worst: Option<Severity>,
    pub(super) lost_pages: u64,
    pub(super) last_seen: Option<Timestamp>,
    pub(super) rounds: Option<RoundLine>,
}

impl<'a> SiteLine<'a> {
    /// The sites that need attention come first. `open` are the open incidents of all sites.
    pub(super) fn all(
        frame: &Frame<'a>,
        reader: &Reader,
        open: &[Incident],
        rounds: &HashMap<String, RoundLine>,
    ) -> Result<Vec<Self>, StoreError> {
        let mut lines = HashMap::new();
        let last_seen = reader.last_seen_by_site()?;
        for site in &frame.config.sites {
            let origin = site.policy.origin();
            let is_dry_run = frame.config.is_proxy && site.policy.is_dry_run();
            let (last_seen, rounds) = (last_seen.get(origin).copied(), rounds.get(origin).cloned());
            lines.insert(origin, Self { origin, is_dry_run, last_seen, rounds, ..Self::default() });
        }
        for incident in open {
            if let Some(line) = lines.get_mut(&*incident.site) {
                line.incidents += 1;
                line.worst = line.worst.max(Some(incident.severity));
            }
        }
        let (rules, ignores) = (vec![RuleId::PAGE_LOST], frame.filter.ignores.clone());
        reader.scan(&Filter { rules, ignores, ..Filter::default() }, |row| {
            lines.get_mut(&*row.site).into_iter().for_each(|line| line.lost_pages += 1);
        })?;
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_by_key(|it| {
            (Reverse((it.is_unchecked(), it.worst, it.lost_pages, it.incidents)), it.origin)
        });
        Ok(lines)
    }

    fn is_unchecked(&self) -> bool {
        self.rounds.as_ref().is_some_and(|it| it.trouble.is_some())
    }

    /// The class that colours the site's state, and the state in words.
    pub(super) fn state(&self) -> (&'static str, &'static str) {
        match (self.worst, self.last_seen) {
            _ if self.is_unchecked() => ("high", "could not check"),
            (Some(Severity::High), _) => ("high", "broken"),
            (Some(Severity::Medium), _) => ("medium", "needs attention"),
            (_, None) => ("info", "not seen yet"),
            _ => ("good", "sound"),
        }
    }
}

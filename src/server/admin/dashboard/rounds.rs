//! When a watched site was last checked, and when it will be next.

use std::collections::HashMap;

use super::frame::Frame;
use crate::monitor::report::text::{ago, counted};
use crate::monitor::store::{Reader, Rounds, StoreError, Timestamp};

/// One site's rounds, in words.
#[derive(Clone)]
pub(super) struct RoundLine {
    pub(super) last: String,
    pub(super) next: String,
    /// Why the site could not be checked.
    pub(super) trouble: Option<String>,
}

impl RoundLine {
    /// One for each watched site that is shown, by its origin.
    pub(super) fn all(
        frame: &Frame<'_>,
        reader: &Reader,
    ) -> Result<HashMap<String, Self>, StoreError> {
        let mut stored = reader.rounds()?;
        let watched = frame.shown_sites().filter(|site| site.watch.is_some());
        let lines = watched.map(|site| {
            let origin = site.policy.origin();
            (
                origin.to_owned(),
                Self::new(&stored.remove(origin).unwrap_or_default(), frame.view.now),
            )
        });
        Ok(lines.collect())
    }

    fn new(rounds: &Rounds, now: Timestamp) -> Self {
        let last = match rounds.finished_at {
            Some(at) => format!("{} ({})", ago(now.since(at)), counted(rounds.urls.into(), "URL")),
            None => "none yet".to_owned(),
        };
        let next = match rounds.next_at.filter(|at| *at > now) {
            Some(at) => format!("{} UTC", at.minute()),
            None if rounds.unreachable.is_some() => "when the site answers".to_owned(),
            None => "now".to_owned(),
        };
        Self { last, next, trouble: rounds.trouble().map(str::to_owned) }
    }
}

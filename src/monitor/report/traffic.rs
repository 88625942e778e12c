//! The lists that come from requests and not from checks: redirects, and URLs that are not found.

use crate::monitor::store::{
    Filter, NotFound, Reader, RedirectRow, RedirectTotal, Settings, StoreError,
};

/// The redirects that were sent, or those that a dry run would have sent.
pub(crate) struct Redirects {
    pub(crate) dry_run: bool,
    pub(crate) totals: Vec<RedirectTotal>,
    pub(crate) most_requested: Vec<RedirectRow>,
    /// Whether the totals are too low, because the list was full.
    pub(crate) at_least: bool,
}

impl Redirects {
    /// The real ones, then the dry run's; a kind that never happened is left out.
    pub(crate) fn read(
        reader: &Reader,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Self>, StoreError> {
        let (mut kinds, at_least) = (Vec::new(), reader.has_lost("redirects", filter)?);
        for dry_run in [false, true] {
            let (most_requested, totals) = reader.redirects(filter, dry_run, limit)?;
            if !totals.is_empty() {
                kinds.push(Self { dry_run, totals, most_requested, at_least });
            }
        }
        Ok(kinds)
    }

    pub(crate) fn title(&self) -> &'static str {
        if self.dry_run { "What the dry run would have done" } else { "Most requested redirects" }
    }

    /// How many URLs are not among the most requested.
    pub(crate) fn unlisted(&self) -> u64 {
        self.urls() - self.most_requested.len() as u64
    }

    pub(crate) fn urls(&self) -> u64 {
        self.totals.iter().map(|total| total.urls).sum()
    }

    pub(crate) fn requests(&self) -> u64 {
        self.totals.iter().fold(0, |sum, total| sum.saturating_add(total.requests))
    }
}

/// The URLs that are not found, those that matter most first.
pub(crate) struct Missing {
    pub(crate) rows: Vec<NotFound>,
    /// How many there are, listed or not.
    pub(crate) total: u64,
    /// Whether `total` is too low, because the list was full.
    pub(crate) at_least: bool,
}

impl Missing {
    pub(crate) fn read(
        reader: &Reader,
        filter: &Filter,
        settings: &Settings,
        limit: usize,
    ) -> Result<Self, StoreError> {
        let (rows, total) = reader.not_found(filter, settings, limit)?;
        Ok(Self { rows, total: total as u64, at_least: reader.has_lost("not_found", filter)? })
    }

    pub(crate) fn unlisted(&self) -> u64 {
        self.total - self.rows.len() as u64
    }
}

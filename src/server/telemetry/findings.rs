//! Counts every finding, and logs it once per page and rule.

use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwap;

use super::metrics::Metrics;
use crate::config::Ignores;
use crate::engine::finding::{Finding, Severity};
use crate::engine::recent::RecentSet;

/// At least this many findings are remembered. One that has been forgotten is logged again.
const REMEMBERED: usize = 100_000;

pub(crate) struct FindingLog {
    metrics: Arc<Metrics>,
    ignores: ArcSwap<Ignores>,
    seen: Mutex<RecentSet>,
}

impl FindingLog {
    pub(crate) fn new(metrics: Arc<Metrics>, ignores: Ignores) -> Self {
        Self {
            metrics,
            ignores: ArcSwap::from_pointee(ignores),
            seen: RecentSet::new(REMEMBERED).into(),
        }
    }

    pub(crate) fn set_ignores(&self, ignores: Ignores) {
        self.ignores.store(Arc::new(ignores));
    }

    pub(crate) fn log(&self, page: &str, finding: &Finding, times: u64) {
        if self.ignores.load().covers(page, finding) {
            return;
        }
        self.metrics.finding(finding, times);
        let Finding { rule, severity, message, repaired, .. } = finding;
        if !self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert((page, rule, severity))
        {
            return;
        }
        if *severity >= Severity::Medium {
            tracing::warn!(%rule, %severity, %page, repaired, "{message}");
        } else {
            tracing::info!(%rule, %severity, %page, repaired, "{message}");
        }
    }
}

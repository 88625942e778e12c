//! Logs each finding once per page and rule, not once per request.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};

use crate::finding::{Finding, Severity};

/// Two generations of this size are remembered. A finding that has dropped out of both is logged again.
const GENERATION: usize = 100_000;

#[derive(Default)]
pub(crate) struct FindingLog {
    hasher: RandomState,
    /// The newer generation first.
    seen: Mutex<[HashSet<u64>; 2]>,
}

impl FindingLog {
    pub(crate) fn log(&self, page: &str, finding: &Finding) {
        let Finding { rule, severity, message, repaired, .. } = finding;
        if !self.is_new(self.hasher.hash_one((page, rule, severity))) {
            return;
        }
        if *severity >= Severity::Medium {
            tracing::warn!(%rule, %severity, %page, repaired, "{message}");
        } else {
            tracing::info!(%rule, %severity, %page, repaired, "{message}");
        }
    }

    fn is_new(&self, key: u64) -> bool {
        let [newer, older] = &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if newer.len() >= GENERATION {
            std::mem::swap(newer, older);
            newer.clear();
        }
        newer.insert(key) && !older.contains(&key)
    }
}

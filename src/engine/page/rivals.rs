//! Remembers the pages that have a canonical after `<body>` which contradicts the tag that canonry
//! would add.
//!
//! The head goes out before the body is read, so the first response gets the tag. Later ones do
//! not.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::engine::recent::RecentSet;

/// At least this many pages are remembered. Each response renews its page's place.
const REMEMBERED: usize = 50_000;

#[derive(Debug)]
pub(crate) struct LateRivals {
    /// Lets readers skip the lock while the set is empty, as it is on most sites.
    is_used: AtomicBool,
    pages: Mutex<RecentSet>,
}

impl Default for LateRivals {
    fn default() -> Self {
        Self { is_used: false.into(), pages: RecentSet::new(REMEMBERED).into() }
    }
}

impl LateRivals {
    pub(super) fn contains(&self, url: impl FnOnce() -> String) -> bool {
        self.is_used.load(Relaxed) && self.pages().contains(url())
    }

    pub(super) fn insert(&self, url: &str) {
        self.is_used.store(true, Relaxed);
        self.pages().insert(url);
    }

    pub(super) fn remove(&self, url: &str) {
        self.pages().remove(url);
    }

    fn pages(&self) -> MutexGuard<'_, RecentSet> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! The state that requests and the writer's thread both use.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::Sender;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::batch::{Batch, UrlId};
use super::identity::Tagger;
use super::meter::Full;
use super::moves::MoveExchange;
use super::settings::Settings;
use super::watch::Watch;
use crate::engine::privacy::mask;

/// The hashes of 1,024 faulty URLs, so that seeing one of them again does not hurry the writer.
type RecentFaults = [[AtomicU64; 32]; 32];

#[derive(Default)]
pub(super) struct Shared {
    batch: Mutex<Batch>,
    control: Mutex<Control>,
    pub(super) dropped: AtomicU64,
    pub(super) closing: AtomicBool,
    /// The paths on which a success is worth recording, because it ends a failure or shows that a
    /// redirect's target works.
    pub(super) watch: Watch,
    /// The URLs that have an open finding.
    pub(super) faulty: Watch,
    pub(super) tagger: Tagger,
    pub(super) hasher: RandomState,
    pub(super) moves: Mutex<MoveExchange>,
    recent: RecentFaults,
}

#[derive(Default)]
pub(super) struct Control {
    /// Settings that the writer has yet to take up.
    pub(super) settings: Option<Settings>,
    /// The callers that wait for the next commit. Each is sent the error, if there is one.
    pub(super) waiting: Vec<Sender<Option<String>>>,
    /// Why the last write failed.
    pub(super) trouble: Option<String>,
}

impl Shared {
    pub(super) fn new(tagger: Tagger) -> Self {
        Self { tagger, ..Self::default() }
    }

    pub(super) fn batch(&self) -> MutexGuard<'_, Batch> {
        self.batch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn control(&self) -> MutexGuard<'_, Control> {
        self.control.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Masks a URL, and works out its id.
    pub(super) fn identify<'a>(&self, url: &'a str) -> (UrlId, Cow<'a, str>) {
        let masked = mask(url);
        (self.id(&masked, (masked != url).then_some(url)), masked)
    }

    pub(super) fn id(&self, url: &str, unmasked: Option<&str>) -> UrlId {
        let tag = unmasked.map(|url| self.tagger.tag(url));
        UrlId {
            hash: self.hasher.hash_one((url, tag)),
            tag,
            may_be_faulty: self.faulty.may_hold(url),
        }
    }

    /// Returns whether the batch is now large enough to be written at once.
    pub(super) fn add(&self, add: impl FnOnce(&mut Batch) -> Result<(), Full>) -> bool {
        let mut batch = self.batch();
        if add(&mut batch).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
        batch.is_worth_writing()
    }

    /// Notes that a URL has a fault, and returns false if that was noted a short while ago.
    pub(super) fn is_new_fault(&self, id: UrlId) -> bool {
        let slots = self.recent.as_flattened();
        let slot = &slots[id.hash as usize % slots.len()];
        slot.load(Relaxed) != id.hash && slot.swap(id.hash, Relaxed) != id.hash
    }
}

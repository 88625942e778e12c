//! Copies one response a day of each page, so that its text can be fingerprinted off the visitor's path.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Instant, UNIX_EPOCH};

use http::{HeaderMap, Uri};

use crate::engine::budget::{Budget, Reservation};
use crate::engine::page::read_whole;
use crate::engine::policy::Policy;
use crate::monitor::store::Recorder;

/// All copies together. A page that finds no room is copied at a later visit.
const MEMORY: usize = 16 << 20;
/// A longer page gets no fingerprint.
const MAX_PAGE: usize = 4 << 20;
const SLOTS: usize = 1 << 18;
/// The reading thread rests this many times as long as it worked, so it takes at most a fifth of a core.
const REST: u32 = 4;

pub(super) struct Copier {
    hasher: RandomState,
    /// Marks the pages that were read today. Pages that share a slot are merely read more often.
    read_today: Box<[AtomicU32]>,
    memory: Arc<Budget>,
    reader: mpsc::Sender<Box<PageCopy>>,
}

pub(super) struct PageCopy {
    policy: Policy,
    url: String,
    headers: HeaderMap,
    body: Vec<u8>,
    memory: Reservation,
    slot: usize,
}

impl Copier {
    pub(super) fn start(recorder: Recorder) -> io::Result<Self> {
        let (reader, copies) = mpsc::channel::<Box<PageCopy>>();
        std::thread::Builder::new().name("fingerprints".to_owned()).spawn(move || {
            for copy in copies {
                let started = Instant::now();
                copy.fingerprint(&recorder);
                std::thread::sleep(started.elapsed() * REST);
            }
        })?;
        let read_today = (0..SLOTS).map(|_| AtomicU32::new(0)).collect();
        Ok(Self { hasher: RandomState::new(), read_today, memory: Budget::new(MEMORY), reader })
    }

    /// Starts a copy of an HTML response, unless its page has been read today.
    pub(super) fn begin(
        &self,
        policy: &Policy,
        uri: &Uri,
        headers: &HeaderMap,
    ) -> Option<Box<PageCopy>> {
        let canonical = || policy.canonical(uri.path(), uri.query());
        let hash = match uri.query() {
            None => self.hasher.hash_one((policy.origin(), uri.path())),
            Some(_) => self.hasher.hash_one(canonical()),
        };
        let day = UNIX_EPOCH.elapsed().ok()?.as_secs() / 86_400;
        let (slot, mark) = (hash as usize % SLOTS, ((hash >> 32) + day) as u32);
        if self.read_today[slot].load(Relaxed) == mark {
            return None;
        }
        let memory = self.memory.reserve(4096)?;
        self.read_today[slot].store(mark, Relaxed);
        let (policy, url, headers) = (policy.clone(), canonical(), headers.clone());
        Some(Box::new(PageCopy { policy, url, headers, body: Vec::new(), memory, slot }))
    }

    /// Adds the next part of the body to `copy`, or gives the copy up if there is no room.
    pub(super) fn extend(&self, copy: &mut Option<Box<PageCopy>>, data: &[u8]) {
        let Some(page) = copy else { return };
        let size = (page.body.len() + data.len()).next_power_of_two();
        if size > MAX_PAGE {
            *copy = None;
        } else if page.memory.resize(size.max(4096)) {
            page.body.reserve_exact(size - page.body.len());
            page.body.extend_from_slice(data);
        } else if let Some(page) = copy.take() {
            self.finish(page, false);
        }
    }

    /// Has a whole copy read. If it is not whole, the page's next response is copied instead.
    pub(super) fn finish(&self, copy: Box<PageCopy>, is_whole: bool) {
        if is_whole {
            let _ = self.reader.send(copy);
        } else {
            self.read_today[copy.slot].store(0, Relaxed);
        }
    }
}

impl PageCopy {
    fn fingerprint(self, recorder: &Recorder) -> Option<()> {
        let report =
            read_whole(&self.url.parse().ok()?, &self.headers, &self.body, Some(&self.policy))?;
        recorder.fingerprint(self.policy.origin(), &report.page, report.text_fingerprint?);
        Some(())
    }
}

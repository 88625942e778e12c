//! A set of paths or URLs that requests can consult without a lock or an allocation.
//!
//! Like a Bloom filter, it may claim to hold a text that it does not. So it only decides what is
//! worth recording.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::engine::url::path_of;

const WORDS: usize = 1 << 15;

pub(super) struct Watch(Box<[AtomicU64]>);

impl Default for Watch {
    fn default() -> Self {
        Self((0..WORDS).map(|_| AtomicU64::new(0)).collect())
    }
}

impl Watch {
    pub(super) fn add_path_of(&self, url: &str) {
        self.add(path_of(url));
    }

    pub(super) fn add(&self, text: &str) {
        let (word, bit) = self.place(text);
        word.fetch_or(bit, Relaxed);
    }

    pub(super) fn may_hold(&self, text: &str) -> bool {
        let (word, bit) = self.place(text);
        word.load(Relaxed) & bit != 0
    }

    pub(super) fn replace(&self, new: &Self) {
        self.0.iter().zip(&new.0).for_each(|(word, new)| word.store(new.load(Relaxed), Relaxed));
    }

    /// FNV-1a, without regard to case, since the hex digits of escapes vary in it.
    fn place(&self, text: &str) -> (&AtomicU64, u64) {
        let step = |hash: u32, byte: u8| (hash ^ u32::from(byte | 0x20)).wrapping_mul(0x0100_0193);
        let hash = text.bytes().fold(0x811C_9DC5, step) as usize;
        (&self.0[(hash >> 6) % WORDS], 1 << (hash & 63))
    }
}

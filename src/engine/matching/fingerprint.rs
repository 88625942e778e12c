//! A small summary of a text, from which its likeness to another can be estimated.

use super::words::{PHRASE_WORDS, hash, phrases, terms};

const KEPT_PHRASES: usize = 64;

/// The smallest hashes of a text's phrases, in ascending order: a bottom-k MinHash.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint(Vec<u32>);

impl Fingerprint {
    /// Letter case, accents, punctuation and spacing make no difference.
    pub(crate) fn of(text: &str) -> Self {
        let words = terms(text);
        let short = (1..PHRASE_WORDS).contains(&words.len()).then(|| hash(words.iter().copied()));
        Self::smallest(phrases(&words).chain(short).map(|it| it as u32))
    }

    /// From 0 to 1, the estimated share of the two texts' phrases that both have. Its standard
    /// error is at most 0.07. A text without words is like no other.
    pub(crate) fn similarity(&self, other: &Self) -> f32 {
        let Self(either) = Self::smallest(self.0.iter().chain(&other.0).copied());
        let is_in_both = |it: &&u32| [self, other].iter().all(|side| side.0.contains(it));
        either.iter().filter(is_in_both).count() as f32 / either.len().max(1) as f32
    }

    /// At most 256 bytes, which are the same on every machine.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|it| it.to_le_bytes()).collect()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self::smallest(bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)))
    }

    fn smallest(hashes: impl Iterator<Item = u32>) -> Self {
        let mut hashes: Vec<_> = hashes.collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.iter().take(KEPT_PHRASES).copied().collect())
    }
}

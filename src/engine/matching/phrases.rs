//! Finds how much of each old page's text each new page contains.
//!
//! An old page is represented by a sample of its phrases: those with the smallest hashes. Both
//! sides are sorted by phrase and merged, so no page is ever compared with all the others.

use std::ops::Range;

use super::field::{Id, sums};
use super::page::Page;
use super::words::phrases;

const SAMPLED_PHRASES: usize = 128;
/// A phrase that more new pages have tells nothing about any of them.
const MAX_HOLDERS: usize = 40;
/// Counted as not found for every page, so that a handful of phrases is never full proof.
const DOUBT: f32 = 1.0;
/// An occurrence is a phrase's hash with its page in these low bits.
const PAGE_BITS: u32 = 24;

pub(super) struct Phrases {
    /// The occurrences in new pages of all sampled phrases, sorted.
    found: Vec<u64>,
    /// For each old page, its phrases' weights and places in `found`.
    samples: Vec<Vec<(f32, Range<u32>)>>,
}

impl Phrases {
    pub(super) fn new(old: &[Page], new: &[Page]) -> Self {
        let mut wanted = Vec::new();
        for (id, page) in (0..).zip(old) {
            wanted.extend(sorted(occurrences(id, page)).into_iter().take(SAMPLED_PHRASES));
        }
        wanted.sort_unstable();

        // A bit for each wanted phrase lets most others be dropped before the sort.
        let mut filter = vec![0_u64; (wanted.len() / 4).next_power_of_two()];
        let mask = filter.len() - 1;
        let bit = |it: u64| ((phrase_of(it) >> 6) as usize & mask, 1 << (phrase_of(it) & 63));
        wanted.iter().map(|&it| bit(it)).for_each(|(at, bit)| filter[at] |= bit);
        let all = (0..).zip(new).flat_map(|(id, page)| occurrences(id, page));
        let found = sorted(all.filter(|&it| filter[bit(it).0] & bit(it).1 != 0));

        let room = |page: &Page| Vec::with_capacity(page.words.len().min(SAMPLED_PHRASES));
        let (mut samples, mut start) = (old.iter().map(room).collect::<Vec<_>>(), 0);
        for owners in wanted.chunk_by(|&a, &b| phrase_of(a) == phrase_of(b)) {
            let phrase = phrase_of(owners[0]);
            start += found[start..].iter().take_while(|&&it| phrase_of(it) < phrase).count();
            let holders = found[start..].iter().take_while(|&&it| phrase_of(it) == phrase).count();
            if holders <= MAX_HOLDERS {
                let weight = 1.0 / ((holders.max(1) * owners.len()) as f32).sqrt();
                let places = start as u32..(start + holders) as u32;
                for &owner in owners {
                    samples[page_of(owner) as usize].push((weight, places.clone()));
                }
            }
        }
        Self { found, samples }
    }

    /// The share of an old page's phrases that each new page has, with rare phrases weighted up.
    pub(super) fn shares(&self, old: usize) -> Vec<(Id, f32)> {
        let sample = &self.samples[old];
        let total = DOUBT + sample.iter().map(|it| it.0).sum::<f32>();
        sums(sample.iter().flat_map(|(weight, places)| {
            let holders = &self.found[places.start as usize..places.end as usize];
            holders.iter().map(move |&it| (page_of(it), weight / total))
        }))
    }
}

fn occurrences(id: Id, page: &Page) -> impl Iterator<Item = u64> {
    phrases(&page.words).map(move |hash| hash << PAGE_BITS | u64::from(id))
}

fn sorted(occurrences: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut all: Vec<_> = occurrences.collect();
    all.sort_unstable();
    all.dedup();
    all
}

fn phrase_of(occurrence: u64) -> u64 {
    occurrence >> PAGE_BITS
}

fn page_of(occurrence: u64) -> Id {
    occurrence as Id & ((1 << PAGE_BITS) - 1)
}

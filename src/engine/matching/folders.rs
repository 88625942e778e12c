//! Learns from a migration's first guesses which folder moved where.

use rustc_hash::FxHashMap;

use super::evidence::Evidence;
use super::field::Id;
use super::index::rank;
use super::page::Page;

/// Each old page votes for its best candidate, the more strongly the clearer that is. The votes of
/// the other pages in its folder then become evidence, and its candidates are ranked again.
pub(super) fn learn(old: &[Page], new: &[Page], candidates: &mut [Vec<Evidence>]) {
    let folder = |id: Id| new[id as usize].address.folder.as_str();
    let mut totals = FxHashMap::<&str, f32>::default();
    let mut to_folder = FxHashMap::<(&str, &str), f32>::default();
    let mut to_page = FxHashMap::<(&str, Id), f32>::default();
    for (page, candidates) in old.iter().zip(&*candidates) {
        let Some((to, strength)) = vote(candidates) else { continue };
        let from = page.address.folder.as_str();
        *totals.entry(from).or_default() += strength;
        *to_folder.entry((from, folder(to))).or_default() += strength;
        *to_page.entry((from, to)).or_default() += strength;
    }
    for (page, candidates) in old.iter().zip(candidates) {
        let Some((voted, strength)) = vote(candidates) else { continue };
        let from = page.address.folder.as_str();
        let of_others = |votes: Option<&f32>, has_own: bool| {
            (votes.copied().unwrap_or(0.0) - if has_own { strength } else { 0.0 }).max(0.0)
        };
        let total = of_others(totals.get(from), true);
        for candidate in candidates.iter_mut() {
            let to = candidate.page;
            let votes = of_others(to_folder.get(&(from, folder(to))), folder(to) == folder(voted));
            candidate.folder = (votes / (total + 1.0)).sqrt();
            let votes = of_others(to_page.get(&(from, to)), to == voted);
            candidate.siblings = votes / (votes + 2.0);
        }
        rank(candidates);
    }
}

/// The best candidate, and its probability if scores are taken for log-odds.
fn vote(candidates: &[Evidence]) -> Option<(Id, f32)> {
    let (best, top) = candidates.first().map(|it| (it.page, it.score()))?;
    let odds: f32 = candidates.iter().map(|it| (it.score() - top).exp()).sum();
    Some((best, odds.powi(-2)))
}

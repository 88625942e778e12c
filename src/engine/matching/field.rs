//! One part of every page, such as its title, as TF-IDF vectors with an inverted index.

use rustc_hash::FxHashMap;

use super::words::Term;

/// How many entries of the index one search reads. This keeps its cost the same on any site.
const SEARCH_BUDGET: usize = 600;

/// A page's position among the new pages.
pub(super) type Id = u32;

/// Terms in ascending order, with weights whose squares add up to one.
#[derive(Default)]
pub(super) struct Vector(Vec<(Term, f32)>);

/// How alike two vectors are, each figure from 0 to 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Overlap {
    pub(super) cosine: f32,
    /// The share of the old page's weight in terms that the new page has too.
    pub(super) of_old: f32,
    /// The share of the new page's weight in terms that the old page has too.
    pub(super) of_new: f32,
}

pub(super) struct Field {
    vectors: Vec<Vector>,
    rarities: Rarities,
    postings: FxHashMap<Term, Vec<(Id, f32)>>,
}

/// The inverse document frequency of each term.
struct Rarities {
    /// Only terms that several pages have, which keeps the table small enough for a CPU's cache.
    shared: FxHashMap<Term, f32>,
    of_others: f32,
}

impl Field {
    /// A search finds a page by its `indexed` heaviest terms.
    pub(super) fn new(pages: impl Iterator<Item = Vec<Term>>, indexed: usize) -> Self {
        let mut vectors: Vec<_> = pages.map(Vector::counted).collect();
        let mut counts = FxHashMap::<Term, u32>::default();
        for &(term, _) in vectors.iter().flat_map(|it| &it.0) {
            *counts.entry(term).or_default() += 1;
        }
        let rarity = |count: u32| (1.0 + vectors.len().max(1) as f32 / count as f32).ln();
        let shared = counts.into_iter().filter(|it| it.1 > 1).map(|it| (it.0, rarity(it.1)));
        let rarities = Rarities { shared: shared.collect(), of_others: rarity(1) };
        let mut postings = FxHashMap::<_, Vec<_>>::default();
        for (id, vector) in (0..).zip(&mut vectors) {
            vector.weigh(&rarities);
            for (term, weight) in vector.heaviest(indexed).0 {
                postings.entry(term).or_default().push((id, weight));
            }
        }
        Self { vectors, rarities, postings }
    }

    /// The vector of an old page's terms.
    pub(super) fn query(&self, terms: Vec<Term>) -> Vector {
        let mut vector = Vector::counted(terms);
        vector.weigh(&self.rarities);
        vector
    }

    pub(super) fn postings(&self, term: Term) -> &[(Id, f32)] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }

    /// Up to `count` pages that are likely to be the nearest. It reads the rarest terms first.
    pub(super) fn search(&self, query: &Vector, count: usize) -> Vec<Id> {
        let mut lists: Vec<_> = query.0.iter().map(|it| (self.postings(it.0), it.1)).collect();
        lists.sort_by_key(|it| it.0.len());
        let hits = lists.iter().flat_map(|&(postings, weight)| {
            postings.iter().map(move |&(id, other)| (id, weight * other))
        });
        top(sums(hits.take(SEARCH_BUDGET)), count).into_iter().map(|it| it.0).collect()
    }

    pub(super) fn compare(&self, query: &Vector, page: Id) -> Overlap {
        let (mut overlap, page) = (Overlap::default(), &self.vectors[page as usize].0);
        for &(term, old) in &query.0 {
            if let Ok(at) = page.binary_search_by_key(&term, |it| it.0) {
                let new = page[at].1;
                overlap.cosine += old * new;
                overlap.of_old += old * old;
                overlap.of_new += new * new;
            }
        }
        overlap
    }
}

impl Vector {
    fn counted(mut terms: Vec<Term>) -> Self {
        terms.sort_unstable();
        let runs = terms.chunk_by(|a, b| a == b);
        let mut counts: Vec<_> = runs.map(|run| (run[0], 1.0 + (run.len() as f32).ln())).collect();
        counts.shrink_to_fit();
        Self(counts)
    }

    fn weigh(&mut self, rarities: &Rarities) {
        for (term, weight) in &mut self.0 {
            *weight *= rarities.shared.get(term).unwrap_or(&rarities.of_others);
        }
        let length = self.0.iter().map(|it| it.1 * it.1).sum::<f32>().sqrt();
        self.0.iter_mut().for_each(|it| it.1 /= length);
    }

    /// The same vector with only its `count` heaviest terms.
    pub(super) fn heaviest(&self, count: usize) -> Self {
        Self(top(self.0.clone(), count))
    }
}

/// The total for each page.
pub(super) fn sums(hits: impl Iterator<Item = (Id, f32)>) -> Vec<(Id, f32)> {
    let mut sums = FxHashMap::with_capacity_and_hasher(SEARCH_BUDGET, Default::default());
    hits.for_each(|(id, weight)| *sums.entry(id).or_default() += weight);
    sums.into_iter().collect()
}

/// The `count` items with the greatest weights, in the order of their keys.
pub(super) fn top(mut items: Vec<(u32, f32)>, count: usize) -> Vec<(u32, f32)> {
    if items.len() > count {
        items.select_nth_unstable_by(count, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        items.truncate(count);
    }
    items.sort_unstable_by_key(|it| it.0);
    items
}

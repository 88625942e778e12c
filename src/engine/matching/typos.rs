//! Finds every slug that is a typo away from another, however many slugs look alike.

use super::address::numbers;
use super::field::{Field, Id};
use super::page::Page;
use super::words::{letters, trigrams};

/// A shorter slug is too easily another word.
const MIN_LETTERS: usize = 6;
/// From this length on, a slug may differ in two letters and not just one.
const LONG_SLUG_LETTERS: usize = 16;
/// Swapping two letters, the widest typo, changes this many trigrams in a row.
const TRIGRAMS_PER_TYPO: usize = 4;

/// A summary of a slug that rules out most others at little cost.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    length: u32,
    /// One bit for each letter that occurs an odd number of times. A typo flips two at most.
    parities: u32,
}

impl Outline {
    pub(super) fn of(slug: &str) -> Self {
        let parities = letters(slug).fold(0, |bits, it| bits ^ (1 << (u32::from(it) % 32)));
        Self { length: letters(slug).count() as u32, parities }
    }

    fn may_be_within(self, typos: usize, other: Self) -> bool {
        self.length.abs_diff(other.length) as usize <= typos
            && (self.parities ^ other.parities).count_ones() as usize <= 2 * typos
    }
}

/// The pages whose slug differs from `slug` by a typo. A slug with other numbers is another page.
pub(super) fn near(slug: &str, spelling: &Field, outlines: &[Outline], pages: &[Page]) -> Vec<Id> {
    let outline = Outline::of(slug);
    let typos = match outline.length as usize {
        ..MIN_LETTERS => return Vec::new(),
        LONG_SLUG_LETTERS.. => 2,
        _ => 1,
    };
    let mut lists: Vec<_> =
        trigrams(slug).into_iter().map(|it| spelling.postings(it)).enumerate().collect();
    lists.sort_by_key(|it| it.1.len());
    // Once the typos cannot have changed all the trigrams read so far, every answer has been seen.
    let (mut places, mut found) = (Vec::new(), Vec::new());
    for (place, postings) in lists {
        let ids = postings.iter().map(|it| it.0);
        found.extend(ids.filter(|&id| outline.may_be_within(typos, outlines[id as usize])));
        places.insert(places.partition_point(|&it| it < place), place);
        if typos_to_change(&places) > typos {
            break;
        }
    }
    found.sort_unstable();
    found.dedup();
    let (own, mut others) = (Vec::from_iter(letters(slug)), Vec::new());
    found.retain(|&id| {
        let other = &pages[id as usize].address.slug;
        others.clear();
        others.extend(letters(other));
        is_within(typos, &own, &others) && numbers(other).eq(numbers(slug))
    });
    found
}

/// Whether so many typos turn `a` into `b`. A typo adds, drops or changes a letter, or swaps two.
/// With one or two typos, trying each is far quicker than working out the whole edit distance.
fn is_within(typos: usize, a: &[char], b: &[char]) -> bool {
    let same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[same..], &b[same..]);
    if a.is_empty() || b.is_empty() || typos == 0 {
        return a.len() + b.len() <= typos;
    }
    let fits_without = |of_a: usize, of_b: usize| is_within(typos - 1, &a[of_a..], &b[of_b..]);
    let is_swap = a.get(1) == b.first() && b.get(1) == a.first();
    fits_without(1, 1)
        || fits_without(1, 0)
        || fits_without(0, 1)
        || (is_swap && fits_without(2, 2))
}

/// The fewest typos that change the trigrams at all of these ascending places.
fn typos_to_change(places: &[usize]) -> usize {
    let (mut count, mut reach) = (0, 0);
    for &place in places {
        if place >= reach {
            (count, reach) = (count + 1, place + TRIGRAMS_PER_TYPO);
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_are_counted_as_the_edit_distance_does() {
        let word = |length, number: usize| {
            String::from_iter((0..length).map(|at| ['a', 'b', 'я'][number / 3_usize.pow(at) % 3]))
        };
        let words =
            (0..=4).flat_map(|length| (0..3_usize.pow(length)).map(move |it| word(length, it)));
        let words = Vec::from_iter(words);
        for (a, b) in words.iter().flat_map(|a| words.iter().map(move |b| (a, b))) {
            let [of_a, of_b] = [a, b].map(|it| Vec::from_iter(it.chars()));
            for typos in [1, 2] {
                let expected = strsim::osa_distance(a, b) <= typos;
                assert_eq!(is_within(typos, &of_a, &of_b), expected, "{a}, {b}, {typos}");
            }
        }
    }
}

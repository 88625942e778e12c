//! Removes what many pages of a site share: its name in titles, and its menus and footers in text.

use rustc_hash::{FxHashMap, FxHashSet};

use super::address::name;
use super::page::Page;
use super::words::{PHRASE_WORDS, phrases};

/// How many pages are read to find the shared phrases.
const SAMPLED_PAGES: usize = 200;
const TITLE_SEPARATORS: [&str; 10] =
    ["|", "｜", " - ", " – ", " — ", " · ", " • ", " :: ", " » ", " « "];

/// Whether something on `count` of `total` pages belongs to the site rather than to a page.
fn is_shared(count: usize, total: usize) -> bool {
    count >= total.clamp(2, 4) && count * 10 >= total * 3
}

/// The parts that recur in many of a site's titles.
#[derive(Default)]
pub(super) struct SiteNames(FxHashSet<String>);

impl SiteNames {
    pub(super) fn of(pages: &[Page]) -> Self {
        let (mut counts, mut total) = (FxHashMap::<String, usize>::default(), 0);
        for page in pages.iter().filter(|page| !page.title.is_empty()) {
            total += 1;
            for part in parts(&page.title) {
                *counts.entry(part).or_default() += 1;
            }
        }
        Self(counts.into_iter().filter(|it| is_shared(it.1, total)).map(|it| it.0).collect())
    }

    /// The folded title without those parts. It is empty if the title only names the site.
    pub(super) fn strip(&self, title: &str) -> String {
        let mut parts = parts(title);
        parts.retain(|part| !self.0.contains(part));
        name(&parts.join(" "))
    }
}

fn parts(title: &str) -> Vec<String> {
    let mut parts = vec![title];
    for separator in TITLE_SEPARATORS.into_iter().filter(|&it| title.contains(it)) {
        parts = parts.into_iter().flat_map(|part| part.split(separator)).collect();
    }
    parts.into_iter().map(name).filter(|part| !part.is_empty()).collect()
}

/// Removes the words of every phrase that many of these pages have.
pub(super) fn strip_text(pages: &mut [Page]) {
    let written: Vec<_> = pages.iter().filter(|page| !page.words.is_empty()).collect();
    let sample = written.iter().step_by(written.len().div_ceil(SAMPLED_PAGES).max(1));
    let (mut counts, total) = (FxHashMap::<u64, usize>::default(), sample.len());
    for page in sample {
        for phrase in phrases(&page.words).collect::<FxHashSet<_>>() {
            *counts.entry(phrase).or_default() += 1;
        }
    }
    let shared: FxHashSet<_> =
        counts.into_iter().filter(|it| is_shared(it.1, total)).map(|it| it.0).collect();
    for page in pages.iter_mut().filter(|_| !shared.is_empty()) {
        let starts: Vec<_> = phrases(&page.words).map(|it| shared.contains(&it)).collect();
        let (mut starts, mut to_remove) = (starts.into_iter(), 0_usize);
        page.words.retain(|_| {
            let starts_here = starts.next().unwrap_or(false);
            to_remove = if starts_here { PHRASE_WORDS } else { to_remove.saturating_sub(1) };
            to_remove == 0
        });
    }
}

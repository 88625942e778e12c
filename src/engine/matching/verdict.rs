//! Decides whether an old page's best candidate is beyond doubt. Browsers cache a 301, so a wrong
//! "sure" costs more than a row that a person has to pick.

use super::evidence::{Evidence, Likeness, SAME_TEXT};
use super::index::{Index, Search};
use super::page::Page;

/// From this share of its phrases on, an old text lives on in a new page.
const KEPT_TEXT: f32 = 0.45;
/// The lead in score that the best needs over a candidate that has a proof too.
const LEAD_OVER_PROVEN: f32 = 6.0;
/// The lead that it needs over any other candidate.
const LEAD: f32 = 3.0;
/// The lead that it needs if only the URLs suggest that it took in the old page.
const LEAD_OF_MERGER: f32 = 5.0;
/// Below this cosine, two texts are about different things.
const RELATED_TEXT: f32 = 0.15;
/// The score that "none of these" has in the confidence.
const SCORE_OF_NONE: f32 = 15.0;
/// Scores are divided by this before they are taken for log-odds.
const TEMPERATURE: f32 = 2.5;
const MAX_OTHERS: usize = 3;

/// What speaks most for a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The old URL is on the new site too.
    Exists,
    /// The URLs differ only in case, in slashes or by an index file.
    Respelled,
    Text,
    Title,
    Slug,
    /// Several pages of a folder have slugs that start with this neighbour's.
    Merged,
    Typo,
    Similar,
    Nothing,
}

impl Reason {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Exists => "still exists",
            Self::Respelled => "same path",
            Self::Text => "same text",
            Self::Title => "same title",
            Self::Slug => "same slug",
            Self::Merged => "merged with its neighbours",
            Self::Typo => "nearly the same slug",
            Self::Similar => "similar words",
            Self::Nothing => "nothing similar",
        }
    }

    /// Whether it can make a match sure. Of two published pages, one is seldom a typo of the other.
    pub(super) fn is_proof(self) -> bool {
        matches!(self, Self::Text | Self::Title | Self::Slug)
    }

    pub(super) fn of(old: &Page, new: &Page, evidence: &Evidence) -> Self {
        let needed = if evidence.titles == Likeness::OtherNumbers { SAME_TEXT } else { KEPT_TEXT };
        let has_title = !old.title.is_empty() || !new.title.is_empty();
        if evidence.phrases >= needed {
            Self::Text
        } else if old.address.file_type != new.address.file_type {
            Self::Similar
        } else if evidence.titles == Likeness::Same && has_title {
            Self::Title
        } else if evidence.slugs == Likeness::Same {
            Self::Slug
        } else if evidence.slugs == Likeness::Typo {
            Self::Typo
        } else if is_merger(evidence) {
            Self::Merged
        } else {
            Self::Similar
        }
    }
}

/// Without texts, only several old slugs that extend one new slug show that pages were merged.
fn is_merger(evidence: &Evidence) -> bool {
    !evidence.has_texts
        && evidence.is_in_same_folder
        && evidence.has_same_first_word
        && evidence.slug >= 0.7
        && evidence.siblings >= 0.5
        && evidence.titles != Likeness::OtherNumbers
}

/// Whether the text and the names point to different pages.
fn is_contradicted(best: &Evidence, reason: Reason, others: &[&Evidence]) -> bool {
    let has_name = best.titles == Likeness::Same || best.slugs == Likeness::Same;
    let is_outnamed = !has_name && others.iter().any(|it| it.slugs == Likeness::Same);
    others.iter().any(|it| it.phrases > best.phrases + 0.1)
        || (is_outnamed && best.phrases < SAME_TEXT)
        || (reason == Reason::Slug && best.has_texts && best.text < RELATED_TEXT)
}

/// Where one old page went. Pages are named by their positions among the new ones.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Match {
    /// The best guess.
    pub(crate) to: Option<usize>,
    pub(crate) is_sure: bool,
    /// From 0 to 1. It is for sorting, and is no calibrated probability.
    pub(crate) confidence: f32,
    pub(crate) reason: Reason,
    /// The next best guesses.
    pub(crate) others: Vec<usize>,
}

impl Match {
    pub(super) fn certain(to: usize, reason: Reason) -> Self {
        Self { to: Some(to), is_sure: true, confidence: 1.0, reason, others: Vec::new() }
    }

    /// Judges one page by its ranked candidates, without a look at the other old pages.
    pub(super) fn judge(old: &Page, new: &[Page], candidates: &[Evidence]) -> Self {
        let reason_for = |it: &Evidence| Reason::of(old, &new[it.page as usize], it);
        let related: Vec<_> = candidates.iter().filter(|it| it.is_related()).collect();
        let Some((best, others)) = related.split_first() else {
            let (reason, others) = (Reason::Nothing, Vec::new());
            return Self { to: None, is_sure: false, confidence: 0.0, reason, others };
        };
        let (reason, score) = (reason_for(best), best.score());
        let leads = others.iter().all(|other| {
            let lead = match reason {
                _ if reason_for(other).is_proof() => LEAD_OVER_PROVEN,
                Reason::Merged => LEAD_OF_MERGER,
                _ => LEAD,
            };
            score - other.score() >= lead
        });
        let rivals = others.iter().map(|it| it.score()).chain([SCORE_OF_NONE]);
        let odds: f32 = rivals.map(|it| ((it - score) / TEMPERATURE).exp()).sum();
        Self {
            to: Some(best.page as usize),
            is_sure: leads
                && (reason.is_proof() || reason == Reason::Merged)
                && !is_contradicted(best, reason, others),
            confidence: 1.0 / (1.0 + odds),
            reason,
            others: others.iter().take(MAX_OTHERS).map(|it| it.page as usize).collect(),
        }
    }
}

impl Index {
    /// The URL of the one known page that a missing URL plainly means: it has the same title, the
    /// same slug, or else a slug that differs by a typo. `title` is empty if none is remembered.
    pub(crate) fn suggest(&self, url: &str, title: &str) -> Option<&str> {
        let missing = Page::new(url, title, "");
        let reason_for = |it: &Evidence| Reason::of(&missing, &self.pages[it.page as usize], it);
        let mut candidates = self.candidates(&missing, &self.site_names, Search::Namesakes);
        let best = if candidates.iter().any(|it| reason_for(it).is_proof()) {
            candidates.retain(|it| reason_for(it).is_proof());
            Some(Match::judge(&missing, &self.pages, &candidates)).filter(|it| it.is_sure)?.to?
        } else {
            candidates.retain(|it| reason_for(it) == Reason::Typo);
            let [only] = candidates[..] else { return None };
            only.page as usize
        };
        Some(self.pages[best].url())
    }
}

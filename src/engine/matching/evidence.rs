//! What speaks for one new page as the successor of an old one, and how much it counts.

use super::field::{Id, Overlap};

/// From this share of its phrases on, a text is the same but for a few words.
pub(super) const SAME_TEXT: f32 = 0.9;

/// How two names compare as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Likeness {
    Same,
    Typo,
    /// Both have numbers, and neither has all of the other's.
    OtherNumbers,
    #[default]
    Other,
}

/// Every figure runs from 0 to 1, and is 0 where either page lacks what it compares.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    pub(super) page: Id,
    /// The share of the old page's phrases that the new page has.
    pub(super) phrases: f32,
    /// The old text's length as a share of the new text's. It is low where pages were merged.
    pub(super) length: f32,
    pub(super) has_texts: bool,
    /// The cosine of the words in the texts.
    pub(super) text: f32,
    /// The share of the old title that occurs in the new text.
    pub(super) mention: f32,
    /// The cosine of the titles. A page without a title has its slug in place of one.
    pub(super) title: f32,
    pub(super) titles: Likeness,
    /// The share of the new slug that the old slug has too, with rare words weighted up.
    pub(super) slug: f32,
    pub(super) slugs: Likeness,
    /// The cosine of the slugs' trigrams, which sees through inflections and compounds.
    pub(super) spelling: f32,
    /// The share of the old slug's letters that start the new slug too.
    pub(super) start: f32,
    pub(super) has_same_first_word: bool,
    /// How many words of the new slug the old slug lacks, as a share of five.
    pub(super) added: f32,
    /// One divided by the number of words in the new slug. Very short slugs fit by accident.
    pub(super) brevity: f32,
    /// The words of the whole paths.
    pub(super) path: Overlap,
    /// The stems of the slugs, if both pages are in one folder.
    pub(super) neighbour: Overlap,
    pub(super) is_in_same_folder: bool,
    /// The share of the old page's folders, from the root down, that the new page is in too.
    pub(super) nearness: f32,
    /// The share of the old folder's other pages that went to the new page's folder.
    pub(super) folder: f32,
    /// Grows with the old folder's other pages that went to this very page. Two make it a half.
    pub(super) siblings: f32,
}

impl Evidence {
    /// One set of weights serves every site and language. A kept text or title outweighs all that
    /// a page's place can say.
    pub(super) fn score(&self) -> f32 {
        let when = |is_so: bool, weight: f32| if is_so { weight } else { 0.0 };
        let text = (12.0 + 3.0 * self.length) * self.phrases
            + 8.0 * self.phrases.sqrt()
            + 5.0 * self.text
            + 4.0 * self.mention;
        let title = 2.0 * self.title
            + when(self.titles == Likeness::Same, 15.0)
            + when(self.titles == Likeness::OtherNumbers, -3.0);
        let slug = 6.0 * self.spelling + 1.5 * self.start - 1.5 * self.added - 2.0 * self.brevity
            + when(self.slugs == Likeness::Same, 4.0)
            + when(self.slugs == Likeness::Typo, 8.0)
            + when(self.has_same_first_word, 1.5);
        let place = 8.0 * self.folder + 6.0 * self.nearness + 2.0 * self.path.cosine;
        let Overlap { cosine, of_old, of_new } = self.neighbour;
        text + title + slug + place + 5.0 * cosine + 3.0 * of_old + 1.5 * of_new
    }

    /// Whether the pages have enough in common for a guess to be worth showing.
    pub(super) fn is_related(&self) -> bool {
        self.phrases > 0.0
            || self.nearness >= 1.0
            || [self.text, self.title, self.spelling, self.mention / 4.0]
                .iter()
                .any(|&it| it >= 0.1)
    }
}

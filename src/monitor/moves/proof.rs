//! Whether two pages are the same one. A wrong redirect is worse than a 404, so doubt means no.

use crate::monitor::store::Likeness;

/// The least share of phrases that a page keeps when its heading or a few words change.
const EDITED_TEXT: f32 = 0.75;
/// The least share of phrases in two texts that are the same but for a date or a counter.
const SAME_TEXT: f32 = 0.9;

/// `None` unless both have an identity.
pub(super) fn has_same_identity(one: &Likeness, other: &Likeness) -> Option<bool> {
    Some(one.identity.as_ref()?.is_same(other.identity.as_ref()?))
}

pub(super) fn has_same_content(old: &Likeness, new: &Likeness) -> bool {
    has_same_title(old, new) && old.text.similarity(&new.text) >= SAME_TEXT
}

/// A rebuilt site reuses ids, so the title or the text must agree too. What `old` also shares with
/// other pages in the site's `sample`, such as a comment form, proves nothing.
pub(super) fn is_same_object(old: &Likeness, new: &Likeness, sample: &[Likeness]) -> bool {
    let others = || sample.iter().filter(|it| has_same_identity(old, it) == Some(false));
    let text_agrees = || {
        // A category, a tag and an author may well list the same posts.
        let is_post = old.identity.as_ref().is_some_and(|it| it.may_be_post());
        let usual = others().filter(|_| is_post).map(|it| old.text.similarity(&it.text));
        old.text.similarity(&new.text) > usual.fold(0.0, f32::max).midpoint(1.0).max(EDITED_TEXT)
    };
    // Two pages may both be called "Team", but where most have one title, it is the site's.
    let is_usual_title =
        2 * others().filter(|it| has_same_title(old, it)).count() > others().count();
    has_same_identity(old, new) == Some(true)
        && ((has_same_title(old, new) && !is_usual_title) || text_agrees())
}

fn has_same_title(one: &Likeness, other: &Likeness) -> bool {
    one.title.is_some() && one.title == other.title
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::identity::Identity;
    use crate::engine::matching::Fingerprint;

    fn words(stem: &str, count: usize) -> String {
        let letter = |at: usize| char::from(b'a' + (at % 26) as u8);
        (0..count).map(|at| format!("{stem}{}{}x ", letter(at / 26), letter(at))).collect()
    }

    fn post(id: u32, title: &str, text: &str) -> Likeness {
        let shortlink = Some(format!("https://a.test/?p={id}"));
        let identity = Some(Identity { rest: None, shortlink });
        Likeness { title: Some(title.to_owned()), identity, text: Fingerprint::of(text) }
    }

    #[test]
    fn an_id_needs_a_title_or_a_text_that_is_the_pages_own() {
        let (text, other_text, form) = (words("one", 40), words("two", 40), words("form", 58));
        let old = post(5, "A", &text);
        assert!(is_same_object(&old, &post(5, "A", &other_text), &[]));
        assert!(is_same_object(&old, &post(5, "B", &format!("New heading {text}")), &[]));
        assert!(!is_same_object(&old, &post(5, "B", &other_text), &[]));
        assert!(!is_same_object(&old, &post(6, "A", &text), &[]));
        assert!(!is_same_object(&old, &post(5, "A", &other_text), &[post(6, "A", "")]));

        let short = |id, word: &str| post(id, word, &format!("{word} {form}"));
        assert!(is_same_object(&short(5, "red"), &short(5, "blue"), &[]));
        assert!(!is_same_object(&short(5, "red"), &short(5, "blue"), &[short(6, "green")]));
    }

    #[test]
    fn content_is_the_title_and_the_text_together() {
        let (text, other_text) = (words("one", 40), words("two", 40));
        assert!(has_same_content(&post(5, "A", &text), &post(6, "A", &text)));
        assert!(!has_same_content(&post(5, "A", &text), &post(6, "B", &text)));
        assert!(!has_same_content(&post(5, "A", &text), &post(6, "A", &other_text)));
        assert!(!has_same_content(&post(5, "A", ""), &post(6, "A", "")));
    }
}

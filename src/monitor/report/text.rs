//! Wording shared by everything that people read.

use std::borrow::Cow;
use std::time::Duration;

use crate::engine::finding::Blame;
use crate::engine::url::readable::readable_text;

/// A longer word, which is mostly a URL, loses its middle.
const MAX_WORD_CHARS: usize = 140;

/// A URL or a message as people read it: [`plain`], in Unicode, and with long URLs shortened.
pub(crate) fn shown(text: &str) -> String {
    let words: Vec<_> =
        readable_text(text).split(' ').map(|it| brief(it, MAX_WORD_CHARS)).collect();
    plain(&words.join(" ")).into_owned()
}

/// At most `max` characters of `text`: its start and its end.
pub(crate) fn brief(text: &str, max: usize) -> String {
    let (length, tail) = (text.chars().count(), max / 4);
    if length <= max {
        return text.to_owned();
    }
    let start = text.chars().take(max - tail - 1);
    start.chain(['…']).chain(text.chars().skip(length - tail)).collect()
}

/// "from the plugin …", or "probably from the plugin …".
pub(crate) fn blamed(blame: &Blame) -> String {
    let who = Blame { certain: true, ..blame.clone() }.to_string();
    format!("{}from {}", if blame.certain { "" } else { "probably " }, shown(&who))
}

/// `text` with a capital first letter.
pub(crate) fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `text` with anything that could steer a terminal, or reorder a line, spelled out as an escape.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    spell_out(text, is_unseen)
}

/// Like [`plain`], for source code, whose line breaks and tabs stay.
pub(crate) fn source(text: &str) -> Cow<'_, str> {
    spell_out(text, |c| is_unseen(c) && !matches!(c, '\n' | '\r' | '\t'))
}

fn is_unseen(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}')
}

fn spell_out(text: &str, needs_it: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_it) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_it(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// A number with its thousands set apart: "12,345".
pub(crate) fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// What precedes a count that may be too low.
pub(crate) fn at_least(may_be_low: bool) -> &'static str {
    if may_be_low { "at least " } else { "" }
}

/// A number and a regular noun: "1 page", "2 pages".
pub(crate) fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// "once", or "2 times".
pub(crate) fn times(value: u64) -> String {
    if value == 1 { "once".to_owned() } else { counted(value, "time") }
}

/// How long ago something was, roughly: "3 hours ago".
pub(crate) fn ago(age: Duration) -> String {
    match age.as_secs() {
        0..60 => "just now".to_owned(),
        seconds @ 60..3600 => counted(seconds / 60, "minute") + " ago",
        seconds @ 3600..172_800 => counted(seconds / 3600, "hour") + " ago",
        seconds => counted(seconds / 86_400, "day") + " ago",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(plain("año\u{1b}[2J\n\u{202E}"), r"año\u{1b}[2J\n\u{202e}");
    }

    #[test]
    fn urls_are_shown_in_unicode_and_shortened() {
        let message = "names https://xn--bcher-kva.test/ni%C3%B1o/, on https://xn--bcher-kva.test";
        assert_eq!(shown(message), "names https://bücher.test/niño/, on https://bücher.test");
        let long = shown(&format!("https://a.test/{}/end", "ñ".repeat(500)));
        assert!(long.chars().count() == MAX_WORD_CHARS && long.ends_with("ñ/end"), "{long}");
    }

    #[test]
    fn quantities_read_naturally() {
        assert_eq!([counted(1, "page"), counted(1_002_003, "page")], ["1 page", "1,002,003 pages"]);
        let ages = [59, 60, 7200, 172_800].map(|seconds| ago(Duration::from_secs(seconds)));
        assert_eq!(ages, ["just now", "1 minute ago", "2 hours ago", "2 days ago"]);
    }
}

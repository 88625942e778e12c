//! The IRI that a person would read, for a normalized URL.

use std::borrow::Cow;

use url::{Position, Url};

use super::percent::escaped_byte;

/// Shows Punycode and UTF-8 escapes as text. Normalizing the result gives `url` again.
pub(crate) fn readable(url: &str) -> String {
    let Some(parsed) = Url::parse(url).ok().filter(Url::is_special) else { return url.to_owned() };
    let mut out = parsed[..Position::BeforeHost].to_owned();
    let host = parsed.host_str().unwrap_or_default();
    match idna::domain_to_unicode(host) {
        (unicode, Ok(())) if parsed.domain().is_some() => out.push_str(&unicode),
        _ => out.push_str(host),
    }
    let mut rest = &parsed[Position::AfterHost..];
    while let Some(first) = rest.chars().next() {
        let (letter, width) = escaped_letter(rest).unwrap_or((first, first.len_utf8()));
        out.push(letter);
        rest = &rest[width..];
    }
    out
}

/// `text` with each URL in it made [`readable`].
pub(crate) fn readable_text(text: &str) -> Cow<'_, str> {
    if !text.contains('%') && !text.contains("xn--") {
        return text.into();
    }
    let words = text.split(' ').map(|word| {
        let url = word.trim_end_matches([',', ')']);
        let is_url = url.starts_with("http://") || url.starts_with("https://");
        let is_escaped = url.contains('%') || url.contains("xn--");
        if !is_url || !is_escaped {
            return word.to_owned();
        }
        // The parser adds a slash to a bare host.
        let shown = readable(url);
        let shown = shown.strip_suffix('/').filter(|_| !url.ends_with('/')).unwrap_or(&shown);
        [shown, &word[url.len()..]].concat()
    });
    words.collect::<Vec<_>>().join(" ").into()
}

/// The visible non-ASCII character whose escapes start `text`, and their length.
fn escaped_letter(text: &str) -> Option<(char, usize)> {
    let bytes: Vec<u8> = text.as_bytes().chunks(3).take(4).map_while(escaped_byte).collect();
    let letter = bytes.utf8_chunks().next()?.valid().chars().next()?;
    is_visible(letter).then(|| (letter, letter.len_utf8() * 3))
}

/// Invisible and direction-changing characters stay escaped (RFC 3987, sections 3.2 and 4.1).
fn is_visible(letter: char) -> bool {
    let hidden = matches!(
        letter,
        '\u{AD}' | '\u{61C}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}'
            | '\u{2060}'..='\u{206F}' | '\u{E000}'..='\u{F8FF}' | '\u{FEFF}'
            | '\u{FFF0}'..='\u{FFFF}' | '\u{E0000}'..
    );
    !(letter.is_ascii() || letter.is_control() || letter.is_whitespace() || hidden)
}

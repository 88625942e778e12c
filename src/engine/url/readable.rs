//! The IRI that a person would read, for a normalized URL.

use std::borrow::Cow;

use url::{Position, Url};

use super::percent::escaped_char;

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
        let escaped = escaped_char(rest).filter(|&it| is_visible(it));
        let (letter, width) =
            escaped.map_or((first, first.len_utf8()), |it| (it, it.len_utf8() * 3));
        out.push(letter);
        rest = &rest[width..];
    }
    out
}

/// `text` with each URL in it made [`readable`].
pub(crate) fn readable_text(text: &str) -> Cow<'_, str> {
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

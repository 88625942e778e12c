//! What a `<link>`, `<meta>` or `<title>` is for.

use std::ops::Range;

use super::facts::Kind;
use super::search::{BLOCK, block, equal, first};
use super::tag::{Name, Tag};
use super::text::{has_token, keywords};

/// The link types that the HTML standard allows in the body.
const BODY_OK: [&str; 7] = [
    "stylesheet",
    "preload",
    "prefetch",
    "preconnect",
    "dns-prefetch",
    "modulepreload",
    "pingback",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Entry(Kind),
    OgUrl,
    Refresh,
    Feed,
    /// An alternate in JSON, which is how WordPress names a page's REST route.
    Json,
    Shortlink,
    /// A `<meta>` that may name the charset.
    Charset,
    /// Any other tag that its readers look for in the head, such as `og:image` or an icon.
    Other,
}

impl Role {
    /// The role of the HTML element whose start tag is at `start`.
    pub(super) fn of(name: Name, source: &[u8], start: usize) -> Option<Self> {
        match name.as_bytes() {
            b"link" => Self::of_link(source, start),
            b"meta" => Self::of_meta(source, start),
            b"title" => Some(Self::Entry(Kind::Title)),
            _ => None,
        }
    }

    fn of_link(source: &[u8], start: usize) -> Option<Self> {
        let attribute = |name| Tag::at(source, start).attribute(name);
        let rel = keywords(&source[attribute("rel")?.value]);
        if has_token(&rel, "canonical") {
            return Some(Self::Entry(Kind::Canonical));
        }
        if has_token(&rel, "alternate") {
            if attribute("hreflang").is_some() {
                return Some(Self::Entry(Kind::Hreflang));
            }
            let kind = attribute("type").map(|it| source[it.value].to_ascii_lowercase());
            match kind.as_deref() {
                Some(b"application/rss+xml" | b"application/atom+xml") => return Some(Self::Feed),
                Some(b"application/json") => return Some(Self::Json),
                _ => {}
            }
        } else if has_token(&rel, "shortlink") {
            return Some(Self::Shortlink);
        }
        (!BODY_OK.iter().any(|it| has_token(&rel, it))).then_some(Self::Other)
    }

    fn of_meta(source: &[u8], start: usize) -> Option<Self> {
        let found = Tag::at(source, start).pick(["name", "property", "http-equiv", "charset"]);
        let [name, property, pragma, charset] = found.map(|it| Some(keyword(source, it?)));
        let (named, pragma) = (name.and_then(Self::of_label), pragma.as_ref().map(Name::as_bytes));
        if matches!(named, Some(Self::Entry(_))) {
            named
        } else if charset.is_some() || pragma == Some(b"content-type") {
            Some(Self::Charset)
        } else if [named, property.and_then(Self::of_label)].contains(&Some(Self::OgUrl)) {
            Some(Self::OgUrl)
        } else if pragma == Some(b"refresh") {
            Some(Self::Refresh)
        } else {
            name.or(property).map(|_| Self::Other)
        }
    }

    /// The role that a `name` or a `property` gives a `<meta>`, if it is one that canonry reads.
    #[inline]
    pub(super) fn of_label(label: Name) -> Option<Self> {
        match label.as_bytes() {
            b"robots" | b"googlebot" => Some(Self::Entry(Kind::Robots)),
            b"description" => Some(Self::Entry(Kind::Description)),
            b"og:url" => Some(Self::OgUrl),
            _ => None,
        }
    }
}

/// A value in lower case and with its references decoded, to compare with short keywords.
#[inline]
pub(super) fn keyword(source: &[u8], value: Range<usize>) -> Name {
    let has_reference = |block| first(equal(block, b'&')) < value.len().min(BLOCK);
    // Only the first block is searched, since a value with a later `&` is too long for any keyword.
    if block(source, value.start).is_none_or(has_reference) {
        Name::new(&keywords(&source[value]))
    } else {
        Name::at(source, value)
    }
}

//! A page's source together with the facts about it, read as text.

use std::borrow::Cow;
use std::ops::{Deref, Range};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use htmlize::Context;

use super::facts::{Entry, Facts, Kind, Obstacle};
use super::sniff::looks_like_json;
use super::tag::{Attribute, Tag};
use super::text::{has_token, keywords, unescape};

#[derive(Clone, Copy)]
pub(crate) struct Document<'a> {
    pub(crate) source: &'a [u8],
    /// The length of the byte order mark.
    pub(crate) start: usize,
    pub(crate) encoding: Option<&'static Encoding>,
    /// Whether a header or a byte order mark names the charset, so that `<meta>` has no say.
    pub(crate) is_charset_given: bool,
    facts: &'a Facts,
}

impl Deref for Document<'_> {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        self.facts
    }
}

impl<'a> Document<'a> {
    pub(super) fn new(
        source: &'a [u8],
        start: usize,
        facts: &'a Facts,
        declared: Option<&'static Encoding>,
    ) -> Self {
        let encoding = declared.or(facts.charset.map(|(charset, _)| charset));
        Self { source, start, encoding, is_charset_given: declared.is_some(), facts }
    }

    pub(crate) fn entries(&self) -> &'a [Entry] {
        &self.facts.entries
    }

    /// What stopped the reading, or makes its result worthless.
    pub(crate) fn obstacle(&self) -> Option<Obstacle> {
        let unreadable = self.encoding.filter(|charset| !charset.is_ascii_compatible());
        unreadable.map(Obstacle::Charset).or(self.facts.obstacle)
    }

    /// Whether this is a whole document rather than a fragment, or markup quoted in JSON or script.
    pub(crate) fn is_whole(&self) -> bool {
        let is_quoted = |at: usize| matches!(self.source[..at].last(), Some(b'"' | b'\'' | b'`'));
        self.landmark.is_some_and(|at| !is_quoted(at)) && !self.is_json()
    }

    pub(crate) fn is_json(&self) -> bool {
        looks_like_json(self.source.get(self.start..).unwrap_or_default())
    }

    /// Source bytes as text. With no charset declared, UTF-8 where that is valid.
    pub(crate) fn text(&self, range: Range<usize>) -> Cow<'a, str> {
        let bytes = self.source.get(range).unwrap_or_default();
        let guess = || if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
        self.encoding.unwrap_or_else(guess).decode_without_bom_handling(bytes).0
    }

    /// The line that `offset` is on, counted from one.
    pub(crate) fn line(&self, offset: usize) -> usize {
        let copied = self.late_lines.iter().rfind(|(start, _)| *start <= offset);
        let (offset, skipped) =
            copied.zip(self.body.as_ref()).map_or((offset, 0), |(it, body)| (body.end, it.1));
        let breaks = memchr::memchr2_iter(b'\n', b'\r', &self.source[..offset]);
        1 + skipped + breaks.filter(|&at| !self.source[at..].starts_with(b"\r\n")).count()
    }

    /// An attribute value as the DOM holds it.
    pub(crate) fn attribute_text(&self, value: Range<usize>) -> Cow<'a, str> {
        unescape(self.text(value), Context::Attribute)
    }

    pub(crate) fn value(&self, entry: &Entry) -> Cow<'a, str> {
        let context = if entry.kind == Kind::Title { Context::General } else { Context::Attribute };
        unescape(self.text(entry.value.clone()), context)
    }

    /// An attribute of the tag that starts at `tag`.
    pub(crate) fn attribute(&self, tag: usize, name: &str) -> Option<Attribute> {
        Tag::at(self.source, tag).attribute(name)
    }

    /// The lower-case name of the start or end tag at `tag`.
    pub(crate) fn tag_name(&self, tag: usize) -> String {
        let name = Tag::at(self.source, tag).raw_name();
        String::from_utf8_lossy(name).to_ascii_lowercase().replace('\0', "\u{fffd}")
    }

    /// The `href` of each collected anchor, and whether it is marked `nofollow`.
    pub(crate) fn links(&self) -> impl Iterator<Item = (Cow<'a, str>, bool)> {
        self.anchors.iter().filter_map(|&tag| {
            let rel = self.attribute(tag, "rel").map(|it| keywords(&self.source[it.value]));
            let nofollow = rel.is_some_and(|rel| has_token(&rel, "nofollow"));
            Some((self.attribute_text(self.attribute(tag, "href")?.value), nofollow))
        })
    }
}

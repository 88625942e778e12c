//! What reading a page establishes. Every position is a byte offset in the source, BOM included.

use std::ops::Range;

use encoding_rs::Encoding;
use serde::Serialize;

use super::tag::{Name, Tag};
use super::text::{has_token, keywords};

/// The metadata that search engines read only, or most reliably, in the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Canonical,
    Robots,
    Hreflang,
    Title,
    Description,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Canonical => "canonical",
            Self::Robots => "robots",
            Self::Hreflang => "hreflang",
            Self::Title => "title",
            Self::Description => "description",
        }
    }

    /// The kind of the HTML element whose start tag is at `start`.
    pub(super) fn of(name: Name, source: &[u8], start: usize) -> Option<Self> {
        let attribute = |name| Tag::at(source, start).attribute(name);
        match name.as_bytes() {
            b"link" => {
                let rel = keywords(&source[attribute("rel")?.value]);
                if has_token(&rel, "canonical") {
                    return Some(Self::Canonical);
                }
                let is_hreflang = has_token(&rel, "alternate") && attribute("hreflang").is_some();
                is_hreflang.then_some(Self::Hreflang)
            }
            b"meta" => {
                let name = keywords(&source[attribute("name")?.value]);
                let is = |wanted: &str| name.eq_ignore_ascii_case(wanted.as_bytes());
                if is("robots") || is("googlebot") {
                    return Some(Self::Robots);
                }
                is("description").then_some(Self::Description)
            }
            b"title" => Some(Self::Title),
            _ => None,
        }
    }
}

/// One metadata element of the document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    /// The whole element, with a title's text and end tag.
    pub(crate) span: Range<usize>,
    /// The `href`, the `content` or the title's text; empty if there is none.
    pub(crate) value: Range<usize>,
    pub(crate) in_head: bool,
    /// Cutting it out leaves the rest of the document parsed as before.
    pub(crate) removable: bool,
}

/// The token that made the parser imply a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Culprit {
    pub(crate) kind: CulpritKind,
    pub(crate) span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CulpritKind {
    Element,
    EndTag,
    Text,
}

/// What kept a page from being read to the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// This many bytes were read, and more were needed.
    TooLong(usize),
    TooComplex,
    Ambiguous,
    Charset(&'static Encoding),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Facts {
    /// In source order.
    pub(crate) entries: Vec<Entry>,
    pub(crate) culprit: Option<Culprit>,
    /// The author's `<body>` or `<frameset>` tag.
    pub(crate) body: Option<Range<usize>>,
    /// The author's first `</head>` before that, whether or not it counted.
    pub(crate) head_end_tag: Option<usize>,
    /// Where a new tag lands in the head.
    pub(crate) insertion_point: usize,
    /// The first doctype, `<html>`, `<head>` or `<body>`, which a fragment lacks.
    pub(crate) landmark: Option<usize>,
    /// The value of the first `<base href>`.
    pub(crate) base: Option<Range<usize>>,
    /// The first `<meta>` that names a charset, and the offset of its end.
    pub(crate) charset: Option<(&'static Encoding, usize)>,
    /// The contents of the head's `<noscript>` elements.
    pub(crate) noscripts: Vec<Range<usize>>,
    /// Where the `<a>` and `<area>` tags start, if they were asked for.
    pub(crate) anchors: Vec<usize>,
    pub(crate) obstacle: Option<Obstacle>,
}

impl Facts {
    /// Whether `entry` is outside the head as parsed, but inside the head as the author wrote it.
    pub(crate) fn is_stranded(&self, entry: &Entry) -> bool {
        let boundary = self.body.as_ref().map(|body| body.start).or(self.head_end_tag);
        !entry.in_head && boundary.is_some_and(|boundary| entry.span.start < boundary)
    }

    pub(crate) fn head_has(&self, kind: Kind) -> bool {
        self.entries.iter().take_while(|it| it.in_head).any(|it| it.kind == kind)
    }
}

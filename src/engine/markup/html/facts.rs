//! What reading a page establishes. Every position is a byte offset in the source, BOM included.

use std::ops::Range;

use encoding_rs::Encoding;
use serde::Serialize;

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
    /// Whether it can be cut out without changing how the rest of the document is parsed.
    pub(crate) removable: bool,
}

/// A tag that hints at the page's URL without declaring it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hint {
    pub(crate) span: Range<usize>,
    /// The `href` or the `content`.
    pub(crate) value: Range<usize>,
}

/// A running hash of what a page shows, with whitespace left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shown {
    pub(crate) hash: u64,
    pub(crate) len: usize,
}

impl Shown {
    /// Hashes byte by byte, with FNV-1a's step, so that it does not matter how text is cut into
    /// tokens.
    pub(super) fn add(&mut self, text: &[u8]) {
        for &byte in text.iter().filter(|byte| !byte.is_ascii_whitespace()) {
            self.hash = (self.hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
            self.len += 1;
        }
    }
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
    /// The author's first `</head>` before the body, whether or not it ended the head.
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
    /// The body's text and image addresses, if anchors were asked for.
    pub(crate) shown: Shown,
    /// The first `og:url`, the first `refresh` and the feed links, before the author's `<body>`.
    pub(crate) og_url: Option<Hint>,
    pub(crate) refresh: Option<Hint>,
    pub(crate) feeds: Vec<Hint>,
    /// The alternates in JSON and the first shortlink, likewise.
    pub(crate) json_alternates: Vec<Hint>,
    pub(crate) shortlink: Option<Hint>,
    /// The offsets of the first few other tags that belong in the head but come after its end.
    pub(crate) others_outside: Vec<usize>,
    /// For each element that was copied from the body: its offset in the source, and the number of
    /// lines between `<body>` and its place in the page.
    pub(crate) late_lines: Vec<(usize, usize)>,
    pub(crate) obstacle: Option<Obstacle>,
}

impl Facts {
    /// Whether `entry` is outside the head as parsed, but inside the head as the author wrote it.
    pub(crate) fn is_stranded(&self, entry: &Entry) -> bool {
        !entry.in_head && self.is_in_written_head(entry.span.start)
    }

    /// Whether `offset` is before the author's `<body>`, or `</head>` if there is none.
    pub(crate) fn is_in_written_head(&self, offset: usize) -> bool {
        let boundary = self.body.as_ref().map(|body| body.start).or(self.head_end_tag);
        boundary.is_some_and(|boundary| offset < boundary)
    }

    pub(crate) fn head_has(&self, kind: Kind) -> bool {
        self.entries.iter().take_while(|it| it.in_head).any(|it| it.kind == kind)
    }
}

//! One URL in a sitemap or a feed.

use std::borrow::Cow;
use std::ops::Range;

use quick_xml::escape::unescape;

use super::format::Role;

/// An RSS item or an Atom entry, by whether it has a `guid` or `id` that is not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    WithId,
    WithoutId,
}

pub(crate) struct Link<'a> {
    pub(crate) role: Role,
    /// Where `raw` is in the reader's window.
    pub(crate) span: Range<usize>,
    /// As written, without the whitespace or the CDATA markers around it.
    pub(crate) raw: &'a [u8],
    /// In CDATA nothing is escaped.
    pub(crate) is_cdata: bool,
    /// `None` outside the entries of a feed.
    pub(crate) entry: Option<Entry>,
}

impl<'a> Link<'a> {
    /// `span` is an element's content or an attribute's value. Returns `None` if that is empty or
    /// holds markup.
    pub(super) fn new(role: Role, window: &'a [u8], span: Range<usize>) -> Option<Self> {
        let trim = |span: Range<usize>| {
            let start = span.end - window[span.clone()].trim_ascii_start().len();
            start..start + window[span].trim_ascii().len()
        };
        let (open, close) = (b"<![CDATA[", b"]]>");
        let mut span = trim(span);
        let inner = window[span.clone()].strip_prefix(open).and_then(|it| it.strip_suffix(close));
        if inner.is_some() {
            span = trim(span.start + open.len()..span.end - close.len());
        }
        let raw = &window[span.clone()];
        let is_plain =
            !raw.is_empty() && !raw.contains(&b'<') && !raw.windows(3).any(|it| it == close);
        is_plain.then_some(Self { role, span, raw, is_cdata: inner.is_some(), entry: None })
    }

    pub(crate) fn text(&self) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(self.raw);
        if self.is_cdata || !text.contains('&') { text } else { Self::unescape(&text).into() }
    }

    /// Resolves references, and leaves a bare `&` as it is: generators often fail to escape a query.
    pub(crate) fn unescape(text: &str) -> String {
        let mut pieces = text.split('&');
        let mut out = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let piece = ["&", piece].concat();
            out.push_str(&unescape(&piece).unwrap_or(Cow::Borrowed(&piece)));
        }
        out
    }
}

//! Tokens, and the inside of a tag as the WHATWG tokenizer reads it.

use std::ops::Range;

use wide::u8x16;

use super::search::{BLOCK, at_most, block, equal, find, find_marked, first};
use super::text::is_space;

/// A piece of the source, and what the tokenizer took it for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Token {
    pub(super) kind: TokenKind,
    pub(super) span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Start(Name),
    End(Name),
    Text,
    /// The content of `<script>`, `<title>` and their like.
    RawText,
    Doctype,
    /// A comment, or bytes that yield no token.
    Ignored,
}

/// The name of a tag or an attribute in lower case. It is cut to 15 bytes, which is longer than any
/// name that has a parsing rule of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(16))]
pub(crate) struct Name([u8; Self::MAX + 1]);

impl Name {
    /// The most bytes of a name that are kept. The array's last byte holds the length.
    const MAX: usize = 15;

    pub(super) fn new(name: &[u8]) -> Self {
        let len = name.len().min(Self::MAX);
        let mut letters = [0; Self::MAX + 1];
        letters[..len].copy_from_slice(&name[..len]);
        Self::of_block(u8x16::from_array(letters), len)
    }

    /// The same as [`new`](Self::new) on that range, without a loop.
    #[inline(always)]
    pub(super) fn at(source: &[u8], range: Range<usize>) -> Self {
        match block(source, range.start) {
            Some(block) => Self::of_block(block, range.len().min(Self::MAX)),
            None => Self::new(&source[range]),
        }
    }

    #[inline(always)]
    fn of_block(block: u8x16, len: usize) -> Self {
        let capitals = at_most(block - u8x16::splat(b'A'), b'Z' - b'A');
        let lower = block | (capitals & u8x16::splat(b'a' - b'A'));
        let (ordinals, len) =
            (u8x16::from_array(std::array::from_fn(|at| at as u8 + 1)), len as u8);
        let last = equal(ordinals, Self::MAX as u8 + 1);
        Self(((lower & at_most(ordinals, len)) | (last & u8x16::splat(len))).to_array())
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0[..usize::from(self.0[Self::MAX]).min(Self::MAX)]
    }

    /// Whether this HTML element's content is text up to its own end tag, with scripting on.
    #[inline(always)]
    #[rustfmt::skip]
    pub(super) fn holds_raw_text(&self) -> bool {
        matches!(
            self.as_bytes(),
            b"script" | b"style" | b"title" | b"noscript" | b"noframes" | b"noembed" | b"iframe"
                | b"textarea" | b"xmp" | b"plaintext"
        )
    }
}

/// One attribute, as ranges of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Attribute {
    pub(crate) name: Range<usize>,
    pub(crate) value: Range<usize>,
    /// The value with its quotes.
    pub(crate) quoted: Range<usize>,
}

/// Walks the attributes of the start or end tag at some offset, duplicates included.
pub(crate) struct Tag<'a> {
    source: &'a [u8],
    name: Range<usize>,
    at: usize,
}

impl<'a> Tag<'a> {
    /// `start` is the offset of the tag's `<`.
    #[inline(always)]
    pub(crate) fn at(source: &'a [u8], start: usize) -> Self {
        let name = start + if source.get(start + 1) == Some(&b'/') { 2 } else { 1 };
        let name = name.min(source.len());
        let plain = block(source, name).map_or(0, |block| first(may_end_name(block)));
        let at = skip(source, name + plain, |byte| !ends_name(byte));
        Self { source, name: name..at, at }
    }

    pub(super) fn raw_name(&self) -> &'a [u8] {
        &self.source[self.name.clone()]
    }

    #[inline(always)]
    pub(super) fn name(&self) -> Name {
        Name::at(self.source, self.name.clone())
    }

    /// The first attribute of this lower-case name; browsers drop later ones.
    pub(crate) fn attribute(mut self, name: &str) -> Option<Attribute> {
        let source = self.source;
        self.find(|it| Name::at(source, it.name.clone()).as_bytes() == name.as_bytes())
    }

    /// The values of several attributes, in one pass.
    pub(crate) fn pick<const N: usize>(self, names: [&str; N]) -> [Option<Range<usize>>; N] {
        let (source, mut values) = (self.source, [const { None }; N]);
        for Attribute { name, value, .. } in self {
            let name = Name::at(source, name);
            if let Some(at) = names.iter().position(|it| name.as_bytes() == it.as_bytes()) {
                values[at].get_or_insert(value);
            }
        }
        values
    }

    /// The offset after the tag's `>`, or `None` if the source ends first.
    #[inline(always)]
    pub(super) fn end(self) -> Option<usize> {
        plain_end(self.source, self.name.start).or_else(|| self.end_of_any_form())
    }

    #[inline(never)]
    pub(super) fn end_of_any_form(mut self) -> Option<usize> {
        while self.next().is_some() {}
        (self.at < self.source.len()).then_some(self.at + 1)
    }

    /// Whether the tag ends in a `/>` whose slash is not part of an unquoted value.
    pub(super) fn closes_itself(mut self) -> bool {
        let mut last = self.at;
        while self.next().is_some() {
            last = self.at;
        }
        self.at > last && self.source.get(self.at - 1) == Some(&b'/')
    }
}

impl Iterator for Tag<'_> {
    type Item = Attribute;

    /// Takes the usual ` name="value"` with two searches, and anything else byte by byte.
    #[inline(always)]
    fn next(&mut self) -> Option<Attribute> {
        let (source, start) = (self.source, self.at + 1);
        match *source.get(self.at)? {
            b'>' => return None,
            b' ' => {
                let ends = block(source, start).map(|it| first(may_end_name(it) | equal(it, b'=')));
                let name = start..start + ends.unwrap_or(0);
                if let Some(&[b'=', quote @ (b'"' | b'\'')]) = source.get(name.end..name.end + 2)
                    && !name.is_empty()
                    && let Some(close) = find(source, name.end + 2, quote)
                {
                    self.at = close + 1;
                    let (value, quoted) = (name.end + 2..close, name.end + 1..self.at);
                    return Some(Attribute { name, value, quoted });
                }
            }
            _ => {}
        }
        self.next_of_any_form()
    }
}

impl Tag<'_> {
    #[inline(never)]
    fn next_of_any_form(&mut self) -> Option<Attribute> {
        let source = self.source;
        let start = skip(source, self.at, |byte| is_space(byte) || byte == b'/');
        self.at = start;
        if *source.get(start)? == b'>' {
            return None;
        }
        // The first byte belongs to the name even if it is `=`.
        let name = start..skip(source, start + 1, |byte| {
            byte > b'>' || !(ends_name(byte) || byte == b'=')
        });
        let equals = skip(source, name.end, is_space);
        if source.get(equals) != Some(&b'=') {
            self.at = name.end;
            return Some(Attribute { name, value: self.at..self.at, quoted: self.at..self.at });
        }
        let first = skip(source, equals + 1, is_space);
        // Unless the value proves complete, the tag runs to the end of the source.
        self.at = source.len();
        let value = match *source.get(first)? {
            quote @ (b'"' | b'\'') => {
                let close = find(source, first + 1, quote)?;
                self.at = close + 1;
                first + 1..close
            }
            _ => {
                self.at = skip(source, first, |byte| !is_space(byte) && byte != b'>');
                first..self.at
            }
        };
        Some(Attribute { name, value, quoted: first..self.at })
    }
}

/// The offset after the first `>` from `from` on, if that plainly ends the tag. No attribute is parsed.
///
/// If the `>` were inside a quoted value, the last quote before it would be the value's opening
/// one, and would follow `=` or whitespace. Tags that mix both kinds of quote are left to the full
/// parser.
#[inline(always)]
pub(super) fn plain_end(source: &[u8], from: usize) -> Option<usize> {
    let stop =
        find_marked(source, from, |it| equal(it, b'>') | equal(it, b'"') | equal(it, b'\''))?;
    let (quote, other) = match source[stop] {
        b'>' => return Some(stop + 1),
        b'"' => (b'"', b'\''),
        _ => (b'\'', b'"'),
    };
    let close = find_marked(source, stop, |it| equal(it, b'>') | equal(it, other))?;
    let tail = close.checked_sub(BLOCK)?;
    let last = tail + equal(block(source, tail)?, quote).to_bitmask().checked_ilog2()? as usize;
    let before = *source.get(last.checked_sub(1)?)?;
    (source[close] == b'>' && before != b'=' && !is_space(before)).then_some(close + 1)
}

/// Marks every byte that ends a name. It also marks control characters, which do not end one.
#[inline(always)]
fn may_end_name(block: u8x16) -> u8x16 {
    at_most(block, b' ') | equal(block, b'/') | equal(block, b'>')
}

#[inline]
pub(super) fn ends_name(byte: u8) -> bool {
    byte <= b'>' && (is_space(byte) || byte == b'/' || byte == b'>')
}

/// The first offset from `at` whose byte is not `skipped`, or the end of the source.
#[inline]
pub(super) fn skip(source: &[u8], mut at: usize, skipped: impl Fn(u8) -> bool) -> usize {
    while source.get(at).is_some_and(|&byte| skipped(byte)) {
        at += 1;
    }
    at
}

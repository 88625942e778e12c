//! Picks the metadata elements out of a body as it streams, and copies them behind the head.

use super::head::Head;
use super::role::Role;
use super::stream::{Element, Visitor};
use super::tag::{Name, Token, TokenKind};

pub(super) struct LateTags<'a> {
    /// The page up to its `<body>` tag, and the elements copied so far.
    pub(super) source: &'a mut Vec<u8>,
    pub(super) head: &'a mut Head,
    /// The line breaks between `<body>` and the stream's window.
    pub(super) lines: &'a mut usize,
}

impl Visitor for LateTags<'_> {
    fn wants(&self, name: Name) -> bool {
        matches!(name.as_bytes(), b"link" | b"meta" | b"title")
    }

    fn element(&mut self, Element { source, name, start_tag, content, in_template }: Element<'_>) {
        let is_metadata = matches!(Role::of(name, source, start_tag.start), Some(Role::Entry(_)));
        if in_template || !is_metadata || self.head.facts.obstacle.is_some() {
            return;
        }
        // Each copy gets a line of its own, so that an excerpt does not show it with false
        // neighbours.
        self.source.push(b'\n');
        let line = *self.lines + line_breaks(&source[..start_tag.start]);
        self.head.facts.late_lines.push((self.source.len(), line));
        self.copy(TokenKind::Start(name), &source[start_tag]);
        if name.holds_raw_text() {
            self.copy(TokenKind::RawText, &source[content]);
            self.copy(TokenKind::End(name), b"</title>");
        }
    }

    fn passed(&mut self, bytes: &[u8]) {
        *self.lines += line_breaks(bytes);
    }
}

impl LateTags<'_> {
    fn copy(&mut self, kind: TokenKind, bytes: &[u8]) {
        let span = self.source.len()..self.source.len() + bytes.len();
        self.source.extend_from_slice(bytes);
        self.head.feed(self.source, Token { kind, span });
    }
}

fn line_breaks(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

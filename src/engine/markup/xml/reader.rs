//! Runs quick-xml over a document that arrives in chunks.
//!
//! quick-xml needs its whole input at once, so each window gets a new parser, and the [`Outline`]
//! keeps the stack of open elements. The parser sees a copy in which every byte outside ASCII is
//! `_`, so its offsets hold in any charset that is compatible with ASCII.

use quick_xml::events::Event;

use super::link::Link;
use super::outline::{Outline, State};
use super::window::Window;

/// Bytes added to the window at once.
const STEP: usize = 32 << 10;
/// The reading ends at a tag, a comment, a CDATA section or an entry without an id that is longer.
const MAX_WINDOW: usize = 2 << 20;
/// How far into the document the root element is looked for.
const MAX_PROLOG: usize = 512 << 10;
const BOM: &[u8] = b"\xef\xbb\xbf";

pub(crate) trait Visitor {
    /// `is_sound` is false once the document has shown a fault other than leading whitespace.
    fn link(&mut self, link: Link<'_>, is_sound: bool);
    /// Receives the bytes that leave the window. They hold every link shown since the last call.
    fn passed(&mut self, _bytes: &[u8]) {}
}

#[derive(Default)]
pub(crate) struct Reader {
    pub(crate) outline: Outline,
    window: Window,
    /// How much of the window has been parsed.
    parsed: usize,
    /// The window's length when it was last parsed.
    attempted: usize,
}

impl Reader {
    pub(crate) fn new(is_expected: bool) -> Self {
        let mut reader = Self::default();
        reader.outline.is_expected = is_expected;
        reader
    }

    pub(crate) fn memory(&self) -> usize {
        self.window.bytes.capacity() + self.outline.finder.memory()
    }

    pub(crate) fn push(&mut self, bytes: &[u8], visitor: &mut impl Visitor) {
        for piece in bytes.chunks(STEP) {
            self.window.bytes.extend_from_slice(piece);
            let len = self.window.bytes.len();
            // A long token is tried again only once it has grown by a quarter, to keep the cost linear.
            if self.attempted < STEP / 8 || len >= self.attempted / 4 * 5 {
                self.read(false, visitor);
            }
            let lacks_root = self.outline.format.is_none() && self.window.offset > MAX_PROLOG;
            if !self.outline.is_done() && (len > MAX_WINDOW || lacks_root) {
                self.outline.state = State::GaveUp;
            }
            self.release(visitor);
        }
    }

    /// Tells the reader that the document has ended.
    pub(crate) fn finish(&mut self, visitor: &mut impl Visitor) {
        self.read(true, visitor);
        self.outline.finish(&self.window);
        self.release(visitor);
    }

    fn read(&mut self, complete: bool, visitor: &mut impl Visitor) {
        if self.window.offset == 0 && self.parsed == 0 && self.window.bytes.starts_with(BOM) {
            (self.parsed, self.outline.bom_len) = (BOM.len(), BOM.len());
        }
        let (start, unread) = (self.parsed, &self.window.bytes[self.parsed..]);
        // Stopping after a `>` keeps text and references whole.
        let whole = memchr::memrchr(b'>', unread).map_or(0, |at| at + 1);
        let unread = if complete { unread } else { &unread[..whole] };
        let masked = unread.iter().map(|&byte| if byte.is_ascii() { byte } else { b'_' });
        let masked = String::from_utf8(masked.collect()).unwrap_or_default();

        let mut parser = quick_xml::Reader::from_str(&masked);
        let config = parser.config_mut();
        (config.check_end_names, config.allow_unmatched_ends) = (false, true);
        config.allow_dangling_amp = true;
        while !self.outline.is_done() {
            match parser.read_event() {
                Ok(Event::Eof) => break,
                Err(quick_xml::Error::Syntax(_)) if !complete => break,
                Err(error) => self.outline.fail(&self.window, self.parsed, error.to_string()),
                Ok(event) => {
                    let span = self.parsed..start + parser.buffer_position() as usize;
                    self.parsed = span.end;
                    self.outline.take(&self.window, &event, span);
                    self.show_links(visitor);
                }
            }
        }
        self.attempted = self.window.bytes.len();
    }

    fn show_links(&mut self, visitor: &mut impl Visitor) {
        let (is_sound, is_last) = (self.outline.is_sound(), self.outline.is_done());
        for link in self.outline.finder.take(&self.window.bytes, is_last) {
            visitor.link(link, is_sound);
        }
    }

    /// Passes on the front of the window, up to the first URL that the visitor has yet to see.
    fn release(&mut self, visitor: &mut impl Visitor) {
        self.show_links(visitor);
        let done = match self.outline.state {
            State::Reading => self.outline.finder.release(self.parsed),
            State::Judged | State::GaveUp => self.window.bytes.len(),
        };
        visitor.passed(&self.window.bytes[..done]);
        self.window.drop_front(done);
        self.parsed = self.parsed.saturating_sub(done);
        self.attempted = self.attempted.saturating_sub(done);
        if self.window.bytes.len() < STEP {
            self.window.bytes.shrink_to(2 * STEP);
        }
    }
}

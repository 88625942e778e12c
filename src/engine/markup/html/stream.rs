//! Finds the elements in a page of any length, and keeps only the one that is still arriving.

use std::ops::Range;

use super::fast::Fast;
use super::open::OpenElements;
use super::tag::{Name, Token, TokenKind};
use super::tokenizer::{Consumer, Place, Tokenizer};

/// Bytes added to the window at once.
const STEP: usize = 16 << 10;
/// The longest raw text, such as a script, that a visitor is shown.
const MAX_CONTENT: usize = 256 << 10;
/// An unfinished tag or comment that is longer than this ends the reading.
const MAX_WINDOW: usize = 1 << 20;
/// The reading also ends after this many pieces of broken SVG or MathML, since each costs a restart.
const MAX_RESTARTS: usize = 1000;

/// An HTML element, as ranges of the window.
pub(crate) struct Element<'a> {
    pub(crate) source: &'a [u8],
    pub(crate) name: Name,
    pub(crate) start_tag: Range<usize>,
    /// The text of a `<script>`, `<title>` or their like. Empty for other elements, or if too long.
    pub(crate) content: Range<usize>,
    pub(crate) in_template: bool,
}

pub(crate) trait Visitor {
    fn wants(&self, name: Name) -> bool;
    fn element(&mut self, element: Element<'_>);
    /// Receives the bytes that leave the window. They hold every element shown since the last call.
    fn passed(&mut self, bytes: &[u8]);
}

pub(crate) struct ElementStream {
    /// The bytes that have arrived and have not been passed on.
    window: Vec<u8>,
    /// `None` once a limit has been reached. The rest of the page then passes unread.
    tokenizer: Option<Tokenizer>,
    nesting: Nesting,
}

/// The open elements that change the meaning of a tag inside them.
#[derive(Default)]
struct Nesting {
    templates: usize,
    /// The elements of the SVG or MathML that is open.
    foreign: OpenElements,
    /// The raw-text element that is open, and its start tag until the visitor has been shown it.
    raw: Option<(Name, Option<Range<usize>>)>,
    restarts: usize,
}

impl ElementStream {
    /// Without `uses_fast`, lol_html reads everything.
    pub(crate) fn new(uses_fast: bool) -> Self {
        let tokenizer = Some(Tokenizer::starting_at(0, uses_fast, 0));
        Self { window: Vec::new(), tokenizer, nesting: Nesting::default() }
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.tokenizer.is_none()
    }

    pub(crate) fn memory(&self) -> usize {
        let window = self.window.capacity();
        window + self.tokenizer.as_ref().map_or(0, |it| it.memory(window))
    }

    pub(crate) fn push(&mut self, bytes: &[u8], visitor: &mut impl Visitor) {
        for piece in bytes.chunks(STEP) {
            self.window.extend_from_slice(piece);
            self.read(false, visitor);
            self.release(visitor);
        }
    }

    /// Tells the stream that the page has ended.
    pub(crate) fn finish(&mut self, visitor: &mut impl Visitor) {
        self.read(true, visitor);
        if let Some((name, Some(start_tag))) = self.nesting.raw.take() {
            let mut page = Page { nesting: &mut self.nesting, visitor };
            page.show(&self.window, name, start_tag, self.window.len());
        }
        visitor.passed(&std::mem::take(&mut self.window));
    }

    fn read(&mut self, complete: bool, visitor: &mut impl Visitor) {
        let Some(tokenizer) = &mut self.tokenizer else { return };
        let mut page = Page { nesting: &mut self.nesting, visitor };
        if tokenizer.read(&self.window, complete, &mut page) != Ok(false) {
            self.stop();
        }
    }

    fn stop(&mut self) {
        (self.tokenizer, self.nesting.raw) = (None, None);
    }

    /// Passes on the front of the window, up to the first element that is still unfinished.
    fn release(&mut self, visitor: &mut impl Visitor) {
        let mut done = self.tokenizer.as_ref().map_or(self.window.len(), Tokenizer::position);
        if let Some((_, Some(start_tag))) = &mut self.nesting.raw {
            done = start_tag.start;
            *start_tag = 0..start_tag.len();
        }
        if self.window.len() - done > MAX_WINDOW {
            self.stop();
            done = self.window.len();
        }
        self.tokenizer.iter_mut().for_each(|it| it.forget(done));
        visitor.passed(&self.window[..done]);
        self.window.drain(..done);
        if self.window.len() < STEP {
            self.window.shrink_to(2 * STEP);
        }
    }
}

/// Turns tokens into calls of the visitor.
struct Page<'a, V> {
    nesting: &'a mut Nesting,
    visitor: &'a mut V,
}

impl<V: Visitor> Consumer for Page<'_, V> {
    const MAX_WAIT: usize = MAX_CONTENT;

    #[inline(always)]
    fn skip(&mut self, fast: &mut Fast, source: &[u8]) {
        if self.nesting.templates == 0 {
            fast.skip_to_start_tag(source, |name| !self.visitor.wants(name) && !nests(name));
        }
    }

    #[inline(always)]
    fn take(&mut self, source: &[u8], Token { kind, span }: Token) -> Place {
        let mut has_left_foreign = false;
        match (kind, &mut self.nesting.raw) {
            (_, &mut Some((name, ref mut unshown))) => {
                let is_closed = kind == TokenKind::End(name);
                let end = if is_closed { span.start } else { span.end };
                if let Some(tag) = unshown.take_if(|it| is_closed || end - it.end > MAX_CONTENT) {
                    self.show(source, name, tag, end);
                }
                self.nesting.raw.take_if(|_| is_closed);
            }
            (TokenKind::Start(name), _) => self.start_tag(source, name, span),
            (TokenKind::End(name), _) => has_left_foreign = self.nesting.end_tag(name),
            _ => {}
        }
        self.nesting.place(has_left_foreign)
    }
}

impl<V: Visitor> Page<'_, V> {
    #[inline(always)]
    fn start_tag(&mut self, source: &[u8], name: Name, span: Range<usize>) {
        let Nesting { foreign, raw, templates, .. } = self.nesting;
        let may_be_foreign =
            foreign.in_foreign_content() || matches!(name.as_bytes(), b"svg" | b"math");
        if may_be_foreign && !foreign.start(name, source, span.start) {
            return;
        }
        if name.holds_raw_text() {
            *raw = Some((name, Some(span)));
        } else if name.as_bytes() == b"template" {
            *templates += 1;
        } else {
            self.show(source, name, span.clone(), span.end);
        }
    }

    #[inline(always)]
    fn show(&mut self, source: &[u8], name: Name, start_tag: Range<usize>, content_end: usize) {
        if self.visitor.wants(name) {
            let fits = content_end - start_tag.end <= MAX_CONTENT;
            let content = start_tag.end..if fits { content_end } else { start_tag.end };
            let in_template = self.nesting.templates > 0;
            self.visitor.element(Element { source, name, start_tag, content, in_template });
        }
    }
}

/// Whether an element changes the meaning of the tags inside it.
#[inline(always)]
fn nests(name: Name) -> bool {
    name.holds_raw_text() || matches!(name.as_bytes(), b"svg" | b"math" | b"template")
}

impl Nesting {
    /// Returns true for an end tag in SVG or MathML that matches none of their elements. It
    /// probably closes an element around them, and so closes them too.
    fn end_tag(&mut self, name: Name) -> bool {
        if self.templates > 0 && name.as_bytes() == b"template" {
            self.templates -= 1;
        }
        if !self.foreign.in_foreign_content() {
            return false;
        }
        let is_unmatched = !self.foreign.holds(name);
        self.foreign.end(name);
        is_unmatched
    }

    #[inline(always)]
    fn place(&mut self, has_left_foreign: bool) -> Place {
        if self.raw.is_some() || (self.foreign.in_foreign_content() && !has_left_foreign) {
            Place::Nested
        } else if has_left_foreign || self.foreign.take_divergence() {
            self.foreign = OpenElements::default();
            self.restarts += 1;
            if self.restarts > MAX_RESTARTS { Place::End } else { Place::Recovered }
        } else {
            Place::Html
        }
    }
}

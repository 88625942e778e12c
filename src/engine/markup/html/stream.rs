//! Finds elements in a page of any length, and keeps only the one that is still arriving.
//!
//! lol_html tokenizes whatever the fast tokenizer finds unusual, and hands back soon after.

use std::ops::Range;

use super::fast::{Fast, Pause, Step};
use super::open::OpenElements;
use super::scan::Scanner;
use super::tag::{Name, Token, TokenKind};

/// Bytes added to the window at once.
const STEP: usize = 16 << 10;
/// The longest raw text, such as a script, that a visitor is shown.
const MAX_CONTENT: usize = 256 << 10;
/// Past this, an unfinished tag or comment ends the reading.
const MAX_WINDOW: usize = 1 << 20;
/// What lol_html reads before it hands back. It reads about this far ahead, so less would waste work.
const STINT: usize = 4096;
/// How often broken SVG or MathML may cut a stint short.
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
    /// Takes the front of the window, which holds every element shown since the last call.
    fn passed(&mut self, bytes: &[u8]);
}

enum Tokenizer {
    Fast(Fast),
    Full(Box<Full>),
    /// A limit was reached. The rest passes unread.
    Stopped,
}

struct Full {
    scanner: Scanner,
    /// The elements of the SVG or MathML that is open.
    foreign: OpenElements,
    /// The raw-text element that is open, and its start tag until the visitor has been shown it.
    raw: Option<(Name, Option<Range<usize>>)>,
    read: usize,
}

pub(crate) struct ElementStream {
    window: Vec<u8>,
    tokenizer: Tokenizer,
    templates: usize,
    restarts: usize,
    fast_path: bool,
}

impl ElementStream {
    /// Without `fast_path`, lol_html reads everything.
    pub(crate) fn new(fast_path: bool) -> Self {
        let tokenizer = if fast_path { Tokenizer::Fast(Fast::default()) } else { Full::at(0) };
        Self { window: Vec::new(), tokenizer, templates: 0, restarts: 0, fast_path }
    }

    pub(crate) fn has_stopped(&self) -> bool {
        matches!(self.tokenizer, Tokenizer::Stopped)
    }

    /// Bytes kept. lol_html has its own copy of an unfinished token.
    pub(crate) fn memory(&self) -> usize {
        self.window.capacity() * if matches!(self.tokenizer, Tokenizer::Full(_)) { 2 } else { 1 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8], visitor: &mut impl Visitor) {
        for piece in bytes.chunks(STEP) {
            self.window.extend_from_slice(piece);
            self.read(false, visitor);
            self.release(visitor);
        }
    }

    /// The page has ended.
    pub(crate) fn finish(&mut self, visitor: &mut impl Visitor) {
        self.read(true, visitor);
        visitor.passed(&std::mem::take(&mut self.window));
    }

    /// Lets the rest pass unread.
    fn stop(&mut self, visitor: &mut impl Visitor) {
        self.tokenizer = Tokenizer::Stopped;
        visitor.passed(&std::mem::take(&mut self.window));
    }

    fn release(&mut self, visitor: &mut impl Visitor) {
        let done = match &mut self.tokenizer {
            Tokenizer::Fast(fast) => {
                let done = fast.position();
                fast.forget(done);
                done
            }
            Tokenizer::Full(full) => full.forget_what_is_read(),
            Tokenizer::Stopped => self.window.len(),
        };
        visitor.passed(&self.window[..done]);
        self.window.drain(..done);
        if self.window.len() > MAX_WINDOW {
            self.stop(visitor);
        } else if self.window.len() < STEP {
            self.window.shrink_to(2 * STEP);
        }
    }

    /// Reads as far as the window goes, handing over from tokenizer to tokenizer.
    fn read(&mut self, complete: bool, visitor: &mut impl Visitor) {
        let mut page = Page { source: &self.window, templates: &mut self.templates, visitor };
        loop {
            self.tokenizer = match &mut self.tokenizer {
                Tokenizer::Stopped => return,
                Tokenizer::Fast(fast) => {
                    let pause = page.read_fast(fast);
                    let left = page.source.len() - fast.position();
                    // lol_html can stream a long script, which the fast tokenizer takes only whole.
                    let may_wait = if complete { left == 0 } else { left <= MAX_CONTENT };
                    if pause == Pause::NeedsInput && may_wait {
                        return;
                    }
                    Full::at(fast.position())
                }
                Tokenizer::Full(full) => match full.read(&mut page, complete) {
                    Stint::NeedsInput => return,
                    Stint::Failed => Tokenizer::Stopped,
                    Stint::Ended { is_early } => {
                        self.restarts += usize::from(is_early);
                        match full.scanner.position() {
                            _ if self.restarts > MAX_RESTARTS => Tokenizer::Stopped,
                            at if self.fast_path => Tokenizer::Fast(Fast::starting_at(at)),
                            at => Full::at(at),
                        }
                    }
                },
            };
        }
    }
}

/// Turns either tokenizer's tags into calls of the visitor.
struct Page<'a, V> {
    source: &'a [u8],
    templates: &'a mut usize,
    visitor: &'a mut V,
}

impl<V: Visitor> Page<'_, V> {
    fn read_fast(&mut self, fast: &mut Fast) -> Pause {
        loop {
            fast.skip_text(self.source, *self.templates == 0);
            match fast.step(self.source) {
                Ok(Step::One(Token { kind: TokenKind::Start(name), span })) => {
                    self.start(name, span.clone(), span.end);
                }
                Ok(Step::One(Token { kind: TokenKind::End(name), .. })) => self.end(name),
                Ok(Step::One(_)) => {}
                Ok(Step::Raw { name, start_tag, end_tag }) => {
                    self.start(name, start_tag, end_tag.start);
                }
                Err(Pause::Unusual) => {
                    if let Err(pause) = fast.skip_svg(self.source) {
                        return pause;
                    }
                }
                Err(pause) => return pause,
            }
        }
    }

    #[inline(always)]
    fn start(&mut self, name: Name, start_tag: Range<usize>, content_end: usize) {
        if name.as_bytes() == b"template" {
            *self.templates += 1;
        } else if self.visitor.wants(name) {
            let fits = content_end - start_tag.end <= MAX_CONTENT;
            let content = start_tag.end..if fits { content_end } else { start_tag.end };
            let (source, in_template) = (self.source, *self.templates > 0);
            self.visitor.element(Element { source, name, start_tag, content, in_template });
        }
    }

    #[inline]
    fn end(&mut self, name: Name) {
        if *self.templates > 0 && name.as_bytes() == b"template" {
            *self.templates -= 1;
        }
    }
}

/// How lol_html's turn at reading came out.
enum Stint {
    NeedsInput,
    Failed,
    /// Between tokens and outside foreign content, so any tokenizer can go on from here.
    Ended {
        is_early: bool,
    },
}

impl Full {
    fn at(start: usize) -> Tokenizer {
        let (scanner, foreign) = (Scanner::starting_at(start, 0), OpenElements::default());
        Tokenizer::Full(Box::new(Self { scanner, foreign, raw: None, read: 0 }))
    }

    fn forget_what_is_read(&mut self) -> usize {
        let mut done = self.scanner.position();
        if let Some((_, Some(start_tag))) = &mut self.raw {
            done = start_tag.start;
            *start_tag = 0..start_tag.len();
        }
        self.scanner.forget(done);
        done
    }

    fn read(&mut self, page: &mut Page<'_, impl Visitor>, complete: bool) -> Stint {
        loop {
            let Token { kind, span } = match self.scanner.next(page.source, complete) {
                Ok(Some(token)) => token,
                Ok(None) => {
                    if let Some((name, Some(start_tag))) = self.raw.take_if(|_| complete) {
                        page.start(name, start_tag, page.source.len());
                    }
                    return Stint::NeedsInput;
                }
                Err(_) => return Stint::Failed,
            };
            self.read += span.len();
            let mut is_lost = false;
            match (kind, &mut self.raw) {
                (_, Some((name, unseen))) => {
                    let is_closed = kind == TokenKind::End(*name);
                    let end = if is_closed { span.start } else { span.end };
                    if let Some(tag) = unseen.take_if(|it| is_closed || end - it.end > MAX_CONTENT)
                    {
                        page.start(*name, tag, end);
                    }
                    self.raw.take_if(|_| is_closed);
                }
                (TokenKind::Start(name), _) => self.start_tag(page, name, span),
                (TokenKind::End(name), _) if !self.foreign.in_foreign_content() => page.end(name),
                (TokenKind::End(name), _) => {
                    // It probably closes an element around the SVG, and so the SVG too.
                    is_lost = !self.foreign.holds(name);
                    self.foreign.end(name);
                    page.end(name);
                }
                _ => {}
            }
            if self.raw.is_none() && (is_lost || !self.foreign.in_foreign_content()) {
                let is_early = is_lost || self.foreign.take_divergence();
                // A text token may stop in mid-run, where a `<` could be read differently.
                if is_early || (self.read >= STINT && kind != TokenKind::Text) {
                    return Stint::Ended { is_early };
                }
            }
        }
    }

    fn start_tag(&mut self, page: &mut Page<'_, impl Visitor>, name: Name, span: Range<usize>) {
        let is_foreign =
            self.foreign.in_foreign_content() || matches!(name.as_bytes(), b"svg" | b"math");
        if is_foreign && !self.foreign.start(name, page.source, span.start) {
            return;
        }
        if name.holds_raw_text() {
            self.raw = Some((name, Some(span)));
        } else {
            page.start(name, span.clone(), span.end);
        }
    }
}

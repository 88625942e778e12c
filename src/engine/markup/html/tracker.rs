//! Takes a page in chunks of any size, and picks the tokenizer for each part of it.

use encoding_rs::{Encoding, WINDOWS_1252};

use super::document::Document;
use super::facts::{Culprit, Facts, Kind, Obstacle};
use super::fast::{Fast, Pause, Step};
use super::head::Head;
use super::late::LateTags;
use super::prefilter::Prefilter;
use super::scan::Scanner;
use super::skim::skim;
use super::sniff::{JSON_PREFIX, evident_charset, looks_like_json};
use super::stream::ElementStream;
use super::tag::{Token, TokenKind};

/// How much of a page is searched for a canonical that its head lacks.
const SEARCH_LIMIT: usize = 2 << 20;
/// How much of a body is kept while the prefilter finds nothing in it. A body that ends within this
/// is never tokenized; a longer one is tokenized as it streams, and none of it is kept.
const PREFILTERED: usize = 96 << 10;
/// How much of a page an audit reads.
const AUDIT_LIMIT: usize = 64 << 20;
/// Bytes taken from a chunk at once, so that little is copied past the head.
const STEP: usize = 16 << 10;
/// Bytes of the last chunk that are copied to finish a tag which began before it.
const SEAM: usize = 1 << 10;
/// How often lol_html is restarted after broken SVG or MathML. Each restart rereads a little.
const MAX_RESTARTS: u8 = 100;

/// How much of a page to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Up to the author's `<body>`, within `limit` bytes; beyond it only if the head has no canonical.
    Head {
        limit: usize,
    },
    Everything,
    /// Only until the head has ended.
    Culprit,
}

enum Reader {
    /// Waits for enough bytes to tell a byte order mark.
    Sniffing,
    Fast(Fast),
    Full(Box<Scanner>),
    Prefilter(Prefilter),
    /// Holds the number of lines that the stream has passed.
    Late(Box<ElementStream>, usize),
    Done,
}

pub(crate) struct Tracker {
    source: Vec<u8>,
    /// How many bytes of the page have been read. `source` has fewer once the body streams.
    taken: usize,
    /// The page's length, if that is known in advance.
    length: Option<usize>,
    reader: Reader,
    head: Head,
    scope: Scope,
    /// The charset by the byte order mark, or else by the response's header.
    declared: Option<&'static Encoding>,
    /// The length of the byte order mark.
    start: usize,
    past_body_tag: bool,
    restarts: u8,
    fast_path: bool,
}

impl Tracker {
    pub(crate) fn new(scope: Scope, declared: Option<&'static Encoding>) -> Self {
        Self {
            source: Vec::new(),
            taken: 0,
            length: None,
            reader: Reader::Sniffing,
            head: Head::default(),
            scope,
            declared,
            start: 0,
            past_body_tag: false,
            restarts: 0,
            fast_path: true,
        }
    }

    /// Leaves every byte to lol_html, as a reference for the fast path and the prefilter.
    #[cfg(test)]
    pub(crate) fn without_fast_path(self) -> Self {
        Self { fast_path: false, ..self }
    }

    /// Spares the page's last chunk from being copied, if it holds no late tag.
    pub(crate) fn expect_length(&mut self, length: usize) {
        self.length = Some(length);
    }

    pub(crate) fn collect_anchors(&mut self) {
        self.head.wants_anchors = true;
    }

    /// Whether further bytes can change nothing.
    pub(crate) fn is_done(&self) -> bool {
        matches!(self.reader, Reader::Done)
    }

    /// Whether everything that an edit depends on has been read.
    pub(crate) fn is_settled(&self) -> bool {
        self.past_body_tag || self.is_done()
    }

    /// About how many bytes are kept.
    pub(crate) fn memory(&self) -> usize {
        self.source.len()
            + match &self.reader {
                Reader::Late(stream, _) => stream.memory(),
                // lol_html has its own copy of an unfinished token.
                Reader::Full(_) => self.source.len(),
                _ => 0,
            }
    }

    pub(crate) fn document(&self) -> Document<'_> {
        Document::new(&self.source, self.start, &self.head.facts, self.declared)
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        let (mut bytes, start) = (chunk, self.taken);
        let mut is_last = self.length == Some(start + chunk.len());
        while !bytes.is_empty() && !self.is_done() {
            let (limit, known) = (self.limit(), self.taken);
            if let Reader::Prefilter(prefilter) = &self.reader
                && let Some(at) = prefilter.position().checked_sub(start)
                && start + chunk.len() <= limit
                && std::mem::take(&mut is_last)
                && !Prefilter::starting_at(at).hits(chunk, true)
            {
                return self.stop();
            }
            if known >= limit {
                self.head.judge_text(&self.source);
                self.head.facts.obstacle = Some(Obstacle::TooLong(limit));
                return self.stop();
            }
            let step =
                if is_last && matches!(self.reader, Reader::Prefilter(_)) { SEAM } else { STEP };
            let (piece, rest) = bytes.split_at(bytes.len().min(step).min(limit - known));
            (bytes, self.taken) = (rest, known + piece.len());
            if matches!(self.reader, Reader::Late(..)) {
                self.read_late(piece, false);
                continue;
            }
            if self.source.capacity() < known + piece.len() {
                let wanted = (known + piece.len()).max(known * 4).max(2 * STEP);
                self.source.reserve_exact(wanted.min(limit) - known);
            }
            self.source.extend_from_slice(piece);
            self.read(false);
            let may_be_json = known < JSON_PREFIX + self.start && self.scope != Scope::Everything;
            if may_be_json && looks_like_json(self.source.get(self.start..).unwrap_or_default()) {
                // It is JSON, so drop any tags found in it so far.
                self.head = Head::default();
                self.stop();
            }
        }
    }

    /// Tells the tracker that the page has ended.
    pub(crate) fn finish(&mut self) {
        if !self.is_done() {
            self.read(true);
            self.head.judge_text(&self.source);
            self.stop();
        }
    }

    fn limit(&self) -> usize {
        match self.scope {
            Scope::Head { limit } if self.past_body_tag => limit.max(SEARCH_LIMIT),
            Scope::Head { limit } => limit,
            Scope::Everything | Scope::Culprit => AUDIT_LIMIT,
        }
    }

    fn stop(&mut self) {
        self.reader = Reader::Done;
        let facts = &mut self.head.facts;
        if let Some(body) = facts.body.as_ref().filter(|_| self.past_body_tag) {
            // The prefilter ignores titles. Drop them here too, so that both paths agree.
            let late = facts.entries.partition_point(|it| it.span.start < body.end);
            if facts.entries[late..].iter().all(|it| it.kind == Kind::Title) {
                facts.entries.truncate(late);
                facts.late_lines.clear();
            }
        }
    }

    fn scan_from(&self, at: usize) -> Reader {
        // A limit raised above the usual allows larger tokens too.
        let spare = self.limit().saturating_sub(SEARCH_LIMIT);
        Reader::Full(Box::new(Scanner::starting_at(at, spare)))
    }

    /// Reads as far as the source goes, handing over from reader to reader.
    fn read(&mut self, complete: bool) {
        loop {
            let (source, head) = (&self.source[..], &mut self.head);
            let stops_at_body = !self.past_body_tag && self.scope != Scope::Everything;
            let must_pause =
                |facts: &Facts| facts.obstacle.is_some() || (stops_at_body && facts.body.is_some());
            let resume_at = match &mut self.reader {
                Reader::Done => return,
                Reader::Late(..) => return self.read_late(&[], complete),
                Reader::Sniffing if source.len() < 3 && !complete => return,
                Reader::Sniffing => {
                    self.begin();
                    continue;
                }
                Reader::Fast(fast) => loop {
                    if head.is_ordinary() && fast.is_between_tokens() {
                        let last_element = &mut head.facts.insertion_point;
                        *fast = Fast::starting_at(skim(source, fast.position(), last_element));
                    }
                    match fast.step(source) {
                        Ok(step) => feed_step(head, source, step),
                        Err(Pause::NeedsInput) if !complete => return,
                        Err(_) => break fast.position(),
                    }
                    if !head.is_open() || head.facts.obstacle.is_some() {
                        break fast.position();
                    }
                },
                Reader::Full(scanner) => loop {
                    let token = match scanner.next(source, complete) {
                        Ok(Some(token)) => token,
                        Ok(None) => return,
                        Err(obstacle) => {
                            head.facts.obstacle = Some(obstacle);
                            break source.len();
                        }
                    };
                    let end = token.span.end;
                    head.feed(source, token);
                    if must_pause(&head.facts) {
                        break end;
                    }
                    if !head.in_raw_text()
                        && self.restarts < MAX_RESTARTS
                        && head.open.take_divergence()
                    {
                        self.restarts += 1;
                        break end;
                    }
                },
                Reader::Prefilter(prefilter) => {
                    let body = head.facts.body.as_ref().map_or(0, |tag| tag.end);
                    if source.len() - body <= PREFILTERED && !prefilter.hits(source, complete) {
                        return;
                    }
                    body
                }
            };
            self.hand_over(resume_at);
        }
    }

    fn begin(&mut self) {
        if let Some((charset, mark)) = evident_charset(&self.source) {
            (self.declared, self.start) = (Some(charset), mark);
        }
        self.head.facts.insertion_point = self.start;
        self.reader = match self.declared {
            Some(charset) if !charset.is_ascii_compatible() => {
                self.head.facts.obstacle = Some(Obstacle::Charset(charset));
                Reader::Done
            }
            _ if self.fast_path => Reader::Fast(Fast::starting_at(self.start)),
            _ => self.scan_from(self.start),
        };
    }

    fn hand_over(&mut self, at: usize) {
        let facts = &self.head.facts;
        let at_body_tag =
            facts.body.is_some() && !self.past_body_tag && self.scope != Scope::Everything;
        self.past_body_tag |= at_body_tag;
        let has_enough = (at_body_tag && facts.head_has(Kind::Canonical))
            || (self.scope == Scope::Culprit && !self.head.is_open());
        self.reader = if has_enough || facts.obstacle.is_some() {
            // Drop what was read ahead, so that excerpts do not depend on chunk sizes.
            self.source.truncate(at);
            Reader::Done
        } else if at_body_tag && self.fast_path {
            Reader::Prefilter(Prefilter::starting_at(at))
        } else if self.past_body_tag {
            self.reader = Reader::Late(Box::new(ElementStream::new(self.fast_path)), 0);
            let body = self.source.split_off(at);
            self.source.shrink_to_fit();
            return self.read_late(&body, false);
        } else {
            self.scan_from(at)
        };
    }

    fn read_late(&mut self, bytes: &[u8], complete: bool) {
        let Reader::Late(stream, lines) = &mut self.reader else { return };
        let mut tags = LateTags { source: &mut self.source, head: &mut self.head, lines };
        stream.push(bytes, &mut tags);
        if complete {
            stream.finish(&mut tags);
        }
        if stream.has_stopped() {
            self.head.facts.obstacle.get_or_insert(Obstacle::TooComplex);
        }
        if self.head.facts.obstacle.is_some() {
            self.stop();
        }
    }
}

impl Document<'_> {
    /// What would end the head before offset `before`, for a parser that runs no scripts.
    pub(crate) fn culprit_without_scripting(&self, before: usize) -> Option<Culprit> {
        self.noscripts.iter().filter(|content| content.end < before).find_map(|content| {
            // Without scripting, the content of `<noscript>` is parsed as markup in the head.
            let mut tracker = Tracker::new(Scope::Culprit, Some(WINDOWS_1252));
            tracker.push(&self.source[content.clone()]);
            tracker.finish();
            let Culprit { kind, span } = tracker.document().culprit.clone()?;
            Some(Culprit { kind, span: content.start + span.start..content.start + span.end })
        })
    }
}

#[inline]
fn feed_step(head: &mut Head, source: &[u8], step: Step) {
    match step {
        Step::One(token) => head.feed(source, token),
        Step::Raw { name, start_tag, end_tag } => {
            let content = start_tag.end..end_tag.start;
            head.feed(source, Token { kind: TokenKind::Start(name), span: start_tag });
            head.feed(source, Token { kind: TokenKind::RawText, span: content });
            head.feed(source, Token { kind: TokenKind::End(name), span: end_tag });
        }
    }
}

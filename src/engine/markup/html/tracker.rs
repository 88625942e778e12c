//! Takes a page in chunks of any size, and reads as much of it as its [`Scope`] asks for.

use encoding_rs::{Encoding, WINDOWS_1252};

use super::document::Document;
use super::facts::{Culprit, Kind, Obstacle};
use super::head::Head;
use super::late::LateTags;
use super::prefilter::Prefilter;
use super::sniff::{JSON_PREFIX, evident_charset, looks_like_json};
use super::stream::ElementStream;
use super::tokenizer::Tokenizer;

/// How much of a page is searched for a canonical that its head lacks.
const SEARCH_LIMIT: usize = 2 << 20;
/// How much of a body is kept while the prefilter finds nothing in it. A body that ends within this
/// is never tokenized; a longer one is tokenized as it streams, and none of it is kept.
const PREFILTERED: usize = 96 << 10;
/// How much of a page an audit reads.
const AUDIT_LIMIT: usize = 64 << 20;
/// Bytes taken from a chunk at once, so that little is copied past the head.
const STEP: usize = 16 << 10;

/// How much of a page to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Up to the author's `<body>` tag, which must come within `limit` bytes. The body is searched
    /// too, but only if the head has no canonical.
    Head {
        limit: usize,
    },
    Everything,
}

enum Stage {
    /// Waits for enough bytes to recognize a byte order mark.
    Sniffing,
    Tokenizing(Tokenizer),
    /// Looks through the body for anything that could be a metadata tag.
    Prefiltering(Prefilter),
    /// Picks metadata tags out of the body, and counts the line breaks that have gone by.
    Streaming(Box<ElementStream>, usize),
    Done,
}

pub(crate) struct Tracker {
    source: Vec<u8>,
    /// How many bytes of the page have been read. `source` has fewer once the body streams.
    taken: usize,
    stage: Stage,
    head: Head,
    scope: Scope,
    /// The charset that the byte order mark names, or else the response's header.
    declared: Option<&'static Encoding>,
    /// The length of the byte order mark.
    start: usize,
    fast_path: bool,
}

impl Tracker {
    pub(crate) fn new(scope: Scope, declared: Option<&'static Encoding>) -> Self {
        Self {
            source: Vec::new(),
            taken: 0,
            stage: Stage::Sniffing,
            head: Head::new(scope != Scope::Everything),
            scope,
            declared,
            start: 0,
            fast_path: true,
        }
    }

    /// Leaves every byte to lol_html, as a reference for the fast tokenizer and the prefilter.
    #[cfg(test)]
    pub(crate) fn without_fast_path(self) -> Self {
        Self { fast_path: false, ..self }
    }

    pub(crate) fn collect_anchors(&mut self) {
        self.head.wants_anchors = true;
    }

    /// Whether further bytes can change nothing.
    pub(crate) fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    /// Whether everything that an edit depends on has been read.
    pub(crate) fn is_settled(&self) -> bool {
        self.head.has_stopped_at_body() || self.is_done()
    }

    /// About how many bytes are kept.
    pub(crate) fn memory(&self) -> usize {
        self.source.len()
            + match &self.stage {
                Stage::Tokenizing(tokenizer) => tokenizer.memory(self.source.len()),
                Stage::Streaming(stream, _) => stream.memory(),
                _ => 0,
            }
    }

    pub(crate) fn document(&self) -> Document<'_> {
        Document::new(&self.source, self.start, &self.head.facts, self.declared)
    }

    pub(crate) fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.is_done() {
            let (limit, known) = (self.limit(), self.taken);
            if known >= limit {
                self.head.judge_text(&self.source);
                self.head.facts.obstacle = Some(Obstacle::TooLong(limit));
                return self.stop();
            }
            let (piece, rest) = bytes.split_at(bytes.len().min(STEP).min(limit - known));
            (bytes, self.taken) = (rest, known + piece.len());
            if matches!(self.stage, Stage::Streaming(..)) {
                self.stream(piece, false);
                continue;
            }
            if self.source.capacity() < self.taken {
                let wanted = self.taken.max(known * 4).max(2 * STEP);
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
            Scope::Head { limit } if self.head.has_stopped_at_body() => limit.max(SEARCH_LIMIT),
            Scope::Head { limit } => limit,
            Scope::Everything => AUDIT_LIMIT,
        }
    }

    fn stop(&mut self) {
        self.stage = Stage::Done;
        let facts = &mut self.head.facts;
        if let Some(body) = facts.body.as_ref().filter(|_| self.scope != Scope::Everything) {
            // The prefilter ignores titles. Drop them here too, so that both paths agree.
            let late = facts.entries.partition_point(|it| it.span.start < body.end);
            if facts.entries[late..].iter().all(|it| it.kind == Kind::Title) {
                facts.entries.truncate(late);
                facts.late_lines.clear();
            }
        }
    }

    /// Reads as far as the source goes, moving from stage to stage.
    fn read(&mut self, complete: bool) {
        loop {
            let (source, head) = (&self.source[..], &mut self.head);
            match &mut self.stage {
                Stage::Sniffing if source.len() < 3 && !complete => return,
                Stage::Sniffing => self.begin(),
                Stage::Tokenizing(tokenizer) => match tokenizer.read(source, complete, head) {
                    Ok(false) => return,
                    Ok(true) => {
                        let end = tokenizer.position();
                        self.leave_head(end);
                    }
                    Err(obstacle) => {
                        head.facts.obstacle = Some(obstacle);
                        self.stage = Stage::Done;
                    }
                },
                Stage::Prefiltering(prefilter) => {
                    let body = head.facts.body.as_ref().map_or(0, |tag| tag.end);
                    let is_short = self.fast_path && source.len() - body <= PREFILTERED;
                    if is_short && !prefilter.hits(source, complete) {
                        return;
                    }
                    self.stage = Stage::Streaming(Box::new(ElementStream::new(self.fast_path)), 0);
                    let body = self.source.split_off(body);
                    self.source.shrink_to_fit();
                    self.stream(&body, false);
                }
                Stage::Streaming(..) => return self.stream(&[], complete),
                Stage::Done => return,
            }
        }
    }

    fn begin(&mut self) {
        if let Some((charset, mark)) = evident_charset(&self.source) {
            (self.declared, self.start) = (Some(charset), mark);
        }
        self.head.facts.insertion_point = self.start;
        if let Some(charset) = self.declared.filter(|it| !it.is_ascii_compatible()) {
            self.head.facts.obstacle = Some(Obstacle::Charset(charset));
            return self.stop();
        }
        // A limit that was raised above the usual one allows larger tokens too.
        let spare = self.limit().saturating_sub(SEARCH_LIMIT);
        self.stage = Stage::Tokenizing(Tokenizer::starting_at(self.start, self.fast_path, spare));
    }

    /// The tokenizer has stopped at `end`, after the `<body>` tag or an obstacle.
    fn leave_head(&mut self, end: usize) {
        if self.head.facts.obstacle.is_some() || self.head.facts.head_has(Kind::Canonical) {
            // Drop what was read ahead, so that excerpts do not depend on chunk sizes.
            self.source.truncate(end);
            self.stage = Stage::Done;
        } else {
            self.stage = Stage::Prefiltering(Prefilter::starting_at(end));
        }
    }

    fn stream(&mut self, bytes: &[u8], complete: bool) {
        let Stage::Streaming(stream, lines) = &mut self.stage else { return };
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
            let mut tracker = Tracker::new(Scope::Everything, Some(WINDOWS_1252));
            tracker.push(&self.source[content.clone()]);
            tracker.finish();
            let Culprit { kind, span } = tracker.document().culprit.clone()?;
            Some(Culprit { kind, span: content.start + span.start..content.start + span.end })
        })
    }
}

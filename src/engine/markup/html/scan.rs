//! Gets tokens from lol_html, which reads everything that the fast tokenizer does not.
//!
//! lol_html only observes. It is told that the page is windows-1252, in which every byte is a
//! character, so its source ranges are exact in any charset. It reports no unmatched end tags, but
//! they are what lies between its ranges.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use lol_html::html_content::{SourceLocation, TextType};
use lol_html::send::{HtmlRewriter, Settings};
use lol_html::{AsciiCompatibleEncoding, MemorySettings, doc_comments, doc_text, doctype, element};
use memchr::memchr;

use super::facts::Obstacle;
use super::tag::{Tag, Token, TokenKind};

/// Bytes given to lol_html at once. This bounds the token queue, and the work wasted after a stop.
const STEP: usize = 4096;
/// lol_html's own memory cap, on top of the source: its open elements and one unfinished token.
const MEMORY: usize = 512 << 10;
/// lol_html's cap does not count a tag's attributes, which take some fifty bytes each.
const MAX_ATTRIBUTES: usize = 4096;

#[derive(Clone, Copy)]
enum Reported {
    StartTag,
    Other(TokenKind),
}

type Queue = VecDeque<(Reported, Range<usize>)>;
type Rewriter = HtmlRewriter<'static, fn(&[u8])>;

pub(super) struct Scanner {
    /// `None` once the input has ended.
    rewriter: Option<Rewriter>,
    reported: Arc<Mutex<Queue>>,
    queue: Queue,
    /// How much of the source lol_html has had.
    fed: usize,
    /// The end of the last token returned.
    at: usize,
    /// How many bytes have been dropped from the front of the source, which the queue still counts.
    forgotten: usize,
}

impl Scanner {
    /// Starts between tokens, in HTML content. `spare` raises the memory cap.
    pub(super) fn starting_at(start: usize, spare: usize) -> Self {
        let reported = Arc::new(Mutex::new(Queue::new()));
        let reporter = || {
            let queue = Arc::clone(&reported);
            move |what: Reported, location: SourceLocation| {
                let bytes = location.bytes();
                if !bytes.is_empty() {
                    let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
                    queue.push_back((what, start + bytes.start..start + bytes.end));
                }
                Ok(())
            }
        };
        let (tag, text, comment, doctype) = (reporter(), reporter(), reporter(), reporter());
        let encoding = AsciiCompatibleEncoding::new(encoding_rs::WINDOWS_1252);
        let settings = Settings::new_send()
            .with_strict(false)
            .with_encoding(encoding.unwrap_or_else(AsciiCompatibleEncoding::utf_8))
            .with_memory_settings(
                MemorySettings::new().with_max_allowed_memory_usage(MEMORY.saturating_add(spare)),
            )
            .append_element_content_handler(element!("*", move |it| {
                tag(Reported::StartTag, it.source_location())
            }))
            .append_document_content_handler(doc_text!(move |it| {
                let is_data = matches!(it.text_type(), TextType::Data | TextType::CDataSection);
                let kind = if is_data { TokenKind::Text } else { TokenKind::RawText };
                text(Reported::Other(kind), it.source_location())
            }))
            .append_document_content_handler(doc_comments!(move |it| {
                comment(Reported::Other(TokenKind::Ignored), it.source_location())
            }))
            .append_document_content_handler(doctype!(move |it| {
                doctype(Reported::Other(TokenKind::Doctype), it.source_location())
            }));
        let rewriter = HtmlRewriter::new(settings, (|_| {}) as fn(&[u8]));
        let (rewriter, queue) = (Some(rewriter), Queue::new());
        Self { rewriter, reported, queue, fed: start, at: start, forgotten: 0 }
    }

    /// The offset of the first byte that no token has covered.
    pub(super) fn position(&self) -> usize {
        self.at
    }

    /// Shifts all offsets after the caller has dropped `len` tokenized bytes from the source's
    /// front.
    pub(super) fn forget(&mut self, len: usize) {
        (self.fed, self.at, self.forgotten) = (self.fed - len, self.at - len, self.forgotten + len);
    }

    /// The next token, or `None` if it needs more source. `complete` says that no more will come.
    pub(super) fn next(
        &mut self,
        source: &[u8],
        complete: bool,
    ) -> Result<Option<Token>, Obstacle> {
        let token = loop {
            if let Some((reported, span)) = self.queue.front().cloned() {
                let [start, end] =
                    [span.start, span.end].map(|it| it.saturating_sub(self.forgotten));
                let span = start..end;
                if span.start > self.at {
                    break self.unreported(source.get(..span.start).unwrap_or(source));
                }
                self.queue.pop_front();
                let kind = match reported {
                    Reported::StartTag => TokenKind::Start(Tag::at(source, span.start).name()),
                    Reported::Other(kind) => kind,
                };
                if span.end > source.len() {
                    return Err(Obstacle::Ambiguous);
                } else if span.end > self.at {
                    break Token { kind, span: self.at..span.end };
                }
            } else if !self.feed(source, complete)? {
                if !complete || self.at >= source.len() {
                    return Ok(None);
                }
                break self.unreported(source);
            }
        };
        self.at = token.span.end;
        Ok(Some(token))
    }

    /// Gives lol_html the next piece, or the end. Returns whether there was anything to give.
    fn feed(&mut self, source: &[u8], complete: bool) -> Result<bool, Obstacle> {
        // It is put back only on success, since a rewriter that has failed must not be used again.
        let Some(mut rewriter) = self.rewriter.take() else { return Ok(false) };
        let piece = &source[self.fed..source.len().min(self.fed + STEP)];
        if piece.is_empty() && complete {
            rewriter.end().map_err(|_| Obstacle::TooComplex)?;
        } else if piece.is_empty() {
            self.rewriter = Some(rewriter);
            return Ok(false);
        } else if self.is_bloated(source, piece.len()) {
            return Err(Obstacle::TooComplex);
        } else {
            rewriter.write(piece).map_err(|_| Obstacle::TooComplex)?;
            self.rewriter = Some(rewriter);
            self.fed += piece.len();
        }
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::swap(&mut self.queue, &mut reported);
        Ok(true)
    }

    /// Whether an unfinished tag has too many attributes. They are counted each time its length
    /// doubles.
    fn is_bloated(&self, source: &[u8], more: usize) -> bool {
        let (unfinished, mut at) = (self.fed.saturating_sub(self.at), self.at);
        if unfinished < STEP || unfinished.ilog2() == (unfinished + more).ilog2() {
            return false;
        }
        while let [b'<', b'/', first, ..] | [b'<', first, ..] = &source[at..self.fed]
            && first.is_ascii_alphabetic()
        {
            let mut tag = Tag::at(&source[..self.fed], at);
            if tag.nth(MAX_ATTRIBUTES).is_some() {
                return true;
            }
            at = tag.end().unwrap_or(self.fed);
        }
        false
    }

    /// Makes a token of the next bytes that lol_html did not report; `source` ends where that gap
    /// does. They are an end tag, `</>`, a CDATA delimiter, or a tag that the end of the file cut
    /// short.
    fn unreported(&self, source: &[u8]) -> Token {
        let gap = source.get(self.at..).unwrap_or_default();
        let (kind, end) = match gap {
            [b'<', b'/', first, ..] if first.is_ascii_alphabetic() => {
                let tag = Tag::at(source, self.at);
                let name = tag.name();
                tag.end()
                    .map_or((TokenKind::Ignored, None), |end| (TokenKind::End(name), Some(end)))
            }
            [b'<', first, ..] if first.is_ascii_alphabetic() => (TokenKind::Ignored, None),
            [_, rest @ ..] => (TokenKind::Ignored, memchr(b'<', rest).map(|it| self.at + 1 + it)),
            [] => (TokenKind::Ignored, Some(self.at + 1)),
        };
        Token { kind, span: self.at..end.unwrap_or(source.len()) }
    }
}

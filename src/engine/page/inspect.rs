//! Decodes a body and feeds it to the check of a page, a sitemap or a robots.txt.

use crate::engine::finding::PageReport;
use crate::engine::markup::coding::{Coding, CodingError, Decoder, Extent, Filter};
use crate::engine::markup::splice::Edit;
use crate::engine::policy::{HtmlMode, Signals};
use crate::engine::rules::Unchecked;

/// Bytes decoded at once within the head. It is small, so that little is decoded past the head.
const STEP: usize = 4 << 10;
/// Bytes decoded at once after the head, where all of them are needed.
const LARGE_STEP: usize = 16 << 10;

/// What may be changed in a response.
#[derive(Clone, Copy, Debug)]
pub(super) struct Editing {
    pub(super) mode: HtmlMode,
    pub(super) rewrite: Signals,
    /// How much of the body may be held back until the changes are known.
    pub(super) hold_bytes: usize,
}

/// The edits known in advance, and a rewriter for those found on the way.
#[derive(Default)]
pub(super) struct Changes {
    pub(super) edits: Vec<Edit>,
    pub(super) rewriter: Option<Box<dyn Filter>>,
}

/// Judges one kind of document from its decoded bytes.
pub(super) trait Inspect: Send {
    fn push(&mut self, decoded: &[u8]);
    /// The body has ended in good order.
    fn finish(&mut self);
    fn give_up(&mut self, cause: Unchecked);
    /// Whether everything that the changes depend on has been read.
    fn is_settled(&self) -> bool {
        self.is_done()
    }
    /// Whether further bytes can change nothing.
    fn is_done(&self) -> bool;
    /// About how many bytes it keeps.
    fn memory(&self) -> usize;
    /// Called once, when it is settled. The later report assumes that the changes were made.
    fn changes(&mut self, editing: Editing) -> Changes;
    /// Called once, when it is done. Returns `None` if the body proved to be another kind of
    /// document.
    fn report(&mut self) -> Option<PageReport>;
}

/// The reading of any kind of document.
pub(super) type Inspection = Box<Reading<dyn Inspect>>;

/// An inspector together with the decoder that feeds it.
pub(super) struct Reading<I: ?Sized> {
    pub(super) coding: Coding,
    /// `None` for a body that is not compressed, or that someone else decodes.
    decoder: Option<Box<dyn Decoder>>,
    buffer: Vec<u8>,
    /// How many decoded bytes [`read`](Self::read) has passed on.
    pub(super) position: usize,
    is_empty: bool,
    pub(super) inspector: I,
}

impl<I: Inspect> Reading<I> {
    /// `coding` is `None` if it is unknown.
    pub(super) fn new(mut inspector: I, coding: Option<Coding>, extent: Extent) -> Self {
        if coding.is_none() {
            inspector.give_up(Unchecked::UnknownCoding);
        }
        Self {
            coding: coding.unwrap_or(Coding::Identity),
            decoder: coding.filter(|&it| it != Coding::Identity).map(|it| it.decoder(extent)),
            buffer: Vec::new(),
            position: 0,
            is_empty: true,
            inspector,
        }
    }
}

impl<I: Inspect + ?Sized> Reading<I> {
    /// Reads from the front of `raw` until that is used up or the inspector has had `enough`.
    /// Returns true if it stopped early instead, because it had decoded `most` bytes.
    pub(super) fn read(&mut self, raw: &mut &[u8], enough: fn(&I) -> bool, most: usize) -> bool {
        self.is_empty &= raw.is_empty();
        let end = self.position.saturating_add(most);
        while !enough(&self.inspector) {
            if self.position >= end {
                return true;
            }
            let decoded = match &mut self.decoder {
                None => {
                    let step =
                        if self.inspector.is_settled() { end - self.position } else { LARGE_STEP };
                    raw.split_off(..raw.len().min(step)).unwrap_or_default()
                }
                Some(decoder) => {
                    self.buffer
                        .resize(if self.inspector.is_settled() { LARGE_STEP } else { STEP }, 0);
                    match decoder.decode(raw, &mut self.buffer) {
                        Ok(len) => &self.buffer[..len],
                        Err(error) => {
                            self.fail(error);
                            break;
                        }
                    }
                }
            };
            if decoded.is_empty() {
                break;
            }
            self.position = self.position.saturating_add(decoded.len());
            self.inspector.push(decoded);
        }
        false
    }

    pub(super) fn memory(&self) -> usize {
        self.inspector.memory()
            + self.buffer.len()
            + self.decoder.as_ref().map_or(0, |it| it.memory())
    }

    /// Drops the decoder, since the caller will now give the inspector decoded bytes. Returns the
    /// memory that a decoder of this body needs so far, and the most that it can come to need.
    pub(super) fn stop_decoding(&mut self) -> (usize, usize) {
        self.buffer = Vec::new();
        self.decoder.take().map_or((0, 0), |decoder| (decoder.memory(), decoder.most_memory()))
    }

    pub(super) fn fail(&mut self, error: CodingError) {
        self.inspector.give_up(Unchecked::Undecodable(error.to_string()));
    }

    /// The body has ended.
    pub(super) fn finish(&mut self) {
        match self.decoder.as_ref().map_or(Ok(()), |it| it.finish()) {
            _ if self.inspector.is_done() => {}
            Err(error) if !self.is_empty => self.fail(error),
            _ => self.inspector.finish(),
        }
    }
}

//! A body's way through the proxy: hold, check, edit, stream.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::inspect::{Changes, Editing, Inspect, Reading};
use crate::engine::budget::{Budget, Reservation};
use crate::engine::finding::PageReport;
use crate::engine::markup::coding::{CodingError, Recoder};
use crate::engine::markup::splice::growth;
use crate::engine::rules::Unchecked;

/// Bytes decoded before other responses get a turn.
const TURN: usize = 128 << 10;
/// The least size of a block of held bytes.
const BLOCK: usize = 4 << 10;
/// What a check costs before it has read anything. Reservations change in steps of this size.
const GRANULE: usize = 16 << 10;
/// Reserved for a rewriter before it starts. It needs more only while it reads a single tag, script
/// or feed entry of about this size.
const REWRITER: usize = 256 << 10;

pub(crate) enum Next {
    Data(Bytes),
    /// There is more to do with the input at hand: let other tasks run, and ask again.
    Busy,
    /// Everything pushed so far has come out.
    Drained,
}

struct Hold {
    editing: Editing,
    limit: usize,
    /// The chunks before the one at hand. Copied, since a tiny chunk may pin a large buffer.
    blocks: Vec<Vec<u8>>,
}

impl Hold {
    /// Copies into fixed blocks, since a growing buffer would waste as much again in reallocations.
    fn keep(&mut self, chunk: &[u8]) {
        match self.blocks.last_mut().filter(|last| last.capacity() - last.len() >= chunk.len()) {
            Some(last) => last.extend_from_slice(chunk),
            None => {
                let mut block = Vec::with_capacity(chunk.len().max(BLOCK));
                block.extend_from_slice(chunk);
                self.blocks.push(block);
            }
        }
    }
}

pub(crate) struct Pipeline {
    /// Gone once it has given its report.
    check: Option<Box<Reading<dyn Inspect>>>,
    report: Option<PageReport>,
    hold: Option<Hold>,
    /// The bytes that were copied for the hold, until they have gone out.
    held: usize,
    /// The part of the last chunk in `output` that the check has yet to read.
    unwatched: Option<Bytes>,
    recoder: Option<Recoder>,
    /// The most that the recoder's codecs will hold, and the usual share of its rewriter.
    codec_memory: usize,
    is_edited: bool,
    /// How many of the recoder's decoded bytes the check had read before it started.
    already_read: usize,
    /// For the recoder.
    input: VecDeque<Bytes>,
    output: VecDeque<Bytes>,
    /// The bytes still to come in and to go out, where known.
    expected: Option<u64>,
    remaining: Option<u64>,
    has_ended: bool,
    /// Bytes decoded since other responses last had a turn.
    worked: usize,
    reservation: Reservation,
}

impl Pipeline {
    /// A pipeline that only watches a body of this length go by. `None` if the budget is used up.
    pub(super) fn new(
        check: Box<Reading<dyn Inspect>>,
        length: Option<u64>,
        budget: &Arc<Budget>,
    ) -> Option<Self> {
        let Some(reservation) = budget.reserve(GRANULE) else {
            budget.skip_page();
            return None;
        };
        let mut this = Self {
            check: Some(check),
            report: None,
            hold: None,
            held: 0,
            unwatched: None,
            recoder: None,
            codec_memory: 0,
            is_edited: false,
            already_read: 0,
            input: VecDeque::new(),
            output: VecDeque::new(),
            expected: length,
            remaining: length,
            has_ended: false,
            worked: 0,
            reservation,
        };
        this.conclude_if_done();
        Some(this)
    }

    /// Holds everything back, up to `limit` bytes, until it is known whether there is a change to make.
    pub(super) fn hold(&mut self, editing: Editing, limit: usize) {
        self.hold = self.check.is_some().then(|| Hold { editing, limit, blocks: Vec::new() });
    }

    pub(crate) fn is_holding(&self) -> bool {
        self.hold.is_some()
    }

    pub(crate) fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// How many bytes are still to come out, if that is known.
    pub(crate) fn remaining(&self) -> Option<u64> {
        self.remaining
    }

    /// Whether nothing more can come out without more input.
    pub(crate) fn is_drained(&self) -> bool {
        self.output.is_empty() && self.recoder.is_none()
    }

    /// The report, once. There is none for a fragment, a body that broke off mid-check, or a check
    /// that the budget had no room for.
    pub(crate) fn take_report(&mut self) -> Option<PageReport> {
        self.report.take()
    }

    /// Takes the next chunk. After the hold, call it only once [`next`](Self::next) says `Drained`.
    pub(crate) fn push(&mut self, chunk: Bytes) {
        self.expected = self.expected.map(|left| left.saturating_sub(chunk.len() as u64));
        if self.hold.is_some() {
            self.push_held(chunk);
        } else if self.recoder.is_some() {
            self.input.push_back(chunk);
        } else {
            self.unwatched = self.check.is_some().then(|| chunk.clone());
            self.output.push_back(chunk);
            self.watch();
        }
        // hyper stops polling a body once it has sent `Content-Length` bytes, so end it now.
        if self.expected == Some(0) {
            self.end();
        }
    }

    fn push_held(&mut self, chunk: Bytes) {
        let (Some(hold), Some(check)) = (&mut self.hold, &mut self.check) else {
            return self.release(chunk);
        };
        let mut unread = &chunk[..];
        check.read(&mut unread, |it| it.is_settled(), usize::MAX);
        if !check.inspector.is_settled() {
            if self.held + chunk.len() <= hold.limit {
                self.held += chunk.len();
                hold.keep(&chunk);
                return self.account();
            }
            check.inspector.give_up(Unchecked::HeldTooMuch);
        }
        let unread = chunk.slice(chunk.len() - unread.len()..);
        self.release(chunk);
        if !self.is_edited {
            self.unwatched = Some(unread);
            self.watch();
        }
    }

    /// Gives the check one turn at the chunk that is waiting to go out.
    fn watch(&mut self) {
        let (Some(mut chunk), Some(check)) = (self.unwatched.take(), &mut self.check) else {
            return;
        };
        let (mut unread, start) = (&chunk[..], check.position);
        if check.read(&mut unread, |it| it.is_done(), TURN) {
            chunk.advance(chunk.len() - unread.len());
            self.unwatched = Some(chunk);
        } else if self.has_ended {
            check.finish();
        }
        self.worked += check.position - start;
        self.conclude_if_done();
    }

    /// The wait for the rest of the head is over: what is held goes out untouched.
    pub(crate) fn time_out(&mut self) {
        if let Some(check) = &mut self.check {
            check.inspector.give_up(Unchecked::HeldTooLong);
        }
        self.release(Bytes::new());
    }

    /// The body broke off. What is held can still come out, but nothing is concluded from it.
    pub(crate) fn abort(&mut self) {
        (self.check, self.recoder, self.unwatched) = (None, None, None);
        self.release(Bytes::new());
    }

    /// The body has ended in good order.
    pub(crate) fn end(&mut self) {
        if std::mem::replace(&mut self.has_ended, true) || self.recoder.is_some() {
            return;
        }
        if self.expected.is_some_and(|left| left > 0) {
            return self.abort();
        }
        if let Some(check) = self.check.as_mut().filter(|_| self.unwatched.is_none()) {
            check.finish();
        }
        self.release(Bytes::new());
    }

    /// Ends the hold, if there is one. `last` follows what is held.
    fn release(&mut self, last: Bytes) {
        if let Some(hold) = self.hold.take() {
            self.start_editing(hold.editing);
            let queue = if self.is_edited { &mut self.input } else { &mut self.output };
            queue.extend(
                hold.blocks.into_iter().map(Bytes::from).chain([last]).filter(|it| !it.is_empty()),
            );
        }
        self.conclude_if_done();
    }

    fn start_editing(&mut self, editing: Editing) {
        let Some(check) = &mut self.check else { return };
        let Changes { edits, rewriter } = check.inspector.changes(editing);
        if edits.is_empty() && rewriter.is_none() {
            return;
        }
        // An edit cannot be taken back once its start has gone out, so all it may need is reserved now.
        let codec_memory = check.stop_decoding()
            + Recoder::memory(check.coding, rewriter.is_some())
            + rewriter.as_ref().map_or(0, |_| REWRITER);
        if !self.reservation.resize(GRANULE + self.held + check.memory() + codec_memory) {
            return self.skip();
        }
        // The recoder starts again from the first byte, and feeds the check as it goes.
        let growth = growth(&edits);
        let Ok(recoder) = Recoder::new(check.coding, edits, rewriter) else { return self.skip() };
        let length = self.remaining.filter(|_| recoder.is_plain());
        self.remaining = length.and_then(|length| length.checked_add_signed(growth));
        (self.already_read, self.is_edited) = (check.position, true);
        (self.recoder, self.codec_memory) = (Some(recoder), codec_memory);
    }

    fn conclude_if_done(&mut self) {
        if let Some(mut check) = self.check.take_if(|check| check.inspector.is_done()) {
            self.report = check.inspector.report();
        }
        self.account();
    }

    /// Makes the reservation fit what is kept. If it cannot grow, the check is given up.
    fn account(&mut self) {
        let needs = self.memory();
        if !self.reservation.resize(needs) && self.check.is_some() {
            self.skip();
            self.release(Bytes::new());
        }
    }

    fn memory(&mut self) -> usize {
        let filter = self.recoder.as_mut().and_then(Recoder::filter).map_or(0, |it| it.memory());
        let check = self.check.as_ref().map_or(0, |check| GRANULE + check.memory());
        let codecs = if self.recoder.is_some() { self.codec_memory } else { 0 };
        (self.held + check + filter.saturating_sub(REWRITER) + codecs) / GRANULE * GRANULE
    }

    /// Gives up the check for lack of memory. That is no fault of the page, so nothing is reported.
    fn skip(&mut self) {
        self.reservation.budget().skip_page();
        self.check = None;
    }

    /// An error means that the response must be aborted.
    pub(crate) fn next(&mut self) -> Result<Next, CodingError> {
        if self.worked < TURN {
            self.watch();
        }
        if self.unwatched.is_some() || (self.worked >= TURN && self.output.is_empty()) {
            self.worked = 0;
            return Ok(Next::Busy);
        }
        if self.output.is_empty() {
            self.recode().inspect_err(|_| self.abort())?;
        }
        Ok(match self.output.pop_front() {
            Some(data) => {
                self.remaining = self.remaining.map(|left| left.saturating_sub(data.len() as u64));
                Next::Data(data)
            }
            None if self.worked >= TURN => {
                self.worked = 0;
                Next::Busy
            }
            None => {
                if std::mem::take(&mut self.held) > 0 {
                    self.account();
                }
                Next::Drained
            }
        })
    }

    /// Flushes the encoder when the origin stalls. True if that gave any output.
    pub(crate) fn flush(&mut self) -> Result<bool, CodingError> {
        if let Some(recoder) = &mut self.recoder {
            recoder.flush(&mut self.output)?;
        }
        Ok(!self.output.is_empty())
    }

    /// Works on the input for the rest of the turn.
    fn recode(&mut self) -> Result<(), CodingError> {
        let Some(recoder) = &mut self.recoder else { return Ok(()) };
        while self.worked < TURN
            && let Some(chunk) = self.input.front_mut()
        {
            let show = |decoded: &[u8]| {
                let known = decoded.len().min(self.already_read);
                self.already_read -= known;
                if let Some(check) = &mut self.check {
                    check.inspector.push(&decoded[known..]);
                }
            };
            let decoded = recoder.step(chunk, show, &mut self.output)?;
            if !recoder.is_plain() {
                self.worked += decoded;
            }
            // With a known length, hyper does not poll after the last byte, so finish in this call.
            if decoded == 0 || (chunk.is_empty() && self.remaining.is_some()) {
                self.input.pop_front();
            }
        }
        if !self.has_ended || !self.input.is_empty() {
            recoder.drain(&mut self.output);
        } else if self.expected.is_some_and(|left| left > 0) {
            return Err(CodingError::Truncated);
        } else if let Some(recoder) = self.recoder.take() {
            recoder.finish(&mut self.output)?;
            self.check.iter_mut().for_each(|check| check.finish());
        }
        self.conclude_if_done();
        // The headers have promised the page as rewritten in full, and caches would keep half a
        // rewrite under that ETag.
        let needs = self.memory();
        if self.recoder.is_some() && !self.reservation.resize(needs) {
            self.skip();
            return Err(CodingError::OutOfMemory);
        }
        Ok(())
    }
}

//! A body's way through the proxy: it is held, watched, edited or just passed on.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::editor::Editor;
use super::inspect::{Editing, Inspection};
use crate::engine::budget::{Budget, Reservation};
use crate::engine::finding::PageReport;
use crate::engine::markup::coding::CodingError;
use crate::engine::markup::splice::growth;
use crate::engine::rules::Unchecked;

/// How many bytes are decoded before other responses get a turn.
const TURN: usize = 128 << 10;
/// What a check costs before it has read anything. Reservations change in steps of this size.
const GRANULE: usize = 16 << 10;

pub(crate) enum Next {
    Data(Bytes),
    /// There is more to do with the input at hand: let other tasks run, and ask again.
    Busy,
    /// An edit needs more memory than is free: ask again after a pause.
    Starved,
    /// Everything pushed so far has come out.
    Drained,
}

#[derive(Default)]
enum State {
    /// Nothing goes out until the check knows whether there is an edit to make. The chunks are
    /// copied to `held`, since a tiny one may keep a large buffer alive.
    Holding {
        check: Inspection,
        editing: Editing,
        held: Vec<u8>,
    },
    /// The body goes out unchanged. A chunk waits only while the check has an `unread` part of it.
    Watching {
        check: Inspection,
        unread: Option<Bytes>,
    },
    Editing(Box<Editor>),
    /// There is nothing left to check or to edit.
    #[default]
    Passing,
}

pub(crate) struct Pipeline {
    state: State,
    output: VecDeque<Bytes>,
    report: Option<PageReport>,
    is_edited: bool,
    /// The size of the copy that was held. It counts against the budget until it has gone out.
    copied: usize,
    /// How many bytes are still to come in, if that is known.
    expected: Option<u64>,
    /// How many bytes are still to go out, if that is known.
    remaining: Option<u64>,
    has_ended: bool,
    /// How many bytes have been decoded since other responses last had a turn.
    worked: usize,
    reservation: Reservation,
}

impl Pipeline {
    /// Starts on a body of this length. Without `editing`, the body is only watched. Returns `None`
    /// if the budget is used up.
    pub(super) fn new(
        check: Inspection,
        editing: Option<Editing>,
        length: Option<u64>,
        budget: &Arc<Budget>,
    ) -> Option<Self> {
        let Some(reservation) = budget.reserve(GRANULE) else {
            budget.skip_page();
            return None;
        };
        let mut this = Self {
            state: match editing {
                Some(editing) => State::Holding { check, editing, held: Vec::new() },
                None => State::Watching { check, unread: None },
            },
            output: VecDeque::new(),
            report: None,
            is_edited: false,
            copied: 0,
            expected: length,
            remaining: length,
            has_ended: false,
            worked: 0,
            reservation,
        };
        this.settle_accounts();
        Some(this)
    }

    pub(crate) fn is_holding(&self) -> bool {
        matches!(self.state, State::Holding { .. })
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
        self.output.is_empty() && !matches!(self.state, State::Editing(_))
    }

    /// Takes the report, once it is ready. There is none for a fragment, for a body that broke off
    /// during the check, or for a check that the budget had no room for.
    pub(crate) fn take_report(&mut self) -> Option<PageReport> {
        self.report.take()
    }

    /// Takes the next chunk. After the hold, call it only once [`next`](Self::next) says `Drained`.
    pub(crate) fn push(&mut self, chunk: Bytes) {
        self.expected = self.expected.map(|left| left.saturating_sub(chunk.len() as u64));
        match &mut self.state {
            State::Holding { .. } => self.hold(chunk),
            State::Watching { unread, .. } => {
                *unread = Some(chunk.clone());
                self.output.push_back(chunk);
                self.watch();
            }
            State::Editing(editor) => editor.input.push_back(chunk),
            State::Passing => self.output.push_back(chunk),
        }
        // hyper stops polling a body once it has sent `Content-Length` bytes, so end it now.
        if self.expected == Some(0) {
            self.end();
        }
    }

    /// Tells the pipeline that the body has ended in good order.
    pub(crate) fn end(&mut self) {
        if mem::replace(&mut self.has_ended, true) {
            return;
        }
        match &mut self.state {
            State::Editing(_) => return,
            _ if self.expected.is_some_and(|left| left > 0) => return self.abort(),
            State::Holding { check, .. } | State::Watching { check, unread: None } => {
                check.finish()
            }
            State::Watching { .. } | State::Passing => {}
        }
        self.release(Bytes::new(), None);
    }

    /// Stops waiting for the rest of the head. What is held goes out untouched.
    pub(crate) fn time_out(&mut self) {
        if let State::Holding { check, .. } = &mut self.state {
            check.inspector.give_up(Unchecked::HeldTooLong);
        }
        self.release(Bytes::new(), None);
    }

    /// Drops the check and any edit, without a report. What is held can still come out.
    pub(crate) fn abort(&mut self) {
        if let State::Holding { held, .. } = mem::take(&mut self.state) {
            self.output.extend(non_empty([held.into()]));
        }
        self.reservation.resize(self.memory());
    }

    /// Gives up an edit that has waited too long for memory. The response must then be aborted: its
    /// headers have promised an edited page, and caches would keep half an edit under that ETag.
    pub(crate) fn starve(&mut self) -> CodingError {
        self.reservation.budget().skip_page();
        self.abort();
        CodingError::OutOfMemory
    }

    /// Checks and edits the input at hand for one turn. Returns false if an edit must first wait for
    /// memory. An error means that the response must be aborted.
    pub(crate) fn work(&mut self) -> Result<bool, CodingError> {
        if self.worked < TURN {
            self.watch();
        }
        if self.worked < TURN && self.output.is_empty() {
            // An edit cannot be taken back once its start has gone out, so it waits for memory.
            if matches!(self.state, State::Editing(_)) && !self.reservation.overdraw(self.memory())
            {
                return Ok(false);
            }
            self.edit().inspect_err(|_| self.abort())?;
        }
        Ok(true)
    }

    /// The next thing to send. An error means that the response must be aborted.
    pub(crate) fn next(&mut self) -> Result<Next, CodingError> {
        if !self.work()? {
            return Ok(Next::Starved);
        }
        let is_behind = matches!(self.state, State::Watching { unread: Some(_), .. });
        if is_behind || (self.worked >= TURN && self.output.is_empty()) {
            self.worked = 0;
            return Ok(Next::Busy);
        }
        if let Some(data) = self.output.pop_front() {
            self.remaining = self.remaining.map(|left| left.saturating_sub(data.len() as u64));
            return Ok(Next::Data(data));
        }
        if mem::take(&mut self.copied) > 0 {
            self.settle_accounts();
        }
        Ok(Next::Drained)
    }

    /// Flushes the encoder when the origin stalls. Returns true if that gave any output.
    pub(crate) fn flush(&mut self) -> Result<bool, CodingError> {
        if let State::Editing(editor) = &mut self.state {
            editor.recoder.flush(&mut self.output)?;
        }
        Ok(!self.output.is_empty())
    }

    /// Lets the check read a chunk, and keeps the chunk back if the check needs more.
    fn hold(&mut self, chunk: Bytes) {
        let State::Holding { check, editing, held } = &mut self.state else { return };
        let mut unread = &chunk[..];
        check.read(&mut unread, |it| it.is_settled(), usize::MAX);
        if !check.inspector.is_settled() {
            let len = held.len() + chunk.len();
            if len <= editing.hold_bytes {
                held.reserve_exact(len.next_multiple_of(GRANULE) - held.len());
                held.extend_from_slice(&chunk);
                self.copied = len;
                return self.settle_accounts();
            }
            check.inspector.give_up(Unchecked::HeldTooMuch);
        }
        let unread = chunk.slice(chunk.len() - unread.len()..);
        self.release(chunk, Some(unread));
        self.watch();
    }

    /// Ends the hold, if there is one. `last` follows what is held, and ends with the `unread` part.
    fn release(&mut self, last: Bytes, unread: Option<Bytes>) {
        self.state = match mem::take(&mut self.state) {
            State::Holding { check, editing, held } => {
                let mut next = self.after_hold(check, editing, unread);
                match &mut next {
                    State::Editing(editor) => editor.input.extend(non_empty([held.into(), last])),
                    _ => self.output.extend(non_empty([held.into(), last])),
                }
                next
            }
            other => other,
        };
        self.settle_accounts();
    }

    fn after_hold(
        &mut self,
        mut check: Inspection,
        editing: Editing,
        unread: Option<Bytes>,
    ) -> State {
        let changes = check.inspector.changes(editing);
        if changes.edits.is_empty() && changes.rewriter.is_none() {
            return State::Watching { check, unread };
        }
        let growth = growth(&changes.edits);
        let besides = GRANULE + self.copied;
        let editor = Editor::start(check, changes, &mut self.reservation, besides, self.remaining);
        let Some(editor) = editor else {
            self.reservation.budget().skip_page();
            return State::Passing;
        };
        let length = self.remaining.filter(|_| editor.recoder.is_plain());
        self.remaining = length.and_then(|length| length.checked_add_signed(growth));
        self.is_edited = true;
        State::Editing(Box::new(editor))
    }

    /// Gives the check one turn at the chunk that is waiting to go out.
    fn watch(&mut self) {
        let State::Watching { check, unread } = &mut self.state else { return };
        let Some(mut chunk) = unread.take() else { return };
        let (mut rest, start) = (&chunk[..], check.position);
        if check.read(&mut rest, |it| it.is_done(), TURN) {
            chunk.advance(chunk.len() - rest.len());
            *unread = Some(chunk);
        } else if self.has_ended {
            check.finish();
        }
        self.worked += check.position - start;
        self.settle_accounts();
    }

    /// Lets the editor work on its input for the rest of the turn.
    fn edit(&mut self) -> Result<(), CodingError> {
        let State::Editing(editor) = &mut self.state else { return Ok(()) };
        self.worked += editor.work(TURN - self.worked, &mut self.output)?;
        if !self.has_ended || !editor.input.is_empty() {
            editor.recoder.drain(&mut self.output);
        } else if self.expected.is_some_and(|left| left > 0) {
            return Err(CodingError::Truncated);
        } else if let State::Editing(editor) = mem::take(&mut self.state) {
            editor.recoder.finish(&mut self.output)?;
            if let Some(mut check) = editor.check {
                check.finish();
                self.report = check.inspector.report();
            }
        }
        self.settle_accounts();
        Ok(())
    }

    /// Takes the report of a check that is done, and makes the reservation fit what is kept. If the
    /// reservation cannot grow, the check is given up. That is no fault of the page, so it gets no report.
    fn settle_accounts(&mut self) {
        match &mut self.state {
            State::Watching { check, .. } if check.inspector.is_done() => {
                self.report = check.inspector.report();
                self.state = State::Passing;
            }
            State::Editing(editor) => {
                if let Some(mut check) = editor.check.take_if(|it| it.inspector.is_done()) {
                    self.report = check.inspector.report();
                }
            }
            _ => {}
        }
        if !self.reservation.resize(self.memory()) && self.check().is_some() {
            self.reservation.budget().skip_page();
            match &mut self.state {
                State::Editing(editor) => editor.check = None,
                _ => self.abort(),
            }
        }
    }

    fn check(&self) -> Option<&Inspection> {
        match &self.state {
            State::Holding { check, .. } | State::Watching { check, .. } => Some(check),
            State::Editing(editor) => editor.check.as_ref(),
            State::Passing => None,
        }
    }

    fn memory(&self) -> usize {
        let check = self.check().map_or(0, |check| GRANULE + check.memory());
        let editor = if let State::Editing(editor) = &self.state { editor.memory() } else { 0 };
        (self.copied + check + editor) / GRANULE * GRANULE
    }
}

fn non_empty<const N: usize>(chunks: [Bytes; N]) -> impl Iterator<Item = Bytes> {
    chunks.into_iter().filter(|it| !it.is_empty())
}

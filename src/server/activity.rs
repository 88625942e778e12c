//! What a connection is doing, as its socket and its requests report it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// Smaller writes may be answers to HTTP/2 pings, which must not count as progress.
const MEANINGFUL_WRITE: usize = 64;

/// Only one thread touches this. The fields are atomic because hyper wants its types to be `Send`.
#[derive(Default)]
pub(super) struct Activity {
    requests: AtomicU32,
    /// A counter that changes with each new request and each write. A change restarts the timeouts.
    progress: AtomicU32,
    /// Stops counting at `u32::MAX`.
    bytes_sent: AtomicU32,
    /// Bytes of an HTTP/1 body that hyper has taken since it last emptied its buffer.
    unflushed: AtomicU32,
    awaits_flush: Flag,
    is_blocked: Flag,
    has_partial_head: Flag,
    /// The connection carries HTTP/2 or a tunnel's data, so a read does not begin an HTTP/1
    /// request.
    pub(super) is_opaque: Flag,
    /// Close with a reset, so that the client sees that its response is cut short.
    pub(super) must_reset: Flag,
    /// The HTTP/1 request must get its answer even if the client leaves.
    pub(super) must_finish: Flag,
    /// The HTTP/1 request is slow, so the socket is read to learn whether the client has left.
    pub(super) watches_for_close: Flag,
    pub(super) client_has_closed: Flag,
    /// hyper has asked a response for data. The next flag says whether it got any.
    pub(super) body_was_polled: Flag,
    pub(super) body_gave_data: Flag,
}

#[derive(Default)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    pub(super) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(super) fn set(&self, value: bool) {
        self.0.store(value, Relaxed);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Idle,
    /// Part of a request's head has come.
    Head,
    /// Waiting for the origin or an upload, which have their own limits.
    Busy,
    /// Waiting for the client to read.
    Sending,
}

impl Activity {
    pub(super) fn phase(&self) -> (Phase, u32) {
        let phase = if self.is_blocked.get() {
            Phase::Sending
        } else if self.requests() > 0 {
            Phase::Busy
        } else if self.has_partial_head.get() {
            Phase::Head
        } else {
            Phase::Idle
        };
        (phase, self.progress.load(Relaxed))
    }

    pub(super) fn requests(&self) -> u32 {
        self.requests.load(Relaxed)
    }

    pub(super) fn bytes_sent(&self) -> u32 {
        self.bytes_sent.load(Relaxed)
    }

    pub(super) fn request_began(&self) {
        add(&self.requests, 1);
        add(&self.progress, 1);
        self.has_partial_head.set(false);
        self.watches_for_close.set(false);
    }

    pub(super) fn request_ended(&self) {
        add(&self.requests, -1);
    }

    /// Notes a read, and says whether it begins an HTTP/1 request.
    pub(super) fn received(&self) -> bool {
        let is_first = self.requests() == 0 && !self.has_partial_head.get();
        if is_first {
            self.has_partial_head.set(true);
        }
        is_first && !self.is_opaque.get()
    }

    pub(super) fn buffered(&self, bytes: usize) {
        add(&self.unflushed, i32::try_from(bytes).unwrap_or(i32::MAX));
    }

    /// Whether a body must wait for `flushed`, because hyper holds `limit` bytes of it.
    pub(super) fn must_flush_first(&self, limit: usize) -> bool {
        self.awaits_flush.set(self.unflushed.load(Relaxed) as usize >= limit);
        self.awaits_flush.get()
    }

    /// Notes that hyper has emptied its buffer, and returns whether a body was waiting for that.
    pub(super) fn flushed(&self) -> bool {
        self.unflushed.store(0, Relaxed);
        let is_awaited = self.awaits_flush.get();
        self.awaits_flush.set(false);
        is_awaited
    }

    /// Notes a write. `bytes` is `None` if the socket took nothing.
    pub(super) fn sent(&self, bytes: Option<usize>) {
        self.is_blocked.set(bytes.is_none());
        if let Some(bytes @ MEANINGFUL_WRITE..) = bytes {
            add(&self.progress, 1);
            let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
            self.bytes_sent.store(self.bytes_sent().saturating_add(bytes), Relaxed);
        }
    }
}

fn add(counter: &AtomicU32, change: i32) {
    counter.store(counter.load(Relaxed).wrapping_add_signed(change), Relaxed);
}

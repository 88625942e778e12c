//! What a connection is doing, as its socket and its requests report it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::Connection;

/// Smaller writes may be answers to HTTP/2 pings, which bring no response closer to its end.
const MEANINGFUL_WRITE: usize = 64;

/// Only ever touched by one thread; atomic because hyper wants its types to be `Send`.
#[derive(Default)]
pub(super) struct Activity {
    requests: AtomicU32,
    /// Responses that have handed over data, and have not been asked for more.
    unsent: AtomicU32,
    /// Moves whenever something has been achieved.
    progress: AtomicU32,
    is_blocked: AtomicBool,
    has_partial_head: AtomicBool,
    must_reset: AtomicBool,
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
        let phase = if self.is_blocked.load(Relaxed) || self.unsent.load(Relaxed) > 0 {
            Phase::Sending
        } else if self.requests.load(Relaxed) > 0 {
            Phase::Busy
        } else if self.has_partial_head.load(Relaxed) {
            Phase::Head
        } else {
            Phase::Idle
        };
        (phase, self.progress.load(Relaxed))
    }

    pub(super) fn must_reset(&self) -> bool {
        self.must_reset.load(Relaxed)
    }

    pub(super) fn received(&self) {
        if self.requests.load(Relaxed) == 0 {
            self.has_partial_head.store(true, Relaxed);
        }
    }

    /// `None` if the socket took nothing.
    pub(super) fn sent(&self, bytes: Option<usize>) {
        self.is_blocked.store(bytes.is_none(), Relaxed);
        if bytes.is_some_and(|bytes| bytes >= MEANINGFUL_WRITE) {
            add(&self.progress, 1);
        }
    }
}

fn add(counter: &AtomicU32, change: i32) {
    counter.store(counter.load(Relaxed).wrapping_add_signed(change), Relaxed);
}

/// Lives from a request's head to the end of its response.
pub(in crate::server) struct InFlight {
    connection: Arc<Connection>,
    is_unsent: bool,
}

impl InFlight {
    pub(super) fn new(connection: &Arc<Connection>) -> Self {
        let activity = &connection.activity;
        add(&activity.requests, 1);
        add(&activity.progress, 1);
        activity.has_partial_head.store(false, Relaxed);
        Self { connection: Arc::clone(connection), is_unsent: false }
    }

    pub(in crate::server) fn connection(&self) -> &Connection {
        &self.connection
    }

    /// An HTTP/2 client can stall a response by flow control alone, with the socket wide open.
    pub(in crate::server) fn set_waiting_for_client(&mut self, waiting: bool) {
        add(&self.connection.activity.unsent, i32::from(waiting) - i32::from(self.is_unsent));
        self.is_unsent = waiting;
    }

    pub(in crate::server) fn reset_on_close(&self) {
        self.connection.activity.must_reset.store(true, Relaxed);
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.set_waiting_for_client(false);
        add(&self.connection.activity.requests, -1);
    }
}

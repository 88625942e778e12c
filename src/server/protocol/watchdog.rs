//! Ends a phase of a connection that has gone on too long.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::Instant;

use crate::proxy::client::LazyTimer;
use crate::server::activity::Phase;
use crate::server::connection::Connection;

/// While draining, a busy client gets this long to send one more request and be told to close.
/// Closing at once would race with that request.
pub(super) const DRAIN_IDLE: Duration = Duration::from_secs(1);

pub(super) struct Watchdog {
    timer: LazyTimer,
    last: (Phase, u32),
    since: Instant,
    is_listening: bool,
    knows_of_drain: bool,
}

impl Watchdog {
    pub(super) fn new() -> Self {
        Self {
            timer: LazyTimer::default(),
            last: (Phase::Head, 0),
            since: Instant::now(),
            is_listening: false,
            knows_of_drain: false,
        }
    }

    /// Has the task woken when a drain begins. Its waker never changes, so one poll is enough.
    pub(super) fn listen(&mut self, cx: &mut Context<'_>, drain: Pin<&mut impl Future>) {
        if !std::mem::replace(&mut self.is_listening, true) {
            let _ = drain.poll(cx);
        }
    }

    /// Ready once `state` has lasted for `limit` without progress.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        state: (Phase, u32),
        limit: Duration,
    ) -> Poll<()> {
        if std::mem::replace(&mut self.last, state) != state {
            self.since = Instant::now();
        }
        self.timer.poll_until(cx, self.since + limit)
    }

    /// Restarts the timeout when a drain begins, so that the client gets all of `DRAIN_IDLE`.
    pub(super) fn note_drain(&mut self, has_begun: bool) {
        if has_begun && !std::mem::replace(&mut self.knows_of_drain, true) {
            self.restart();
        }
    }

    pub(super) fn restart(&mut self) {
        self.since = Instant::now();
    }
}

/// Returns `limit`, or a shorter time while the server drains.
pub(super) fn drain_limit(connection: &Connection, limit: Duration) -> Duration {
    if connection.shared.drain.is_cancelled() { limit.min(DRAIN_IDLE) } else { limit }
}

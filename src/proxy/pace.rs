//! Spaces out the requests that canonry makes of its own accord.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

pub(crate) struct Pace(Mutex<State>);

struct State {
    /// The least time between the starts of two requests.
    gap: Duration,
    /// The turn of the next request that joins the line.
    next_turn: Instant,
    /// When the next request may start.
    free_at: Instant,
}

impl Pace {
    pub(crate) fn new(gap: Duration) -> Self {
        let now = Instant::now();
        Self(Mutex::new(State { gap, next_turn: now, free_at: now }))
    }

    pub(crate) fn gap(&self) -> Duration {
        self.state().gap
    }

    pub(crate) fn set_gap(&self, gap: Duration) {
        self.state().gap = gap;
    }

    /// Lets no request start for this long.
    pub(crate) fn hold(&self, pause: Duration) {
        let mut state = self.state();
        state.free_at = state.free_at.max(Instant::now() + pause);
    }

    /// Waits until one request may start.
    pub(crate) async fn wait(&self) {
        // Turns keep the line in order. The second check keeps apart requests that wake late.
        let mut until = Some(self.take_turn());
        while let Some(instant) = until {
            if instant > Instant::now() {
                sleep_until(instant).await;
            }
            until = self.start().err();
        }
    }

    fn take_turn(&self) -> Instant {
        let mut state = self.state();
        let turn = state.next_turn.max(state.free_at).max(Instant::now());
        state.next_turn = turn + state.gap;
        turn
    }

    /// Counts a request as started, or says when to try again.
    fn start(&self) -> Result<(), Instant> {
        let (mut state, now) = (self.state(), Instant::now());
        if now < state.free_at {
            return Err(state.free_at);
        }
        state.free_at = now + state.gap;
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn requests_start_in_order_a_gap_apart_and_after_a_pause() {
        let (pace, begun) = (&Pace::new(Duration::from_secs(2)), Instant::now());
        let second = || async move {
            pace.wait().await;
            begun.elapsed().as_secs()
        };
        assert_eq!(join_all([second(), second(), second()]).await, [0, 2, 4]);
        pace.hold(Duration::from_secs(10));
        assert_eq!(join_all([second(), second()]).await, [14, 16]);
    }
}

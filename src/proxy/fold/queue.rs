//! Limits how many lookups are at the origin, and how long anyone waits for one.

use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

const MAX_AT_ORIGIN: usize = 16;
/// How long a visitor waits for the origin before getting the plain redirect.
pub(super) const WAIT: Duration = Duration::from_millis(1500);
/// In a queue that keeps moving, as in a crawl, the wait may last this long.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Queue {
    turns: Semaphore,
    /// When a turn last ended while all were taken.
    moved_at: Mutex<Instant>,
}

impl Queue {
    pub(super) fn new() -> Self {
        Self { turns: Semaphore::new(MAX_AT_ORIGIN), moved_at: Mutex::new(Instant::now()) }
    }

    /// Runs `request` in its turn. `None` if the visitor who came at `since` has left by then.
    pub(super) async fn in_turn<T>(
        &self,
        since: Instant,
        request: impl Future<Output = T>,
    ) -> Option<T> {
        let _turn = self.wait(since, self.turns.acquire()).await?;
        let answer = request.await;
        if self.turns.available_permits() == 0 {
            *self.moved_at.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        }
        Some(answer)
    }

    /// Whether more than one lookup has its turn.
    pub(super) fn is_busy(&self) -> bool {
        self.turns.available_permits() + 1 < MAX_AT_ORIGIN
    }

    /// Waits for as long as a visitor who came at `since` should.
    pub(super) async fn wait<T>(
        &self,
        since: Instant,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        let deadline = || {
            let moved_at = *self.moved_at.lock().unwrap_or_else(PoisonError::into_inner);
            (moved_at.max(since) + WAIT).min(since + LONGEST_WAIT)
        };
        let mut future = pin!(future);
        loop {
            match timeout_at(deadline(), &mut future).await {
                Ok(output) => return Some(output),
                Err(_) if deadline() <= Instant::now() => return None,
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    /// How many of `visitors` get their answer, if the origin takes `millis` for each.
    async fn answered(visitors: usize, millis: u64) -> usize {
        let (queue, since) = (Queue::new(), Instant::now());
        let request = || async move { tokio::time::sleep(Duration::from_millis(millis)).await };
        let visits = (0..visitors).map(|_| queue.wait(since, queue.in_turn(since, request())));
        join_all(visits).await.into_iter().flatten().flatten().count()
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_moving_queue_prolongs_the_wait_and_only_so_far() {
        assert_eq!(answered(40, 1100).await, 40);
        assert_eq!(answered(40, 1600).await, 0);
        assert_eq!(answered(200, 1100).await, 4 * MAX_AT_ORIGIN);
    }
}

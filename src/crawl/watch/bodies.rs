//! One limit on the memory that the response bodies of all watched sites take together.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use tokio::time::{Instant, sleep, timeout_at};

use crate::crawl::fetch::FetchError;
use crate::crawl::fetch::fetcher::unusable;
use crate::engine::budget::{Budget, Reservation};
use crate::proxy::client::BoxBody;

/// The longest wait for a whole body. `origin.response_timeout` limits the wait for the head.
pub(super) const BODY_TIME: Duration = Duration::from_secs(60);
const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(50);

/// One body at a time may go past it, so that bodies that are half read never wait for each other.
pub(super) static MEMORY: LazyLock<Arc<Budget>> = LazyLock::new(|| Budget::new(128 << 20));

/// A body that counts against the budget until its last clone is dropped.
struct Held {
    bytes: Vec<u8>,
    memory: Reservation,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Keeps a copy from the cache, unless memory is scarce. The page is then downloaded instead.
pub(super) fn hold(bytes: Vec<u8>) -> Option<Bytes> {
    let memory = MEMORY.has_plenty_for(bytes.len()).then(|| MEMORY.reserve(bytes.len()))??;
    Some(Bytes::from_owner(Held { bytes, memory }))
}

/// Reads a body of up to `limit` bytes. A wait for memory does not count as the server's time.
pub(super) async fn read(
    body: BoxBody,
    limit: usize,
    budget: &Arc<Budget>,
) -> Result<Bytes, FetchError> {
    let memory = budget.reserve(0).ok_or_else(|| unusable("there is no memory for its body"))?;
    let (mut held, mut body) = (Held { bytes: Vec::new(), memory }, Limited::new(body, limit));
    let mut deadline = Instant::now() + BODY_TIME;
    while let Some(frame) =
        timeout_at(deadline, body.frame()).await.map_err(|_| FetchError::Slow(BODY_TIME))?
    {
        let part = frame.map_err(unusable)?.into_data().unwrap_or_default();
        let size = (held.bytes.len() + part.len()).next_power_of_two();
        while !held.memory.overdraw(size) {
            sleep(LOOK_FOR_ROOM_EVERY).await;
            deadline += LOOK_FOR_ROOM_EVERY;
        }
        held.bytes.reserve_exact(size - held.bytes.len());
        held.bytes.extend_from_slice(&part);
    }
    Ok(Bytes::from_owner(held))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::future::join_all;
    use futures_util::{StreamExt, stream};
    use http_body::Frame;
    use http_body_util::StreamBody;

    use super::*;

    const KIB: usize = 1024;

    /// One KiB a second.
    fn slow_body(seconds: usize) -> BoxBody {
        let parts = stream::iter(0..seconds).then(|_| async {
            sleep(Duration::from_secs(1)).await;
            Ok(Frame::data(Bytes::from_static(&[b'x'; KIB])))
        });
        StreamBody::new(parts).boxed_unsync()
    }

    #[tokio::test(start_paused = true)]
    async fn bodies_that_do_not_fit_together_take_turns_and_all_arrive() {
        let (budget, most) = (Budget::new(64 * KIB), Cell::new(0));
        let reads = (0..20).map(|_| async {
            let body = read(slow_body(32), usize::MAX, &budget).await.unwrap();
            most.set(most.get().max(budget.used()));
            body.len()
        });
        assert_eq!(join_all(reads).await, [32 * KIB; 20]);
        assert!((64 * KIB..=96 * KIB).contains(&most.get()), "{}", most.get());
        assert_eq!(budget.used(), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_that_is_too_slow_or_too_long_fails_and_frees_its_memory() {
        let budget = Budget::new(KIB * KIB);
        let slow = read(slow_body(61), usize::MAX, &budget).await;
        assert!(matches!(slow, Err(FetchError::Slow(_))));
        assert!(read(slow_body(2), KIB, &budget).await.is_err());
        assert_eq!(budget.used(), 0);
    }
}

//! Limits how many requests wait for one origin's response head. The rest wait their turn in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::error::ClientError;

/// Past this many waiting requests, the next is refused at once.
const MAX_WAITING: usize = 50_000;

/// One site's queue, which all workers share.
pub(crate) struct Queue {
    places: Semaphore,
    limit: AtomicUsize,
    /// Places in use beyond a limit that was lowered. They are not given out again.
    excess: AtomicUsize,
    waiting: AtomicUsize,
}

/// The right to have one request at the origin, until it is dropped.
pub(crate) struct Place(Arc<Queue>);

impl Queue {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        let (places, limit) = (Semaphore::new(limit), limit.into());
        Arc::new(Self { places, limit, excess: 0.into(), waiting: 0.into() })
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        let before = self.limit.swap(limit, Relaxed);
        if limit >= before {
            self.give_back(limit - before);
        } else {
            let fewer = before - limit;
            self.excess.fetch_add(fewer - self.places.forget_permits(fewer), Relaxed);
        }
    }

    /// Waits for a place. Dropping the future leaves the queue.
    pub(crate) async fn enter(self: &Arc<Self>, timeout: Duration) -> Result<Place, ClientError> {
        // A place that is given back goes to the first in line, so this overtakes nobody.
        match self.places.try_acquire() {
            Ok(permit) => permit.forget(),
            Err(_) => Box::pin(self.wait(timeout)).await?,
        }
        Ok(Place(Arc::clone(self)))
    }

    async fn wait(&self, timeout: Duration) -> Result<(), ClientError> {
        struct Waiting<'a>(&'a AtomicUsize);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Relaxed);
            }
        }
        let (ahead, _waiting) = (self.waiting.fetch_add(1, Relaxed), Waiting(&self.waiting));
        if ahead >= MAX_WAITING {
            return Err(ClientError::QueueFull(MAX_WAITING));
        }
        let permit = tokio::time::timeout(timeout, self.places.acquire()).await;
        permit.ok().and_then(Result::ok).ok_or(ClientError::QueueTimeout(timeout))?.forget();
        Ok(())
    }

    /// How many requests are at the origin.
    pub(crate) fn active(&self) -> usize {
        (self.limit.load(Relaxed) + self.excess.load(Relaxed))
            .saturating_sub(self.places.available_permits())
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    fn give_back(&self, places: usize) {
        let reduce = |excess: usize| (excess > 0).then(|| excess.saturating_sub(places));
        let excess = self.excess.fetch_update(Relaxed, Relaxed, reduce).unwrap_or(0);
        self.places.add_permits(places.saturating_sub(excess));
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.give_back(1);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    #[tokio::test]
    async fn places_go_in_order_and_skip_those_who_left() {
        let queue = Queue::new(1);
        let first = queue.enter(LONG).await.unwrap();
        let [mut left, mut second, mut third] = [(); 3].map(|()| Box::pin(queue.enter(LONG)));
        for waiter in [&mut left, &mut second, &mut third] {
            assert!(waiter.now_or_never().is_none());
        }
        drop(left);
        assert_eq!((queue.active(), queue.waiting()), (1, 2));
        drop(first);
        assert!(queue.enter(LONG).now_or_never().is_none(), "a newcomer must not overtake");
        assert!((&mut third).now_or_never().is_none());
        drop(second.now_or_never().unwrap().unwrap());
        assert!(third.now_or_never().unwrap().is_ok());
        assert_eq!((queue.active(), queue.waiting()), (0, 0));
    }

    #[tokio::test]
    async fn a_changed_limit_counts_the_places_in_use() {
        let queue = Queue::new(3);
        let take_all = || Vec::from_iter(std::iter::from_fn(|| queue.enter(LONG).now_or_never()));
        let mut held = take_all();
        queue.set_limit(1);
        held.pop();
        assert_eq!((take_all().len(), queue.active()), (0, 2));
        queue.set_limit(4);
        assert_eq!(take_all().len(), 2);
        queue.set_limit(1);
        drop(held);
        assert_eq!(take_all().len(), 1);
    }
}

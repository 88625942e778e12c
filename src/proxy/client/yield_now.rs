//! Lets a thread's small writes go out together.

use std::task::Poll;

/// Waits behind the tasks that are ready now. Under load, their reads and parsing then run in one
/// burst and their writes in the next, which keeps caches warm and wakes the peer once, not each time.
/// Unlike `tokio::task::yield_now`, it costs no system call.
pub(crate) async fn yield_now() {
    let mut has_waited = false;
    std::future::poll_fn(|cx| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

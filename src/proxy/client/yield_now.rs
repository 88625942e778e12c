//! Lets the requests of one thread take each step together.

use std::task::Poll;

/// Waits behind the tasks that are ready now. Under load, their reads then run in one burst, their
/// checks in the next, and their writes in a third. That keeps each step's code in the processor's
/// caches, and wakes the peer once, not each time.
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

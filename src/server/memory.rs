//! Returns a replaced redirect map's memory to the system.
//!
//! mimalloc keeps freed memory for the thread that allocated it, and returns it only while that
//! thread goes on allocating. An idle proxy would so hold every map that it ever loaded.

use std::io;
use std::sync::Weak;
use std::time::Duration;

const CHECK_EVERY: Duration = Duration::from_millis(250);
/// Responses that are still being sent may use the old map for a little longer.
const SECOND_LOOK: Duration = Duration::from_secs(5);

/// Runs `load` on a thread that then ends, so that what it allocated belongs to no thread.
pub(super) fn on_own_thread<T: Send>(load: impl FnOnce() -> T + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().name("load".to_owned()).spawn_scoped(scope, load)?;
        thread.join().map_err(|_| io::Error::other("reading the configuration failed"))
    })
}

/// Waits until the last request that uses the `previous` configuration has ended, then releases.
pub(super) async fn release_after<T>(previous: Weak<T>) {
    while previous.strong_count() > 0 {
        tokio::time::sleep(CHECK_EVERY).await;
    }
    release().await;
}

pub(super) async fn release() {
    for pause in [CHECK_EVERY, SECOND_LOOK] {
        tokio::time::sleep(pause).await;
        let _ = tokio::task::spawn_blocking(|| mimalloc::collect(true)).await;
    }
}

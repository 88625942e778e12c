//! Relays an upgraded connection, such as a WebSocket.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio_util::io::InspectReader;

use crate::proxy::client::Upgraded;

const BUFFER: usize = 16 << 10;
/// Silence is measured in this many parts of the limit.
const CHECKS: u32 = 8;

/// Copies both ways until both sides have closed, one fails, or nothing moves for `silence`.
pub(crate) async fn tunnel(client: OnUpgrade, origin: Upgraded, silence: Duration) {
    let moved = AtomicBool::new(false);
    let note = |_: &[u8]| moved.store(true, Relaxed);
    let relay = async {
        let (client, (origin, already_read)) = client.await.ok().zip(origin.take())?;
        let (mut client, mut origin) =
            (InspectReader::new(TokioIo::new(client), note), InspectReader::new(origin, note));
        client.write_all(&already_read).await.ok()?;
        client.flush().await.ok()?;
        copy_bidirectional_with_sizes(&mut client, &mut origin, BUFFER, BUFFER).await.ok()
    };
    let gone_quiet = async {
        let mut quiet = 0;
        while quiet < CHECKS {
            tokio::time::sleep(silence / CHECKS).await;
            quiet = if moved.swap(false, Relaxed) { 0 } else { quiet + 1 };
        }
    };
    tokio::select! {
        _ = relay => {}
        () = gone_quiet => {}
    }
}

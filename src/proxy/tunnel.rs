//! Relays an upgraded connection, such as a WebSocket.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};

use crate::proxy::client::Upgraded;

const BUFFER: usize = 16 << 10;
/// Silence is measured in this many parts of the limit.
const CHECKS: u32 = 8;

/// Copies both ways until both sides have closed, one fails, or nothing moves for `silence`.
pub(crate) async fn tunnel(client: OnUpgrade, origin: Upgraded, silence: Duration) {
    let moved = AtomicBool::new(false);
    let relay = async {
        let (Ok(client), Some((origin, already_read))) = (client.await, origin.take()) else {
            return;
        };
        let (from_client, to_client) = split(TokioIo::new(client));
        let (from_origin, to_origin) = split(origin);
        let from_origin = already_read.as_ref().chain(from_origin);
        let _ = tokio::try_join!(
            copy(from_client, to_origin, &moved),
            copy(from_origin, to_client, &moved)
        );
    };
    let gone_quiet = async {
        let mut quiet = 0;
        while quiet < CHECKS {
            tokio::time::sleep(silence / CHECKS).await;
            quiet = if moved.swap(false, Relaxed) { 0 } else { quiet + 1 };
        }
    };
    tokio::select! {
        () = relay => {}
        () = gone_quiet => {}
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    moved: &AtomicBool,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER);
    while from.read_buf(&mut buffer).await? > 0 {
        to.write_all(&buffer).await?;
        to.flush().await?;
        buffer.clear();
        moved.store(true, Relaxed);
    }
    to.shutdown().await
}

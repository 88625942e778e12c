//! The socket to a server, as hyper gets to see it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf, Take};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::client::TlsStream;

use super::transit::read_size;

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    /// Sends a TCP acknowledgement now. A server that uses Nagle's algorithm holds back the end of a
    /// body until it gets one, and a delayed one would cost 40 ms.
    fn quickack(&self) {}
}

impl Socket for TcpStream {
    #[cfg(target_os = "linux")]
    fn quickack(&self) {
        let _ = self.set_quickack(true);
    }
}

impl Socket for TlsStream<TcpStream> {
    fn quickack(&self) {
        Socket::quickack(self.get_ref().0);
    }
}

impl Socket for UnixStream {}

#[cfg(test)]
impl Socket for tokio::io::DuplexStream {}

/// How a connection and its socket talk to each other while hyper owns the socket.
#[derive(Default)]
pub(super) struct Flags {
    /// The next read is to send an acknowledgement at once.
    pub(super) wants_quickack: AtomicBool,
    /// The response's head had a `Content-Length`. hyper removes one that stands beside chunks.
    pub(super) saw_length: AtomicBool,
}

/// Limits the size of each read, and hides failed writes.
pub(super) struct Wire {
    pub(super) socket: Take<Box<dyn Socket>>,
    pub(super) flags: Arc<Flags>,
    /// The last 16 bytes of a response's head, in lower case, while that is searched for a length.
    recent: Option<u128>,
}

impl Wire {
    pub(super) fn new(socket: Box<dyn Socket>) -> Self {
        Self { socket: socket.take(0), flags: Arc::default(), recent: None }
    }

    fn look_for_length(&mut self, data: &[u8]) {
        let Some(mut recent) = self.recent.take() else { return };
        for byte in data {
            recent = recent << 8 | u128::from(byte.to_ascii_lowercase());
            if recent.to_be_bytes() == *b"\ncontent-length:" {
                return self.flags.saw_length.store(true, Relaxed);
            } else if recent.to_be_bytes().ends_with(b"\n\r\n") {
                return;
            }
        }
        self.recent = Some(recent);
    }

    fn socket(&mut self) -> Pin<&mut Box<dyn Socket>> {
        Pin::new(self.socket.get_mut())
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.flags.wants_quickack.swap(false, Relaxed) {
            self.socket.get_ref().quickack();
        }
        // hyper doubles its buffer after a read that fills it, so each read stays one byte short.
        self.socket.set_limit(read_size() as u64 - 1);
        let before = buffer.filled().len();
        let polled = Pin::new(&mut self.socket).poll_read(cx, buffer);
        self.look_for_length(&buffer.filled()[before..]);
        polled
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.recent.get_or_insert_default();
        wait_if_refused(self.socket().poll_write(cx, data))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        wait_if_refused(self.socket().poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket().poll_shutdown(cx)
    }
}

/// A server that refuses an upload may have answered first, say with 413. hyper would give up at the
/// failed write. This way it goes on reading, and finds either that answer or the closed connection.
fn wait_if_refused<T>(written: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
    if matches!(written, Poll::Ready(Err(_))) { Poll::Pending } else { written }
}

//! The socket to a server, as hyper gets to see it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use smallvec::SmallVec;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf, Take};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::client::TlsStream;

use super::transit::read_size;

const LENGTH: &[u8] = b"content-length:";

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
    /// While a response's head is searched for a length, the start of the line that is arriving.
    line: Option<SmallVec<[u8; 16]>>,
}

impl Wire {
    pub(super) fn new(socket: Box<dyn Socket>) -> Self {
        Self { socket: socket.take(0), flags: Arc::default(), line: None }
    }

    fn look_for_length(&mut self, data: &[u8]) {
        let Some(mut line) = self.line.take() else { return };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', data).chain([data.len()]) {
            line.extend_from_slice(&data[start..end.min(start + LENGTH.len() - line.len())]);
            if line.eq_ignore_ascii_case(LENGTH) {
                return self.flags.saw_length.store(true, Relaxed);
            } else if end == data.len() {
                break;
            } else if line[..] == *b"\r" {
                return;
            }
            line.clear();
            start = end + 1;
        }
        self.line = Some(line);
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
        self.line.get_or_insert_default();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_seen_only_at_the_start_of_a_line_of_the_head() {
        for (response, has_length) in [
            ("HTTP/1.1 200 OK\r\na: b\r\nContent-LENGTH: 2\r\n\r\nok", true),
            ("HTTP/1.1 200 OK\r\nx-content-length: 2\r\ncontent-lengths: 2\r\n\r\n", false),
            ("HTTP/1.1 200 OK\r\na: b\r\n\r\ncontent-length: 2\ncontent-length: 2", false),
        ] {
            for size in 1..response.len() {
                let mut wire = Wire::new(Box::new(tokio::io::duplex(1).0));
                wire.line = Some(SmallVec::new());
                response.as_bytes().chunks(size).for_each(|chunk| wire.look_for_length(chunk));
                assert_eq!(wire.flags.saw_length.load(Relaxed), has_length, "{size}: {response}");
            }
        }
    }
}

//! A client's socket: replays bytes that were read ahead, and records when it reads and writes.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use super::request_line;
use crate::proxy::client::read_size;
use crate::server::connection::Connection;

/// How long a closing connection keeps reading what the client still sends.
pub(super) const LINGER: Duration = Duration::from_secs(5);
/// A client that sends this much ahead of its response is not watched for a close any further.
const MAX_AHEAD: usize = 16 << 10;
/// How much encrypted data may wait for a slow client. It is less while many responses are in
/// transit.
const MAX_ENCRYPTED: usize = 64 << 10;

pub(super) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {
    fn socket(&self) -> &TcpStream;

    /// Sets how much the next write may leave waiting in memory.
    fn limit_buffer(&mut self) {}
}

impl Transport for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Transport for TlsStream<ClientStream> {
    fn socket(&self) -> &TcpStream {
        self.get_ref().0.transport.socket()
    }

    fn limit_buffer(&mut self) {
        self.get_mut().1.set_buffer_limit(Some(read_size().min(MAX_ENCRYPTED)));
    }
}

pub(super) struct ClientStream {
    transport: Box<dyn Transport>,
    /// Read from the transport, and not yet by hyper.
    pub(super) ahead: Bytes,
    connection: Option<Arc<Connection>>,
    is_flushing: bool,
}

impl ClientStream {
    pub(super) fn new(transport: impl Transport + 'static) -> Self {
        Self {
            transport: Box::new(transport),
            ahead: Bytes::new(),
            connection: None,
            is_flushing: false,
        }
    }

    pub(super) fn watched_for(self, connection: &Arc<Connection>) -> Self {
        Self { connection: Some(Arc::clone(connection)), ..self }
    }

    /// Reads more into `ahead`, holding no buffer while it waits. False if no more will come.
    pub(super) fn poll_ahead(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut space = [MaybeUninit::uninit(); 4096];
        let mut read = ReadBuf::uninit(&mut space);
        let has_more = ready!(Pin::new(&mut self.transport).poll_read(cx, &mut read)).is_ok()
            && !read.filled().is_empty();
        self.ahead = [&self.ahead, read.filled()].concat().into();
        Poll::Ready(has_more)
    }

    /// Sends `last_bytes`, and reads until the client closes too. Closing with unread input would
    /// reset the connection, and the client could lose its last response.
    pub(super) async fn close(mut self, last_bytes: &[u8], limit: Duration) {
        let linger = async {
            self.write_all(last_bytes).await?;
            self.shutdown().await?;
            while std::future::poll_fn(|cx| self.poll_ahead(cx)).await {
                self.ahead.clear();
            }
            io::Result::Ok(())
        };
        let _ = tokio::time::timeout(limit, linger).await;
    }

    /// Closes so that the client sees an error, and the kernel drops what is unsent.
    pub(super) fn reset(self) {
        let _ = socket2::SockRef::from(self.transport.socket()).set_linger(Some(Duration::ZERO));
    }

    /// Reads ahead to learn whether the client has left. hyper does not read while it waits for a
    /// response, so it would not notice.
    fn watch_for_close(&mut self, cx: &mut Context<'_>) {
        let activity = self.connection.as_ref().map(|connection| &connection.activity);
        if !activity.is_some_and(|it| it.watches_for_close.get()) || self.ahead.len() >= MAX_AHEAD {
            return;
        }
        match (self.poll_ahead(cx), &self.connection) {
            (Poll::Ready(false), Some(connection)) => {
                connection.activity.client_has_closed.set(true)
            }
            // hyper may be waiting for these bytes.
            (Poll::Ready(_), _) => cx.waker().wake_by_ref(),
            (Poll::Pending, _) => {}
        }
    }

    fn read_ahead_into(&mut self, buf: &mut ReadBuf<'_>) {
        if self.ahead.len() <= buf.remaining() {
            buf.put_slice(&std::mem::take(&mut self.ahead));
        } else {
            let size = buf.remaining();
            buf.put_slice(&self.ahead[..size]);
            self.ahead.advance(size);
        }
    }

    fn report<T>(
        &self,
        polled: Poll<io::Result<T>>,
        size: impl Fn(&T) -> usize,
    ) -> Poll<io::Result<T>> {
        if let Some(connection) = &self.connection {
            connection.activity.sent(match &polled {
                Poll::Ready(result) => Some(result.as_ref().map_or(0, size)),
                Poll::Pending => None,
            });
        }
        polled
    }
}

impl AsyncRead for ClientStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buf.filled().len();
        if self.ahead.is_empty() {
            ready!(Pin::new(&mut self.transport).poll_read(cx, buf))?;
        } else {
            self.read_ahead_into(buf);
        }
        if self.connection.as_ref().is_some_and(|connection| connection.activity.received())
            && let Some(escaped) = request_line::escaped(&buf.filled()[start..])
        {
            buf.set_filled(start);
            self.ahead = [&escaped[..], &self.ahead].concat().into();
            self.read_ahead_into(buf);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ClientStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.transport.limit_buffer();
        let polled = Pin::new(&mut self.transport).poll_write(cx, buf);
        self.report(polled, |&size| size)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.transport.limit_buffer();
        let polled = Pin::new(&mut self.transport).poll_write_vectored(cx, bufs);
        self.report(polled, |&size| size)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // hyper flushes each time that it is polled, so this is the place to look for a close.
        self.watch_for_close(cx);
        let polled = Pin::new(&mut self.transport).poll_flush(cx);
        if polled.is_ready() && self.connection.as_ref().is_some_and(|it| it.activity.flushed()) {
            cx.waker().wake_by_ref();
        }
        // A plain socket always reports a flush as done, even while a write is blocked.
        if polled.is_pending() || std::mem::take(&mut self.is_flushing) {
            self.is_flushing = polled.is_pending();
            return self.report(polled, |()| 0);
        }
        polled
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.transport).poll_shutdown(cx);
        self.report(polled, |()| 0)
    }
}

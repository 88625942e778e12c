//! A response body, which drives its connection and then returns that to the pool.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::conn::Conn;
use super::error::ClientError;
use super::pool;
use super::transit::InTransit;
use super::upload::Progress;

const MAX_TRAILER_BYTES: usize = 16 << 10;

pub(crate) struct OriginBody {
    incoming: Incoming,
    /// `None` once the connection has nothing more to read for this body. It is declared last, so that
    /// hyper sees a body that was dropped early before the connection is checked for the pool.
    transfer: Option<Transfer>,
}

struct Transfer {
    /// `None` only while the transfer is dropped.
    conn: Option<Box<Conn>>,
    /// A server may answer while the upload goes on.
    upload: Option<Progress>,
    /// How long the server may pause.
    limit: Duration,
    stalled_since: Option<Instant>,
    _in_transit: InTransit,
}

impl OriginBody {
    pub(super) fn new(
        incoming: Incoming,
        conn: Box<Conn>,
        upload: Option<Progress>,
        limit: Duration,
    ) -> Self {
        if conn.sender.is_ready() {
            pool::put(conn);
            return Self::detached(incoming);
        }
        let (conn, _in_transit) = (Some(conn), InTransit::new());
        let transfer = Transfer { conn, upload, limit, stalled_since: None, _in_transit };
        Self { incoming, transfer: Some(transfer) }
    }

    /// A body of which hyper has read all that there is.
    pub(super) fn detached(incoming: Incoming) -> Self {
        Self { incoming, transfer: None }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if let Some(mut conn) = self.conn.take()
            && conn.is_idle()
        {
            pool::put(conn);
        }
    }
}

impl Body for OriginBody {
    type Data = Bytes;
    type Error = ClientError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, ClientError>>> {
        let Self { incoming, transfer } = self.get_mut();
        let mut poll = |cx: &mut Context<'_>| {
            Pin::new(&mut *incoming).poll_frame(cx).map(|frame| frame.map(checked))
        };
        let Some(Transfer { conn: Some(conn), upload, limit, stalled_since, .. }) = transfer else {
            return poll(cx);
        };
        let mut polled = poll(cx);
        while polled.is_pending() {
            conn.drive(cx);
            polled = poll(cx);
            match *stalled_since {
                _ if polled.is_ready() => {}
                None => {
                    *stalled_since = Some(Instant::now());
                    conn.ask_for_quickack();
                }
                Some(since) => {
                    let since = upload.as_ref().map_or(since, |it| it.state().since.max(since));
                    ready!(conn.timer.poll_until(cx, since + *limit));
                    return Poll::Ready(Some(Err(ClientError::BodyTimeout(*limit))));
                }
            }
        }
        *stalled_since = None;
        if conn.sender.is_ready() {
            *transfer = None;
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}

/// hyper would let the trailers be as large as a head.
fn checked(frame: hyper::Result<Frame<Bytes>>) -> Result<Frame<Bytes>, ClientError> {
    let frame = frame?;
    let fields = frame.trailers_ref().into_iter().flatten();
    if fields.map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>()
        > MAX_TRAILER_BYTES
    {
        return Err(ClientError::Unusable("its trailers exceed 16 KiB"));
    }
    Ok(frame)
}

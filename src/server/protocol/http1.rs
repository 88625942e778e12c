//! HTTP/1. An idle connection is parked: hyper's state and buffers are freed until the next request.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use http::StatusCode;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::stream::{ClientStream, LINGER};
use super::watchdog::{Watchdog, drain_limit};
use crate::server::activity::Phase;
use crate::server::connection::{Connection, InFlight};
use crate::server::{observe, stack};

const PARK_AFTER: Duration = Duration::from_millis(50);
/// A client that shuts down its sending side looks the same as one that has left. It gets its
/// response as long as that does not pause for this long.
const HALF_CLOSE_PATIENCE: Duration = Duration::from_millis(500);
/// hyper buffers this much of a body for the client. A larger `limits.header_bytes` raises it.
const BUFFER: usize = 64 << 10;
/// hyper's default limit. It is not set explicitly, because hyper then allocates for each request.
const HYPER_HEADER_COUNT: usize = 100;

const TIMED_OUT: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
pub(in crate::server) const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 5\r\ncontent-length: 0\r\n\r\n";

pub(super) async fn serve(mut stream: ClientStream, connection: Arc<Connection>) {
    let mut watchdog = Watchdog::new();
    let mut drain = pin!(connection.shared.drain.cancelled());
    let mut wait = connection.limits().header_timeout;
    loop {
        let has_request = poll_fn(|cx| {
            watchdog.listen(cx, drain.as_mut());
            watchdog.note_drain(connection.shared.drain.is_cancelled());
            if !stream.ahead.is_empty() {
                return Poll::Ready(true);
            }
            if let Poll::Ready(has_more) = stream.poll_ahead(cx) {
                return Poll::Ready(has_more);
            }
            watchdog
                .poll(cx, connection.activity.phase(), drain_limit(&connection, wait))
                .map(|()| false)
        });
        if !has_request.await {
            return;
        }
        match Box::pin(exchange(stream, &connection, &mut watchdog)).await {
            Some(parked) => (stream, wait) = (parked, connection.limits().idle_timeout),
            None => return,
        }
    }
}

/// Serves requests until there is a pause, and returns the socket if it is still open.
async fn exchange(
    stream: ClientStream,
    connection: &Arc<Connection>,
    watchdog: &mut Watchdog,
) -> Option<ClientStream> {
    let limits = connection.limits();
    let mut builder = Builder::new();
    builder
        .half_close(true)
        .header_read_timeout(None)
        .max_header_size(limits.header_bytes)
        .max_buf_size(BUFFER.max(limits.header_bytes));
    if limits.header_count != HYPER_HEADER_COUNT {
        builder.max_headers(limits.header_count);
    }
    let service = service_fn(|request| stack::handle(InFlight::new(connection), request));
    let mut http = builder.serve_connection(TokioIo::new(stream), service).with_upgrades();
    let activity = &connection.activity;
    let end = poll_fn(|cx| {
        if let Poll::Ready(result) = Pin::new(&mut http).poll(cx) {
            return Poll::Ready(End::Closed(result.err()));
        }
        let state = activity.phase();
        let limit = match state.0 {
            Phase::Busy if activity.must_finish.get() => return Poll::Pending,
            Phase::Busy => HALF_CLOSE_PATIENCE,
            Phase::Idle => PARK_AFTER,
            Phase::Head => limits.header_timeout,
            Phase::Sending => limits.body_timeout,
        };
        ready!(watchdog.poll(cx, state, limit));
        if state.0 != Phase::Busy || activity.client_has_closed.get() {
            return Poll::Ready(End::TimedOut(state.0));
        }
        if !activity.watches_for_close.get() {
            activity.watches_for_close.set(true);
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    });
    let end = end.await;

    // After an upgrade, the tunnel has the socket.
    let parts = http.into_parts()?;
    let (mut stream, linger) = (parts.io.into_inner(), drain_limit(connection, LINGER));
    match end {
        End::TimedOut(Phase::Idle) => {
            stream.ahead = [parts.read_buf, stream.ahead].concat().into();
            return Some(stream);
        }
        End::TimedOut(Phase::Head) => {
            let cause = "the head took longer than `limits.header_timeout`";
            observe::unparsed(connection, StatusCode::REQUEST_TIMEOUT, cause);
            stream.close(TIMED_OUT, linger).await;
        }
        End::Closed(error) if !activity.must_reset.get() => {
            if let Some(error) = error.filter(hyper::Error::is_parse) {
                let cause = error.to_string();
                let status = match error.is_parse_too_large() {
                    true if cause.contains("URI") => StatusCode::URI_TOO_LONG,
                    true => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
                    false => StatusCode::BAD_REQUEST,
                };
                observe::unparsed(connection, status, &cause);
            }
            stream.close(b"", linger).await;
        }
        _ => stream.reset(),
    }
    None
}

enum End {
    /// hyper has finished with the connection.
    Closed(Option<hyper::Error>),
    /// In `Phase::Busy`, this means that the client has left.
    TimedOut(Phase),
}

/// Answers a connection that is over the limit, without reading its request.
pub(in crate::server) async fn refuse(socket: TcpStream) {
    ClientStream::new(socket).close(FULL, LINGER).await;
}

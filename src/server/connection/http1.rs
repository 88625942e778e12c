//! HTTP/1. An idle connection is parked: hyper and its buffers go, and only the socket waits.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use hyper::server::conn::http1::Builder;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::activity::Phase;
use super::watchdog::Watchdog;
use super::wire::Wire;
use super::{Connection, service};

const PARK_AFTER: Duration = Duration::from_millis(50);
/// The most of a body that waits for the client, unless the header limit needs more.
const BUFFER: usize = 256 << 10;
/// hyper keeps this many fields on the stack, and allocates if told any number.
const HYPER_HEADER_COUNT: usize = 100;

const TIMED_OUT: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 5\r\ncontent-length: 0\r\n\r\n";

pub(super) async fn serve(mut wire: Wire, connection: Arc<Connection>) {
    let mut watchdog = Watchdog::new();
    let mut drain = pin!(connection.shared.drain.begun());
    let mut wait = connection.limits().header_timeout;
    loop {
        let has_request = poll_fn(|cx| {
            watchdog.listen(cx, drain.as_mut());
            watchdog.note_drain(connection.shared.drain.has_begun());
            if !wire.ahead.is_empty() {
                return Poll::Ready(true);
            }
            if let Poll::Ready(has_more) = wire.poll_ahead(cx) {
                return Poll::Ready(has_more);
            }
            watchdog
                .poll(cx, connection.activity.phase(), connection.patience(wait))
                .map(|()| false)
        });
        if !has_request.await {
            return;
        }
        match Box::pin(exchange(wire, &connection, &mut watchdog)).await {
            Some(parked) => (wire, wait) = (parked, connection.limits().idle_timeout),
            None => return,
        }
    }
}

/// Serves requests until there is a pause, and returns the socket if it is still open.
async fn exchange(
    wire: Wire,
    connection: &Arc<Connection>,
    watchdog: &mut Watchdog,
) -> Option<Wire> {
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
    let mut http =
        builder.serve_connection(TokioIo::new(wire), service(connection)).with_upgrades();
    let expired = poll_fn(|cx| {
        if Pin::new(&mut http).poll(cx).is_ready() {
            return Poll::Ready(None);
        }
        let state = connection.activity.phase();
        let limit = match state.0 {
            Phase::Busy => return Poll::Pending,
            Phase::Idle => PARK_AFTER,
            Phase::Head => limits.header_timeout,
            Phase::Sending => limits.body_timeout,
        };
        watchdog.poll(cx, state, limit).map(|()| Some(state.0))
    });
    let expired = expired.await;

    // After an upgrade, the tunnel has the socket.
    let parts = http.into_parts()?;
    let mut wire = parts.io.into_inner();
    match expired {
        Some(Phase::Idle) => {
            wire.ahead = [parts.read_buf, wire.ahead].concat().into();
            return Some(wire);
        }
        Some(Phase::Head) => wire.close(TIMED_OUT).await,
        None if !connection.activity.must_reset() => wire.close(b"").await,
        _ => wire.reset(),
    }
    None
}

/// Answers a connection that is over the limit, without reading its request.
pub(in crate::server) async fn refuse(socket: TcpStream) {
    Wire::new(socket).close(FULL).await;
}

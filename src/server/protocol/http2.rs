//! Serves an HTTP/2 connection, and ends it or one of its streams when the client stalls.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::rt::Executor;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::time::Instant;

use super::stream::{ClientStream, LINGER};
use super::watchdog::{Watchdog, drain_limit};
use crate::proxy::client::{LazyTimer, read_size};
use crate::server::activity::Phase;
use crate::server::connection::{Connection, InFlight};
use crate::server::stack;

/// How long an idle client has to acknowledge GOAWAY.
const GOODBYE: Duration = Duration::from_secs(5);
/// How much of one response h2 buffers for the client. It is less while many responses are in
/// transit.
const SEND_BUFFER: usize = 32 << 10;
/// How much of one upload a client may send before canonry has passed it on.
const STREAM_WINDOW: u32 = 256 << 10;
/// Room for several stalled uploads, so that they cannot block the connection's other requests.
const CONNECTION_WINDOW: u32 = 8 * STREAM_WINDOW;
/// A client that was sent this much may need long to read it all from the kernel's buffers.
const MUCH_DATA: u32 = 64 << 10;

pub(super) async fn serve(mut stream: ClientStream, connection: Arc<Connection>) {
    connection.activity.is_opaque.set(true);
    // An HTTP/2 client sends window updates as it reads. At a closed socket they would cause a reset,
    // which discards the rest of its download. So the socket stays open until the client closes it.
    match exchange(&mut stream, &connection).await {
        Some(Ok(())) => {
            stream.close(b"", patience(&connection, drain_limit(&connection, LINGER))).await;
        }
        Some(Err(_)) => stream.close(b"", drain_limit(&connection, LINGER)).await,
        None => {}
    }
}

/// How long to wait for a client at the end of its connection.
fn patience(connection: &Connection, usual: Duration) -> Duration {
    match connection.activity.bytes_sent() {
        MUCH_DATA.. => connection.limits().body_timeout.max(usual),
        _ => usual,
    }
}

/// Serves requests until the connection ends. `None` if the client has stalled.
async fn exchange(
    stream: &mut ClientStream,
    connection: &Arc<Connection>,
) -> Option<hyper::Result<()>> {
    let limits = connection.limits();
    let service = service_fn(|request| stack::handle_stream(InFlight::new(connection), request));
    let http = Builder::new(Streams(Arc::clone(connection)))
        .max_concurrent_streams(limits.h2_streams)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_pending_accept_reset_streams(limits.h2_resets)
        .max_local_error_reset_streams(limits.h2_resets)
        .max_header_list_size(u32::try_from(limits.header_bytes).unwrap_or(u32::MAX))
        .max_send_buf_size(SEND_BUFFER.min(read_size()))
        .serve_connection(TokioIo::new(stream), service);
    let mut http = pin!(http);
    let mut drain = pin!(connection.shared.drain.cancelled());
    let (mut watchdog, mut is_closing, mut is_stale) = (Watchdog::new(), false, false);
    poll_fn(|cx| {
        watchdog.listen(cx, drain.as_mut());
        loop {
            if !is_closing && (is_stale || connection.shared.drain.is_cancelled()) {
                http.as_mut().graceful_shutdown();
                watchdog.restart();
                is_closing = true;
            }
            if let Poll::Ready(result) = http.as_mut().poll(cx) {
                return Poll::Ready(Some(result));
            }
            // Frames between requests, such as pings, do not keep a connection alive.
            let (phase, progress) = connection.activity.phase();
            let phase = if phase == Phase::Head { Phase::Idle } else { phase };
            let limit = match phase {
                Phase::Sending => limits.body_timeout,
                _ if is_closing => patience(connection, GOODBYE),
                _ => limits.idle_timeout,
            };
            ready!(watchdog.poll(cx, (phase, progress), limit));
            match phase {
                // Requests run in tasks of their own, whose end may not wake this one.
                Phase::Busy => watchdog.restart(),
                Phase::Idle if !is_closing => is_stale = true,
                _ => return Poll::Ready(None),
            }
        }
    })
    .await
}

/// Runs each stream in a task of its own.
#[derive(Clone)]
struct Streams(Arc<Connection>);

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let connection = Arc::clone(&self.0);
        tokio::spawn(StallGuard {
            stream,
            connection,
            deadline: None,
            timer: LazyTimer::default(),
        });
    }
}

pin_project_lite::pin_project! {
    /// A client can stall one response by flow control, while the socket and its other streams move.
    /// hyper then stops asking the body for data. After `limits.body_timeout` this drops the stream,
    /// which resets it.
    struct StallGuard<F> {
        #[pin]
        stream: F,
        connection: Arc<Connection>,
        deadline: Option<Instant>,
        timer: LazyTimer,
    }
}

impl<F: Future<Output = ()>> Future for StallGuard<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        // A connection's streams share one thread, so only this one's body can set the flag meanwhile.
        let activity = &this.connection.activity;
        activity.body_was_polled.set(false);
        if this.stream.poll(cx).is_ready() {
            return Poll::Ready(());
        }
        if activity.body_was_polled.get() {
            let deadline = || Instant::now() + this.connection.limits().body_timeout;
            *this.deadline = activity.body_gave_data.get().then(deadline);
        }
        this.deadline.map_or(Poll::Pending, |deadline| this.timer.poll_until(cx, deadline))
    }
}

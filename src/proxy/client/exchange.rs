//! One request and the head of its response.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::request::Parts;
use http::{Response, StatusCode};
use http_body::Body;
use hyper::body::Incoming;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;

use super::body::OriginBody;
use super::conn::{Conn, PoolKey, Upgraded};
use super::connect::Client;
use super::error::ClientError;
use super::fields::{is_event_stream, settle_length};
use super::pool;
use super::queue::Place;
use super::upload::{self, Awaits, BoxBody, Progress};
use super::yield_now::yield_now;

/// How long an abandoned request keeps its place if the server neither answers nor closes.
const ABANDONED_FOR: Duration = Duration::from_secs(1);
/// An origin that is silent for this long is assumed not to know `Expect: 100-continue`.
const CONTINUE_WAIT: Duration = Duration::from_secs(1);
/// Reading a larger body fills the processor's caches, so other ready tasks read theirs before any goes on.
const SMALL_BODY: u64 = 8 << 10;

/// How long each side may be silent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    /// For the origin, before its response and between the parts of its body.
    pub(crate) response: Duration,
    /// For the origin, between the events of an event stream.
    pub(crate) stream: Duration,
    /// For the client, within its upload.
    pub(crate) upload: Duration,
}

impl Timeouts {
    pub(crate) fn uniform(limit: Duration) -> Self {
        Self { response: limit, stream: limit, upload: limit }
    }
}

/// Who else may use a request's connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Affinity {
    Shared,
    /// The request says `Connection: close`.
    Nobody,
    /// The request logs the connection itself in, as NTLM and Negotiate do (RFC 4559). While the
    /// server answers 401, the connection waits for the next step from the client connection with
    /// this number. After any other answer it is closed, since a proxy in front may send another
    /// visitor's request over the same client connection.
    Login(Option<u64>),
}

/// Marks a response that came after the whole of its request's body was read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UploadFinished;

impl Client {
    /// Sends `head` unchanged, except for the fields that frame the body. It must have a `Host`
    /// header.
    pub(crate) async fn send(
        &self,
        head: &Parts,
        body: Option<BoxBody>,
        timeouts: Timeouts,
    ) -> Result<Response<OriginBody>, ClientError> {
        self.send_with(head, body, timeouts, None, Affinity::Shared).await
    }

    /// Like `send`. The `place` is given up when the head of the response has come.
    pub(crate) async fn send_with(
        &self,
        head: &Parts,
        mut body: Option<BoxBody>,
        timeouts: Timeouts,
        place: Option<Place>,
        affinity: Affinity,
    ) -> Result<Response<OriginBody>, ClientError> {
        let owner = if let Affinity::Login(owner) = affinity { owner } else { None };
        let key = PoolKey { server: self.id(), owner };
        let is_repeatable = body.is_none() && head.method.is_idempotent();
        yield_now().await;
        let mut pending = Pending { conn: pool::take(key, Instant::now()), place };
        let (mut response, mut conn, upload) = loop {
            let is_pooled = pending.conn.is_some();
            let conn = match pending.conn.take() {
                Some(conn) => conn,
                // Boxed, so that the usual request does not carry room for a TLS handshake.
                None => Box::pin(self.connect()).await?,
            };
            let conn = pending.conn.insert(conn);
            let (request, upload) = upload::request(head, body.take());
            let (mut response, sent) = (pin!(conn.sender.send_request(request)), Instant::now());
            let outcome = poll_fn(|cx| {
                poll_head(conn, response.as_mut(), upload.as_ref(), sent, &timeouts, cx)
            })
            .await;
            match (outcome, pending.conn.take()) {
                (Ok(response), Some(conn)) => break (response, conn, upload),
                // The server may have closed a pooled connection just as it was taken.
                (Err(ClientError::Closed(_)), _) if is_pooled && is_repeatable => {}
                (outcome, _) => drop(outcome?),
            }
        };

        let status = response.status();
        if status == StatusCode::SWITCHING_PROTOCOLS {
            response.extensions_mut().insert(Upgraded::new(*conn));
            return Ok(response.map(OriginBody::detached));
        }
        let ends_cleanly = settle_length(status, response.headers_mut(), conn.take_saw_length());
        let login_goes_on = owner.is_some() && status == StatusCode::UNAUTHORIZED;
        if !ends_cleanly || (affinity != Affinity::Shared && !login_goes_on) {
            conn.idle_timeout = Duration::ZERO;
        }
        conn.pool = key;
        if let Some(upload) = &upload {
            if upload.state().has_read_body {
                response.extensions_mut().insert(UploadFinished);
            } else if status.is_success() {
                upload.proceed();
            }
        }
        let is_stream = is_event_stream(response.headers());
        let limit = if is_stream { timeouts.stream } else { timeouts.response };
        let response = response.map(|incoming| OriginBody::new(incoming, conn, upload, limit));
        drop(pending);
        if response.body().size_hint().upper().is_none_or(|size| size > SMALL_BODY) {
            yield_now().await;
        }
        Ok(response)
    }
}

/// Drives `conn` until the head of the final response is there, or one side has been silent too long.
/// Interim responses do not extend the wait, however many there are.
fn poll_head(
    conn: &mut Conn,
    mut response: Pin<&mut impl Future<Output = hyper::Result<Response<Incoming>>>>,
    upload: Option<&Progress>,
    sent: Instant,
    timeouts: &Timeouts,
    cx: &mut Context<'_>,
) -> Poll<Result<Response<Incoming>, ClientError>> {
    loop {
        conn.drive(cx);
        if let Poll::Ready(outcome) = response.as_mut().poll(cx) {
            return Poll::Ready(outcome.map_err(ClientError::from));
        }
        let state = upload.map(|upload| *upload.state());
        let (awaits, since) = state.map_or((Awaits::Server, sent), |it| (it.awaits, it.since));
        let (limit, error) = match awaits {
            Awaits::Server => {
                (timeouts.response, Some(ClientError::ResponseTimeout(timeouts.response)))
            }
            Awaits::Client => (timeouts.upload, Some(ClientError::UploadTimeout(timeouts.upload))),
            Awaits::Continue => (CONTINUE_WAIT, None),
        };
        ready!(conn.timer.poll_until(cx, since + limit));
        match error {
            Some(error) => return Poll::Ready(Err(error)),
            None => upload.into_iter().for_each(Progress::proceed),
        }
    }
}

/// A request that is at the server. Dropping this with the connection in it abandons the request.
struct Pending {
    conn: Option<Box<Conn>>,
    place: Option<Place>,
}

impl Drop for Pending {
    /// PHP goes on rendering for a visitor who has left. If the place were free at once, impatient
    /// visitors could pile up any amount of work. So it is kept until the server answers or closes too.
    fn drop(&mut self) {
        if let (Some(conn), Some(place)) = (self.conn.take(), self.place.take())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(tokio::time::timeout(ABANDONED_FOR, async move {
                let _place = place;
                let (mut socket, _) = conn.into_socket();
                socket.shutdown().await?;
                socket.read_u8().await
            }));
        }
    }
}

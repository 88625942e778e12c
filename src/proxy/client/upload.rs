//! A request's body. It notes which side the exchange is waiting for, so that a stall is blamed rightly.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, COOKIE, EXPECT, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use tokio::time::Instant;

use super::error::BoxError;

pub(crate) type BoxBody = UnsyncBoxBody<Bytes, BoxError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaits {
    /// The server has to take more bytes, or to answer.
    Server,
    /// The server has to say `100 Continue`. Reading the body would send one to the client.
    Continue,
    Client,
}

#[derive(Clone, Copy)]
pub(super) struct State {
    pub(super) awaits: Awaits,
    /// When the upload last moved.
    pub(super) since: Instant,
    pub(super) has_read_body: bool,
}

/// Shows the state of an upload after hyper has taken its body.
#[derive(Clone)]
pub(super) struct Progress(Arc<Mutex<State>>);

impl Progress {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops waiting for `100 Continue`.
    pub(super) fn proceed(&self) {
        let mut state = self.state();
        if state.awaits == Awaits::Continue {
            (state.awaits, state.since) = (Awaits::Server, Instant::now());
        }
    }
}

/// `None` for a request without a body.
pub(super) struct Upload(Option<(BoxBody, Progress)>);

/// The request for hyper. Its framing comes from the body and not from the fields, so the server
/// cannot disagree on where the request ends.
pub(super) fn request(head: &Parts, body: Option<BoxBody>) -> (Request<Upload>, Option<Progress>) {
    let mut headers = head.headers.clone();
    let was_framed =
        headers.remove(CONTENT_LENGTH).is_some() | headers.remove(TRANSFER_ENCODING).is_some();
    match body.as_ref().map(|body| body.size_hint().exact()) {
        Some(Some(length)) => drop(headers.insert(CONTENT_LENGTH, length.into())),
        Some(None) => drop(headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"))),
        None => {
            headers.remove(EXPECT);
            // Some servers answer 411 to a POST that states no length.
            if was_framed || !head.method.is_safe() {
                headers.insert(CONTENT_LENGTH, 0.into());
            }
        }
    }
    let progress = body.as_ref().map(|body| {
        let awaits = if headers.contains_key(EXPECT) { Awaits::Continue } else { Awaits::Server };
        let state = State { awaits, since: Instant::now(), has_read_body: body.is_end_stream() };
        Progress(Arc::new(state.into()))
    });
    let mut request = Request::new(Upload(body.zip(progress.clone())));
    *request.method_mut() = head.method.clone();
    *request.uri_mut() = head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
    *request.headers_mut() = headers;
    if let Some(progress) = progress.clone() {
        hyper::ext::on_informational(&mut request, move |response| {
            if response.status() == StatusCode::CONTINUE {
                progress.proceed();
            }
        });
    }
    (request, progress)
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some((body, progress)) = &mut self.0 else { return Poll::Ready(None) };
        let mut state = progress.state();
        // No waker is needed, since whoever calls `proceed` polls the connection afterwards.
        if state.awaits == Awaits::Continue {
            return Poll::Pending;
        }
        let mut polled = Pin::new(&mut *body).poll_frame(cx);
        let awaits = if polled.is_ready() { Awaits::Server } else { Awaits::Client };
        if polled.is_ready() || awaits != state.awaits {
            (state.awaits, state.since) = (awaits, Instant::now());
        }
        state.has_read_body = body.is_end_stream() || matches!(polled, Poll::Ready(None));
        if let Poll::Ready(Some(Ok(frame))) = &mut polled
            && let Some(trailers) = frame.trailers_mut()
        {
            // hyper drops the other fields that must not be in a trailer (RFC 9110, 6.5.1).
            trailers.remove(COOKIE);
            state.has_read_body = true;
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|(body, _)| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map_or(SizeHint::with_exact(0), |(body, _)| body.size_hint())
    }
}

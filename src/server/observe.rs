//! Follows a request to the last byte of its response, for the metrics, the timeouts and the access log.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode, Version};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;

use super::connection::{Connection, InFlight};
use super::request_info::RequestInfo;
use crate::config::{Config, LogTarget};
use crate::engine::policy::{Reasons, Verdict};
use crate::proxy::client::{BoxError, read_size};
use crate::proxy::{GiveUp, SiteBody};
use crate::server::telemetry::AccessLine;

/// nginx's status for a client that left before its answer. It is only logged, never sent.
const CLIENT_LEFT: u16 = 499;
/// HTTP/2 gets data a frame at a time, so that a slow client's progress shows.
const HTTP2_PIECE: usize = 16 << 10;
/// The most of a response that is read and discarded, so that the origin can finish its work.
const MAX_DISCARDED: usize = 16 << 20;

/// One request and its response. Dropping it writes the access line.
pub(super) struct Exchange {
    pub(super) info: RequestInfo,
    pub(super) in_flight: InFlight,
    /// `None` until the response is given to hyper.
    status: Option<StatusCode>,
    body: SiteBody,
    /// Taken from the body, and not yet given to hyper.
    rest: Bytes,
    bytes: u64,
    /// The origin's response is to be read to its end, even if the client leaves.
    must_finish: bool,
    /// The body has said that there is no more, without an error.
    has_ended: bool,
}

impl Exchange {
    /// The exchange is boxed, since hyper moves it often.
    pub(super) fn begin<B>(
        in_flight: InFlight,
        request: &Request<B>,
        config: &Config,
    ) -> Box<Self> {
        Box::new(Self {
            info: RequestInfo::new(request, &in_flight.connection().peer, config),
            in_flight,
            status: None,
            body: SiteBody::default(),
            rest: Bytes::new(),
            bytes: 0,
            must_finish: false,
            has_ended: false,
        })
    }

    /// The body is `start`, and then `body`.
    pub(super) fn with_body(
        mut self: Box<Self>,
        start: Bytes,
        body: SiteBody,
        must_finish: bool,
    ) -> Observed {
        (self.rest, self.body, self.must_finish) = (start, body, must_finish);
        Observed(Some(self))
    }

    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let connection = self.in_flight.connection();
        let is_http2 = self.info.version == Version::HTTP_2;
        // hyper would buffer 64 KiB for each slow client, which is too much when there are thousands.
        if !is_http2 && connection.activity.must_flush_first(read_size() / 2) {
            return Poll::Pending;
        }
        let mut polled = match self.rest.is_empty() {
            true => Pin::new(&mut self.body).poll_frame(cx),
            false => Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.rest))))),
        };
        connection.activity.body_was_polled.set(true);
        connection.activity.body_gave_data.set(polled.is_ready());
        match &mut polled {
            Poll::Ready(Some(Ok(frame))) => {
                if let Some(data) = frame.data_mut() {
                    if is_http2 && data.len() > HTTP2_PIECE {
                        self.rest = data.split_off(HTTP2_PIECE);
                    }
                    connection.activity.buffered(data.len());
                    self.bytes += data.len() as u64;
                    if let Some(copier) = &connection.shared.outputs.copier {
                        copier.extend(&mut self.info.copy, data);
                    }
                }
            }
            Poll::Ready(Some(Err(error))) => {
                self.must_finish = false;
                self.info.failed(&**error, &connection.shared.outputs);
                // An HTTP/1.0 body may end with its connection, so only a reset shows that it is cut short.
                connection.activity.must_reset.set(self.info.version == Version::HTTP_10);
            }
            Poll::Ready(None) => (self.must_finish, self.has_ended) = (false, true),
            Poll::Pending => {}
        }
        polled
    }

    /// Reads the rest of a response whose client has left. Otherwise PHP would end the script when
    /// it next writes, perhaps halfway through an order.
    async fn discard_body(mut self: Box<Self>) {
        let limit = self.in_flight.connection().limits().body_timeout;
        let discard = async {
            let mut discarded = 0;
            while let Some(Ok(frame)) = self.body.frame().await
                && discarded < MAX_DISCARDED
            {
                discarded += frame.data_ref().map_or(0, Bytes::len);
            }
        };
        let _ = tokio::time::timeout(limit, discard).await;
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let outputs = &self.in_flight.connection().shared.outputs;
        if let (Some(copy), Some(copier)) = (self.info.copy.take(), &outputs.copier) {
            copier.finish(
                copy,
                self.has_ended || (self.rest.is_empty() && self.body.is_end_stream()),
            );
        }
        if self.status.is_none() {
            outputs.metrics.request(CLIENT_LEFT, self.info.started.elapsed());
            outputs.metrics.requests_abandoned.inc();
        }
        if let Some(format) = self.info.log {
            let status = self.status.map_or(CLIENT_LEFT, u16::from);
            self.info.write_access_line(format, status, self.bytes, outputs);
        }
    }
}

/// A response's body. It is `None` only while it is dropped.
pub(super) struct Observed(Option<Box<Exchange>>);

/// Counts a response that is about to be sent to a client that is still there.
pub(super) fn begin_sending(mut response: Response<Observed>) -> Response<Observed> {
    let (status, given_up) = (response.status(), response.extensions().get::<GiveUp>().copied());
    if let Some(exchange) = &mut response.body_mut().0 {
        exchange.status = Some(status);
        let (info, metrics) =
            (&exchange.info, &exchange.in_flight.connection().shared.outputs.metrics);
        metrics.request(status.as_u16(), info.started.elapsed());
        if let (Verdict::Redirect(redirect), false) = (&info.verdict, info.is_dry_run) {
            metrics.redirect(redirect.reasons);
        }
        if let Some(cause) = given_up {
            metrics.fold_given_up(cause.names().0);
        }
    }
    response
}

impl Body for Observed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        self.0.as_mut().map_or(Poll::Ready(None), |exchange| exchange.poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|it| it.rest.is_empty() && it.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        let size = self
            .0
            .as_ref()
            .and_then(|it| Some(it.body.size_hint().exact()? + it.rest.len() as u64));
        size.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}

impl Drop for Observed {
    fn drop(&mut self) {
        if let Some(exchange) =
            self.0.take().filter(|it| it.must_finish && !it.body.is_end_stream())
        {
            tokio::spawn(exchange.discard_body());
        }
    }
}

/// Counts and logs a request that was refused before its head could be read.
pub(super) fn unparsed(connection: &Connection, status: StatusCode, cause: &str) {
    let (outputs, config) = (&connection.shared.outputs, &connection.shared.live.load().config);
    outputs.metrics.request(status.as_u16(), Duration::ZERO);
    let line = AccessLine {
        client: connection.peer.address,
        method: "-",
        url: "-",
        protocol: "HTTP/1.1",
        status: status.as_u16(),
        bytes: 0,
        duration: Duration::ZERO,
        action: "reject",
        reasons: Reasons::default(),
        location: None,
        error: Some(cause),
        referrer: None,
        user_agent: None,
    };
    if config.access_log != LogTarget::Off {
        outputs.access.line(|out| line.write(config.log_format, out));
    }
}

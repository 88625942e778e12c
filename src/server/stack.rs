//! The way of one request: observe, admit, ACME challenge, then its site's service.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::Either;
use futures_util::{FutureExt, TryFutureExt};
use http::header::{
    ALLOW, CONNECTION, CONTENT_LENGTH, MAX_FORWARDS, RETRY_AFTER, STRICT_TRANSPORT_SECURITY,
};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::admit;
use super::connection::{Connection, InFlight};
use super::observe::{Exchange, Observed, begin_sending};
use super::outputs::Outputs;
use super::request_body::RequestBody;
use super::request_info::RequestInfo;
use crate::client::{ClientError, UploadFinished, is_event_stream, yield_now};
use crate::policy::{Target, Verdict};
use crate::proxy::{self, SiteBody as Body, Sites};

const UNUSABLE: &str = "the site's server gave no usable answer";
const SMALL_BODY: u64 = 32 << 10;
/// How long the head of an early refusal waits for its body.
const GATHER_TIME: Duration = Duration::from_secs(1);

/// Dropping the future cancels the request.
pub(super) fn handle(
    in_flight: InFlight,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Observed>, Infallible>> {
    respond(in_flight, request).map(|response| Ok(begin_sending(response)))
}

/// Like `handle`, for HTTP/2. hyper drops the future when the client resets its stream, so a request
/// that must run to its end gets a task of its own.
pub(super) fn handle_stream(
    in_flight: InFlight,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Observed>, tokio::task::JoinError>> {
    // Such tasks outlive their streams, so `limits.h2_streams` does not bound them by itself.
    let connection = in_flight.connection();
    let has_room = || connection.activity.requests() / 2 <= connection.limits().h2_streams;
    if must_finish(request.method()) && has_room() {
        Either::Left(tokio::spawn(respond(in_flight, request)).map_ok(begin_sending))
    } else {
        // Boxed, because hyper and tokio copy the future several times on its way into a task.
        Either::Right(Box::pin(respond(in_flight, request)).map(|it| Ok(begin_sending(it))))
    }
}

/// Beacons and WordPress's cron hang up as soon as they have sent their request.
fn must_finish(method: &Method) -> bool {
    !Target::navigates(method)
}

async fn respond(in_flight: InFlight, request: Request<Incoming>) -> Response<Observed> {
    let live = in_flight.connection().shared.live.load_full();
    let mut exchange = Exchange::begin(in_flight, &request, &live.config);
    let Exchange { info, in_flight, .. } = &mut *exchange;
    let (connection, mut request) = (in_flight.connection(), RequestBody::wrap(request));
    let (has_body, must_finish) = (!request.body().is_end_stream(), must_finish(request.method()));

    let mut response = match answer_at_once(&mut request, info, connection, &live) {
        Some(response) => response,
        None => {
            let upgrade = info.is_upgrade.then(|| hyper::upgrade::on(&mut request));
            connection.activity.must_finish.set(must_finish);
            let mut response = serve_site(&live, request, info, &connection.shared.outputs).await;
            connection.activity.must_finish.set(false);
            if let Some(client) = upgrade
                && let Some(origin) = response.extensions_mut().remove()
            {
                connection.activity.is_opaque.set(true);
                // The client's end of the tunnel holds the connection, so a drain waits for it.
                tokio::spawn(proxy::tunnel(client, origin, live.config.limits.stream_timeout));
            }
            response
        }
    };
    let is_early = has_body && response.extensions().get::<UploadFinished>().is_none();
    let mut start = Bytes::new();
    if is_early
        && must_finish
        && info.version == Version::HTTP_2
        && response.status().as_u16() >= 300
    {
        start = Box::pin(gather(&mut response, info, &connection.shared.outputs)).await;
    }
    if response.status().as_u16() >= 400 {
        add_hsts(&mut response, info, &live);
    }

    if info.version == Version::HTTP_2 {
        if info.method == Method::HEAD {
            drop_body(&mut response);
        }
    } else {
        // After a malformed request, nothing more on its connection can be trusted to be in step.
        let is_malformed = matches!(info.verdict, Verdict::Reject { status, .. } if status != StatusCode::MISDIRECTED_REQUEST);
        // hyper closes a connection whose request was not read to its end, and the client must know.
        let is_last = is_malformed || is_early || connection.shared.drain.has_begun();
        if is_last && response.status() != StatusCode::SWITCHING_PROTOCOLS {
            response.headers_mut().append(CONNECTION, HeaderValue::from_static("close"));
        }
        // HTTP/2 gathers its writes anyway, and a large body is best sent while it is still in the cache.
        if response.body().size_hint().upper().is_some_and(|size| size <= SMALL_BODY) {
            yield_now().await;
        }
    }
    let must_finish = must_finish && !is_event_stream(response.headers());
    response.map(|body| exchange.with_body(start, body, must_finish))
}

/// The response to a request that no site gets to see.
fn answer_at_once<B>(
    request: &mut Request<B>,
    info: &mut RequestInfo,
    connection: &Connection,
    live: &Sites,
) -> Option<Response<Body>> {
    if let Err((status, cause)) = admit::admit(request, info, connection, live) {
        info.verdict = Verdict::Reject { status, cause };
        return Some(Body::refusal(status, cause));
    }
    let challenge = connection.shared.challenges.answer(request.uri().path());
    challenge.map(|it| Response::new(Body::own(it.into()))).or_else(|| count_forward(request))
}

/// Counts `Max-Forwards` down, and answers if canonry is the last hop (RFC 9110, 7.6.2).
fn count_forward<B>(request: &mut Request<B>) -> Option<Response<Body>> {
    if !matches!(*request.method(), Method::OPTIONS | Method::TRACE) {
        return None;
    }
    let left: u64 = request.headers().get(MAX_FORWARDS)?.to_str().ok()?.parse().ok()?;
    if left > 0 {
        request.headers_mut().insert(MAX_FORWARDS, (left - 1).into());
        return None;
    }
    let mut response = match *request.method() {
        // An echo would show cookies to scripts.
        Method::TRACE => Body::refusal(StatusCode::METHOD_NOT_ALLOWED, "requests are not echoed"),
        _ => Response::default(),
    };
    let methods = HeaderValue::from_static("GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS");
    response.headers_mut().insert(ALLOW, methods);
    Some(response)
}

/// Takes the start of the body of an early refusal, which is usually all of it. curl cuts its HTTP/2
/// upload short on seeing the status, and h2 then resets the stream along with whatever of the response
/// is still to come. So head and body must leave together.
async fn gather(response: &mut Response<Body>, info: &mut RequestInfo, outputs: &Outputs) -> Bytes {
    let (mut start, deadline) = (Vec::new(), tokio::time::Instant::now() + GATHER_TIME);
    while start.len() as u64 <= SMALL_BODY
        && let Ok(frame) = tokio::time::timeout_at(deadline, response.body_mut().frame()).await
    {
        match frame {
            Some(Ok(frame)) => start.extend(frame.into_data().unwrap_or_default()),
            Some(Err(error)) => {
                info.failed(&*error, outputs);
                *response = Body::refusal(StatusCode::BAD_GATEWAY, UNUSABLE);
                return Bytes::new();
            }
            None => {
                *response.body_mut() = Body::default();
                break;
            }
        }
    }
    start.into()
}

/// The redirect layer adds it to the origin's responses and to redirects, but not to canonry's errors.
fn add_hsts(response: &mut Response<Body>, info: &RequestInfo, live: &Sites) {
    let policy = live.site_for(info.authority()).policy();
    if let Some(hsts) = policy.hsts()
        && info.https
        && !policy.is_dry_run()
        && !matches!(info.verdict, Verdict::Foreign)
    {
        response.headers_mut().insert(STRICT_TRANSPORT_SECURITY, hsts.clone());
    }
}

/// For a HEAD request hyper does this by itself only in HTTP/1.
fn drop_body(response: &mut Response<Body>) {
    if let Some(length @ 1..) = std::mem::take(response.body_mut()).size_hint().exact() {
        response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
    }
}

async fn serve_site(
    live: &Sites,
    request: Request<RequestBody>,
    info: &mut RequestInfo,
    outputs: &Outputs,
) -> Response<Body> {
    let site = live.site_for(info.authority());
    let is_recorded = live.config.findings.private || !site.policy().is_private(request.headers());
    let (verdict, result) = site.call(request).await;
    (info.verdict, info.is_dry_run) = (verdict, site.policy().is_dry_run());
    let mut response = result.unwrap_or_else(|error| rescue(&error, info, outputs));
    if is_recorded {
        info.record(site.policy(), &mut response, outputs);
    }
    response
}

/// The visitor learns which side failed; the cause, which names the origin's address, goes to the log.
fn rescue(error: &ClientError, info: &mut RequestInfo, outputs: &Outputs) -> Response<Body> {
    info.failed(error, outputs);
    if error.is_overload() {
        outputs.overloaded(error);
        let mut response =
            Body::refusal(StatusCode::SERVICE_UNAVAILABLE, "the site is busy; try again shortly");
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("5"));
        return response;
    }
    let (status, summary) = match error {
        ClientError::UploadTimeout(_) => {
            (StatusCode::REQUEST_TIMEOUT, "the request's body stalled")
        }
        ClientError::UploadBroken(_) => (StatusCode::BAD_REQUEST, "the request's body is broken"),
        ClientError::LengthRequired => {
            (StatusCode::LENGTH_REQUIRED, "a body this large needs a Content-Length")
        }
        _ if error.origin_fault() == Some("timeout") => {
            (StatusCode::GATEWAY_TIMEOUT, "the site's server did not answer in time")
        }
        _ => (StatusCode::BAD_GATEWAY, UNUSABLE),
    };
    Body::refusal(status, summary)
}

//! The way of one request through the server. [`respond`] applies these layers, each of which has one
//! concern and needs no socket:
//!
//! - `admit` refuses what is malformed, and `max_forwards` answers if canonry is the last hop.
//! - The site's own service answers everything else, and `rescue` turns its errors into responses.
//! - `early_answer`, `hsts`, `head` and `keep_alive` then adjust the response.

mod admit;
mod early_answer;
mod head;
mod hsts;
mod keep_alive;
mod max_forwards;
mod rescue;

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::future::Either;
use futures_util::{FutureExt, TryFutureExt};
use http::{Method, Request, Response, Version};
use http_body::Body as _;
use hyper::body::Incoming;

use super::connection::{Connection, InFlight};
use super::observe::{Exchange, Observed, begin_sending};
use super::request_body::RequestBody;
use super::request_info::RequestInfo;
use crate::engine::policy::{Target, Verdict};
use crate::proxy::client::{UploadFinished, is_event_stream, yield_now};
use crate::proxy::{self, SiteBody, Sites};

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
        None => serve_site(request, info, connection, &live).await,
    };
    let is_early = has_body && response.extensions().get::<UploadFinished>().is_none();
    let mut start = Bytes::new();
    if is_early && must_finish && early_answer::needs_gathering(info.version, response.status()) {
        start = Box::pin(early_answer::gather(response.body_mut())).await.unwrap_or_else(|error| {
            info.failed(&*error, &connection.shared.outputs);
            response = rescue::unusable();
            Bytes::new()
        });
    }
    hsts::add_to_error(
        &mut response,
        || live.site_for(info.authority()).policy(),
        info.https,
        &info.verdict,
    );
    if info.version == Version::HTTP_2 {
        head::drop_body(&mut response, &info.method);
    } else {
        let must_close = is_early || connection.shared.drain.is_cancelled();
        keep_alive::announce_close(&mut response, &info.verdict, must_close);
        yield_now().await;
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
) -> Option<Response<SiteBody>> {
    if let Err((status, cause)) = admit::admit(request, info, connection, live) {
        info.verdict = Verdict::Reject { status, cause };
        return Some(SiteBody::refusal(status, cause));
    }
    match connection.shared.challenges.answer(request.uri().path()) {
        Some(proof) => Some(Response::new(SiteBody::own(proof.into()))),
        None => max_forwards::count_down(request),
    }
}

/// Has the request's site answer it, records the outcome, and starts the tunnel after an upgrade.
async fn serve_site(
    mut request: Request<RequestBody>,
    info: &mut RequestInfo,
    connection: &Connection,
    live: &Sites,
) -> Response<SiteBody> {
    let (site, outputs) = (live.site_for(info.authority()), &connection.shared.outputs);
    let is_recorded = live.config.findings.private || !site.policy().is_private(request.headers());
    let upgrade = info.is_upgrade.then(|| hyper::upgrade::on(&mut request));
    connection.activity.must_finish.set(must_finish(request.method()));
    let (verdict, result) = site.call(request).await;
    connection.activity.must_finish.set(false);

    (info.verdict, info.is_dry_run) = (verdict, site.policy().is_dry_run());
    let mut response = result.unwrap_or_else(|error| {
        info.failed(&error, outputs);
        if error.is_overload() {
            outputs.overloaded(&error);
        }
        rescue::response_for(&error)
    });
    if is_recorded {
        info.record(site.policy(), &mut response, outputs);
        info.begin_copy(site.policy(), &response, outputs);
    }
    if let Some(client) = upgrade
        && let Some(origin) = response.extensions_mut().remove()
    {
        connection.activity.is_opaque.set(true);
        // The client's end of the tunnel holds the connection, so a drain waits for it.
        tokio::spawn(proxy::tunnel(client, origin, live.config.limits.stream_timeout));
    }
    response
}

//! Accepts admin connections and routes their requests.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::auth;
use super::dashboard::{self, Form};
use crate::engine::policy::Target;
use crate::layer::scheme;
use crate::monitor::recheck::Rechecked;
use crate::proxy::Sites;

const MAX_CONNECTIONS: usize = 256;
const HEADER_TIME: Duration = Duration::from_secs(10);
/// Each connection serves one request, within this time.
const CONNECTION_TIME: Duration = Duration::from_secs(60);
const BACK_OFF: Duration = Duration::from_millis(50);
/// Dashboard pages rendered at once, so that they cannot take the processor from visitors.
static RENDERS: Semaphore = Semaphore::const_new(2);
/// How long the browser waits for "Check again", which then goes on without it.
const RECHECK_WAIT: Duration = Duration::from_secs(20);
const MAX_FORM_BYTES: usize = 32 << 10;

/// What the admin listener needs to know of the running proxy.
pub(crate) trait Proxy: Send + Sync {
    fn is_ready(&self) -> bool;
    fn token(&self) -> Option<String>;
    fn metrics(&self) -> String;
    fn sites(&self) -> Arc<Sites>;
    /// Asks the origin for pairs of site and URL, and stores what they show.
    fn recheck(&self, urls: Vec<(String, String)>)
    -> BoxFuture<'static, Result<Rechecked, String>>;
    /// Why new findings are not being stored.
    fn store_trouble(&self) -> Option<String>;
}

pub(crate) async fn serve(listener: TcpListener, proxy: Arc<dyn Proxy>) {
    let on_loopback =
        listener.local_addr().is_ok_and(|address| address.ip().to_canonical().is_loopback());
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(BACK_OFF).await;
            continue;
        };
        let proxy = Arc::clone(&proxy);
        let service = service_fn(move |request: Request<_>| {
            let proxy = Arc::clone(&proxy);
            async move { Ok::<_, Infallible>(route(request, &*proxy, on_loopback).await.map(Full::new)) }
        });
        let connection = Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIME)
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(socket), service);
        tokio::spawn(async move {
            let _ = tokio::time::timeout(CONNECTION_TIME, connection).await;
            drop(slot);
        });
    }
}

async fn route(
    request: Request<Incoming>,
    proxy: &dyn Proxy,
    on_loopback: bool,
) -> Response<Bytes> {
    if on_loopback && !scheme::authority(&request).is_ok_and(auth::names_loopback) {
        return text(StatusCode::FORBIDDEN, "use localhost or a loopback address as the host\n");
    }
    let (is_allowed, methods) = match request.uri().path() {
        "/recheck" => (request.method() == Method::POST, "POST"),
        _ => (Target::navigates(request.method()), "GET, HEAD"),
    };
    if !is_allowed {
        return with(
            text(StatusCode::METHOD_NOT_ALLOWED, format!("only {methods}\n")),
            ALLOW,
            methods,
        );
    }
    match request.uri().path() {
        "/healthz" => text(StatusCode::OK, "ok\n"),
        "/readyz" if proxy.is_ready() => text(StatusCode::OK, "ready\n"),
        "/readyz" => text(StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        _ if proxy.token().is_some_and(|token| !auth::has_token(request.headers(), &token)) => {
            let refusal = text(
                StatusCode::UNAUTHORIZED,
                "send the admin token as a bearer token, or as the password\n",
            );
            with(refusal, WWW_AUTHENTICATE, "Basic realm=\"canonry\", charset=\"UTF-8\"")
        }
        "/metrics" => with(
            text(StatusCode::OK, proxy.metrics()),
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        ),
        "/recheck" => recheck(request, proxy).await.unwrap_or_else(|(status, cause)| {
            dashboard::not_checked(&proxy.sites(), status, cause)
        }),
        _ => {
            let (sites, trouble) = (proxy.sites(), proxy.store_trouble());
            let permit = RENDERS.acquire().await;
            let render = move || {
                let _permit = permit;
                dashboard::respond(&sites, trouble, request.uri())
            };
            match tokio::task::spawn_blocking(render).await {
                Ok(page) => page.unwrap_or_else(|| text(StatusCode::NOT_FOUND, "not found\n")),
                Err(_) => text(StatusCode::INTERNAL_SERVER_ERROR, "the page could not be made\n"),
            }
        }
    }
}

/// Checks pages again, and sends the browser back to the screen that it came from.
async fn recheck(
    request: Request<Incoming>,
    proxy: &dyn Proxy,
) -> Result<Response<Bytes>, (StatusCode, String)> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_FORM_BYTES).collect().await.map_err(|_| {
        (StatusCode::PAYLOAD_TOO_LARGE, "The form is over 32 KiB, or broke off.".to_owned())
    })?;
    let form = Form::verify(&head.headers, &body.to_bytes()).map(Arc::new).ok_or_else(|| {
        let advice = "This form is not from the running dashboard. Go back, reload and try again.";
        (StatusCode::FORBIDDEN, advice.to_owned())
    })?;
    let (sites, asking, permit) = (proxy.sites(), Arc::clone(&form), RENDERS.acquire().await);
    let read = move || {
        let _permit = permit;
        asking.urls(&sites.config)
    };
    let urls = tokio::task::spawn_blocking(read).await;
    let urls = urls.map_err(|cause| (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()))??;
    let done = tokio::time::timeout(RECHECK_WAIT, proxy.recheck(urls)).await.ok().transpose();
    let done = done.map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause))?;
    let mut response = text(StatusCode::SEE_OTHER, "");
    response.headers_mut().extend(form.return_link(done).parse().map(|link| (LOCATION, link)));
    Ok(response)
}

fn text(status: StatusCode, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = with(Response::new(body.into()), CONTENT_TYPE, "text/plain; charset=utf-8");
    *response.status_mut() = status;
    with(response, CACHE_CONTROL, "no-store")
}

fn with(mut response: Response<Bytes>, name: HeaderName, value: &'static str) -> Response<Bytes> {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

//! Accepts admin connections and routes their requests.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::{auth, dashboard};
use crate::engine::policy::Target;
use crate::layer::scheme;
use crate::server::state::Shared;

const MAX_CONNECTIONS: usize = 256;
const HEADER_TIME: Duration = Duration::from_secs(10);
/// Each connection serves one request, within this time.
const CONNECTION_TIME: Duration = Duration::from_secs(60);
const BACK_OFF: Duration = Duration::from_millis(50);

pub(crate) async fn serve(listener: TcpListener, proxy: Arc<Shared>) {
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
            async move { Ok::<_, Infallible>(route(request, proxy, on_loopback).await.map(Full::new)) }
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
    proxy: Arc<Shared>,
    on_loopback: bool,
) -> Response<Bytes> {
    if on_loopback && !scheme::authority(&request).is_ok_and(auth::names_loopback) {
        return text(StatusCode::FORBIDDEN, "use localhost or a loopback address as the host\n");
    }
    let methods = dashboard::methods(request.uri().path());
    let is_allowed = match request.method() {
        &Method::POST => methods.contains("POST"),
        method => Target::navigates(method) && methods.contains("GET"),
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
        "/readyz" if !proxy.drain.is_cancelled() => text(StatusCode::OK, "ready\n"),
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
        _ if request.method() == Method::POST => dashboard::post(proxy, request).await,
        _ => (dashboard::get(proxy, request.uri().clone()).await)
            .unwrap_or_else(|| text(StatusCode::NOT_FOUND, "not found\n")),
    }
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

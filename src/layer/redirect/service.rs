use std::task::{Context, Poll};

use http::header::{HOST, ORIGIN};
use http::{Method, Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use super::body::RedirectBody;
use super::future::{Asked, RedirectFuture};
use crate::engine::policy::{Policy, Ruling, Target, Verdict, Visit};
use crate::layer::OtherSite;
use crate::layer::scheme::{self, SchemeSource};

/// Answers each variant of a URL with one redirect to its canonical form, refuses other hosts, and
/// puts the inner service's own `Location` headers through the policy.
///
/// Wrap the whole router with it, so that it runs before routing.
///
/// ```
/// use canonry::{Policy, RedirectLayer, SchemeSource};
/// use tower_layer::Layer;
/// use tower_service::Service;
///
/// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
/// let policy = Policy::from_toml("site.url = 'https://example.com'")?;
/// let mut app = RedirectLayer::new(policy, SchemeSource::Http).layer(axum::Router::<()>::new());
///
/// let response = app.call(http::Request::get("http://example.com/%7Ea").body(String::new())?).await?;
/// assert_eq!(response.headers()["location"], "https://example.com/~a");
/// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct RedirectLayer {
    policy: Policy,
    scheme: SchemeSource,
}

impl RedirectLayer {
    /// `scheme` says how to tell https from http.
    pub fn new(policy: Policy, scheme: SchemeSource) -> Self {
        Self { policy, scheme }
    }
}

impl<S> Layer<S> for RedirectLayer {
    type Service = RedirectService<S>;

    fn layer(&self, inner: S) -> RedirectService<S> {
        RedirectService { inner, policy: self.policy.clone(), scheme: self.scheme }
    }
}

/// The service that [`RedirectLayer`] makes.
#[derive(Clone, Debug)]
pub struct RedirectService<S> {
    inner: S,
    policy: Policy,
    scheme: SchemeSource,
}

impl<S, B, ResBody> Service<Request<B>> for RedirectService<S>
where
    S: Service<Request<B>, Response = Response<ResBody>>,
{
    type Response = Response<RedirectBody<ResBody>>;
    type Error = S::Error;
    type Future = RedirectFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let ruling = self.decide(&request);
        self.carry_out(request, ruling)
    }
}

fn navigates<B>(request: &Request<B>) -> bool {
    Target::navigates(request.method()) && !scheme::is_upgrade(request.headers())
}

/// Whether a script on another origin made the request. Forms send `Origin` too, but navigate.
fn is_cross_origin<B>(request: &Request<B>) -> bool {
    let headers = request.headers();
    let says = |name: &str, value: &str| headers.get(name).is_some_and(|it| it == value);
    let is_fetch = || match headers.get("sec-fetch-mode") {
        Some(mode) => mode == "cors",
        // Browsers send no `Sec-Fetch-Mode` over plain HTTP.
        None => request.method() != Method::POST && !scheme::is_upgrade(headers),
    };
    headers.contains_key(ORIGIN) && is_fetch() && !says("sec-fetch-site", "same-origin")
}

impl<S> RedirectService<S> {
    pub(crate) fn decide<B>(&self, request: &Request<B>) -> Ruling {
        let (https, is_navigation) = (self.scheme.is_https(request.headers()), navigates(request));
        let (path, query) = (request.uri().path(), request.uri().query());
        let target = |authority| Target { https, authority, path, query, is_navigation };
        let (method, target) = (request.method(), scheme::authority(request).map(target));
        self.policy
            .rule_on(&Visit { method, target, is_cross_origin: is_cross_origin(request) }, None)
    }

    /// Answers with a verdict, without asking the inner service.
    pub(crate) fn answer<F>(&self, https: bool, verdict: Verdict) -> RedirectFuture<F> {
        RedirectFuture::new(None, self.policy.clone(), https, verdict)
    }

    /// Answers the request or passes it on, as the ruling says.
    pub(crate) fn carry_out<B>(
        &mut self,
        mut request: Request<B>,
        Ruling { verdict, is_passed, may_fall_back }: Ruling,
    ) -> RedirectFuture<S::Future>
    where
        S: Service<Request<B>>,
    {
        let https = self.scheme.is_https(request.headers());
        if !is_passed {
            return self.answer(https, verdict);
        }
        if matches!(verdict, Verdict::Foreign | Verdict::Reject { .. }) {
            request.extensions_mut().insert(OtherSite);
        }
        let (uri, host) = (request.uri().clone(), request.headers().get(HOST).cloned());
        let may_fall_back = may_fall_back && verdict == Verdict::Pass;
        let asked = Asked { uri, host, is_navigation: navigates(&request), may_fall_back };
        let passed = Some((self.inner.call(request), asked));
        RedirectFuture::new(passed, self.policy.clone(), https, verdict)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use http::header::LOCATION;
    use tower::ServiceExt;

    use super::*;
    use crate::engine::policy::{MapRow, When};

    #[tokio::test]
    async fn a_row_for_missing_pages_replaces_only_a_404_to_a_navigation() {
        let policy = Policy::from_toml("site.url = 'https://example.test'").unwrap();
        let rows = [MapRow::new("/*", "/").when(When::Missing)];
        let layer = RedirectLayer::new(policy.with_map("m", rows).unwrap(), SchemeSource::Https);
        let app = layer.layer(tower::service_fn(|request: Request<()>| async move {
            let status = if request.uri().path() == "/live" { 200 } else { 404 };
            Ok::<_, Infallible>(Response::builder().status(status).body(()).unwrap())
        }));
        for (method, path, status) in [
            ("GET", "/live", 200),
            ("GET", "/lost", 301),
            ("GET", "/", 404),
            ("POST", "/lost", 404),
        ] {
            let request = Request::builder().method(method).uri(path).header(HOST, "example.test");
            let response = app.clone().oneshot(request.body(()).unwrap()).await.unwrap();
            let location = response.headers().get(LOCATION).map(|it| it.to_str().unwrap());
            let expected = (status == 301).then_some("https://example.test/");
            assert_eq!((response.status().as_u16(), location), (status, expected), "{path}");
        }
    }
}

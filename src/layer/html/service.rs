use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tower_service::Service;

use super::body::{BoxError, HtmlBody};
use super::future::HtmlFuture;
use super::settings::Settings;
use crate::engine::page::PageRequest;
use crate::layer::marks::{OtherSite, RawPage};

/// The service that [`HtmlLayer`](crate::HtmlLayer) makes. It fails only when, and as, the inner service does.
///
/// ```
/// use tower_layer::Layer;
///
/// fn checked(layer: &canonry::HtmlLayer, app: axum::Router) -> canonry::HtmlService<axum::Router> {
///     layer.layer(app)
/// }
/// ```
#[derive(Clone, Debug)]
pub struct HtmlService<S> {
    pub(super) inner: S,
    pub(super) settings: Arc<Settings>,
}

impl<S, B, ResBody> Service<Request<B>> for HtmlService<S>
where
    S: Service<Request<B>, Response = Response<ResBody>>,
    ResBody: Body<Data = Bytes>,
    ResBody::Error: Into<BoxError>,
{
    type Response = Response<HtmlBody<ResBody>>;
    type Error = S::Error;
    type Future = HtmlFuture<S::Future, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let Settings { policy, record_private, rivals, .. } = &*self.settings;
        let page = match head.extensions.get::<OtherSite>() {
            Some(_) => None,
            None if head.extensions.get::<RawPage>().is_some() => None,
            None => PageRequest::begin(&mut head, policy, *record_private, rivals),
        };
        let response = self.inner.call(Request::from_parts(head, body));
        HtmlFuture::new(response, page.map(|page| (page, Arc::clone(&self.settings))))
    }
}

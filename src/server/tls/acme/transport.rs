//! Carries requests to the authority, and notes when it asks for a pause.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{HOST, RETRY_AFTER};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full, Limited};
use instant_acme::{BodyWrapper, BytesResponse, HttpClient};

use crate::config::{Acme, Origin};
use crate::proxy::client::{BoxError, Client, Timeouts, retry_after};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE: usize = 1 << 20;
/// Let's Encrypt's longest rate limit lasts a week.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone)]
pub(super) struct Transport {
    ca_file: Option<PathBuf>,
    /// Set by a 429 or 503, to its `Retry-After` or to zero.
    throttled_for: Arc<Mutex<Option<Duration>>>,
}

impl Transport {
    pub(super) fn new(acme: &Acme) -> Self {
        Self { ca_file: acme.ca_file.clone(), throttled_for: Arc::default() }
    }

    pub(super) fn throttled_for(&self) -> Option<Duration> {
        *self.throttled_for.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn send(self, request: Request<BodyWrapper<Bytes>>) -> Result<BytesResponse, BoxError> {
        let (mut head, body) = request.into_parts();
        let Some(authority) =
            head.uri.authority().filter(|_| head.uri.scheme_str() == Some("https"))
        else {
            return Err(format!("the authority names {}, which is not https", head.uri).into());
        };
        let server = Origin {
            ca_file: self.ca_file.clone(),
            connect_timeout: TIMEOUT,
            idle_timeout: Duration::ZERO,
            ..Origin::at(format!("https://{authority}").parse()?)
        };
        head.headers.insert(HOST, authority.as_str().try_into()?);
        head.uri = head.uri.path_and_query().map_or("/", |target| target.as_str()).parse()?;
        let body = (!body.is_end_stream()).then(|| body.map_err(BoxError::from).boxed_unsync());
        let response = Client::new(&server)?.send(&head, body, Timeouts::uniform(TIMEOUT)).await?;

        let (mut parts, body) = response.into_parts();
        if matches!(parts.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            let told = retry_after(&parts.headers).unwrap_or_default().min(LONGEST_RETRY_AFTER);
            *self.throttled_for.lock().unwrap_or_else(PoisonError::into_inner) = Some(told);
        } else if head.method == Method::GET {
            // instant-acme discards renewal information that does not say when to ask again.
            parts.headers.entry(RETRY_AFTER).or_insert(HeaderValue::from(6 * 3600));
        }
        let body = Limited::new(body, MAX_RESPONSE).collect().await?.to_bytes();
        Ok(Response::from_parts(parts, Full::new(body)).into())
    }
}

impl HttpClient for Transport {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> BoxFuture<'static, Result<BytesResponse, instant_acme::Error>> {
        let sending = self.clone().send(request);
        Box::pin(async { sending.await.map_err(instant_acme::Error::Other) })
    }
}

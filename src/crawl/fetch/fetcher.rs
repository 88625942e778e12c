//! Polite GET requests, to a site's public address or through the proxy's layers.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use http::header::{self, HeaderMap, HeaderValue};
use http::request::Parts;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use humantime::format_duration;
use tokio::time::timeout;
use url::Url;

use crate::config::Origin;
use crate::engine::markup::coding::{self, Coding};
use crate::engine::policy::values::{Address, BaseUrl};
use crate::engine::url::percent::push_ascii;
use crate::layer::RawPage;
use crate::monitor::recheck::sign;
use crate::proxy::client::{BoxBody, Client, ClientError, Timeouts};
use crate::proxy::headers::own_request;
use crate::proxy::manners::{RETRIES, back_off};
use crate::proxy::pace::Pace;
use crate::proxy::{GiveUp, SiteService};

/// The name by which robots.txt can address the crawler.
pub(crate) const AGENT: &str = "canonry";

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// How requests are made.
#[derive(Clone)]
pub(crate) struct FetchOptions {
    /// The longest wait for a response's head, and again for its body.
    pub(crate) timeout: Duration,
    /// The least time between the starts of two requests.
    pub(crate) delay: Duration,
    /// Sent with every request, in place of any default of the same name.
    pub(crate) headers: HeaderMap,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("the response took longer than {}", format_duration(*.0))]
    Slow(Duration),
    #[error("the response is larger than {} MiB", .0 >> 20)]
    Large(usize),
    #[error("{0}")]
    Unusable(String),
}

impl FetchError {
    /// Whether the server cannot be reached at all, so that other requests would fail too.
    pub(crate) fn is_unreachable(&self) -> bool {
        use ClientError::{Connect, ConnectTimeout, Tls};
        matches!(self, Self::Client(Connect { .. } | ConnectTimeout { .. } | Tls { .. }))
    }
}

pub(crate) fn unusable(cause: impl ToString) -> FetchError {
    FetchError::Unusable(cause.to_string())
}

/// Sends a request with forwarded headers in a way of its own, and keeps its own pace.
type Transport =
    Box<dyn Fn(Url, Parts) -> LocalBoxFuture<'static, Result<Response<BoxBody>, FetchError>>>;

pub(crate) struct Fetcher {
    options: FetchOptions,
    /// The proxy's layers. Without them, each request goes to its URL's own server.
    service: Option<SiteService>,
    servers: RefCell<HashMap<BaseUrl, Client>>,
    /// Takes the place of both, for a watch.
    transport: Option<Transport>,
    pace: Pace,
}

impl Fetcher {
    pub(crate) fn new(options: &FetchOptions, service: Option<SiteService>) -> Self {
        Self {
            options: options.clone(),
            service,
            servers: RefCell::default(),
            transport: None,
            pace: Pace::new(options.delay),
        }
    }

    /// Gives every request to `send`. `timeout` then limits only the reading of a body.
    pub(crate) fn through(
        timeout: Duration,
        send: impl AsyncFn(Url, Parts) -> Result<Response<Bytes>, FetchError> + 'static,
    ) -> Self {
        let send = Rc::new(send);
        let transport: Transport = Box::new(move |url, head| {
            let send = Rc::clone(&send);
            let boxed = |body: Bytes| Full::new(body).map_err(Into::into).boxed_unsync();
            Box::pin(async move { Ok(send(url, head).await?.map(boxed)) })
        });
        let options = FetchOptions { timeout, delay: Duration::ZERO, headers: HeaderMap::new() };
        Self { transport: Some(transport), ..Self::new(&options, None) }
    }

    pub(crate) fn slow_down_to(&self, delay: Duration) {
        self.pace.set_gap(self.pace.gap().max(delay));
    }

    /// Fetches a URL as a visitor would, but without edits to the page or following redirects.
    pub(crate) async fn get(&self, url: &Url) -> Result<Response<BoxBody>, FetchError> {
        if let Some(send) = &self.transport {
            return send(url.clone(), self.head(url)?).await;
        }
        let Some(service) = &self.service else { return self.get_from_origin(url).await };
        self.politely(url, async |mut head| {
            head.extensions.insert(RawPage);
            let (_, response) = service.call(Request::from_parts(head, String::new())).await;
            Ok(response?.map(BodyExt::boxed_unsync))
        })
        .await
    }

    /// Fetches a URL from the site's server, bypassing the policy.
    pub(crate) async fn get_from_origin(&self, url: &Url) -> Result<Response<BoxBody>, FetchError> {
        let timeouts = Timeouts::uniform(self.options.timeout);
        self.politely(url, async |head| {
            let response = match &self.service {
                Some(service) => service.ask_origin(head).await,
                None => self.client(url)?.send(&head, None, timeouts).await,
            };
            Ok(response?.map(|body| body.map_err(Into::into).boxed_unsync()))
        })
        .await
    }

    /// Where the proxy's fold takes a visitor from `url`, or why it cannot.
    pub(crate) async fn try_fold(&self, url: &Url) -> Result<Option<String>, GiveUp> {
        let (Some(service), Ok(head)) = (&self.service, self.head(url)) else { return Ok(None) };
        service.try_fold(url.as_str(), &head.headers).await
    }

    /// Keeps to the delay between requests, and gives a server the pause that it asks for.
    async fn politely(
        &self,
        url: &Url,
        send: impl AsyncFn(Parts) -> Result<Response<BoxBody>, FetchError>,
    ) -> Result<Response<BoxBody>, FetchError> {
        let (head, limit) = (self.head(url)?, self.options.timeout);
        let mut retries = 0;
        loop {
            self.pace.wait().await;
            let response =
                timeout(limit, send(head.clone())).await.unwrap_or(Err(FetchError::Slow(limit)))?;
            let Some(pause) = back_off(&response).filter(|_| retries < RETRIES) else {
                return Ok(response);
            };
            self.pace.hold(pause.min(LONGEST_BACK_OFF));
            retries += 1;
        }
    }

    /// Passes each chunk of a body to `take` until that returns false. Fails past `limit` bytes.
    pub(crate) async fn read(
        &self,
        mut body: BoxBody,
        limit: usize,
        mut take: impl FnMut(&[u8]) -> bool,
    ) -> Result<(), FetchError> {
        let reading = async {
            let mut room = limit;
            while let Some(frame) = body.frame().await {
                let part = frame.map_err(unusable)?.into_data().unwrap_or_default();
                room = room.checked_sub(part.len()).ok_or(FetchError::Large(limit))?;
                if !take(&part) {
                    break;
                }
            }
            Ok(())
        };
        let limit = self.options.timeout;
        timeout(limit, reading).await.unwrap_or(Err(FetchError::Slow(limit)))
    }

    /// The whole response, decoded, within `limit` bytes.
    pub(crate) async fn collect(
        &self,
        response: Response<BoxBody>,
        limit: usize,
    ) -> Result<Response<Bytes>, FetchError> {
        let (mut head, body) = response.into_parts();
        let mut raw = Vec::new();
        let gather = |part: &[u8]| {
            raw.extend_from_slice(part);
            true
        };
        self.read(body, limit, gather).await?;
        let decoded = match Coding::of(&head.headers) {
            _ if raw.is_empty() => raw,
            Some(coding) => coding::decode_all(coding, &raw, limit).map_err(unusable)?,
            None => return Err(unusable("the response has an unknown Content-Encoding")),
        };
        head.headers.remove(header::CONTENT_ENCODING);
        Ok(Response::from_parts(head, decoded.into()))
    }

    fn client(&self, url: &Url) -> Result<Client, FetchError> {
        let server: BaseUrl = url.origin().ascii_serialization().parse().map_err(unusable)?;
        let mut servers = self.servers.borrow_mut();
        if let Some(client) = servers.get(&server) {
            return Ok(client.clone());
        }
        let client = Client::new(&Origin::at(Address::Tcp(server.clone())))?;
        Ok(servers.entry(server).or_insert(client).clone())
    }

    fn head(&self, url: &Url) -> Result<Parts, FetchError> {
        let (mut head, ()) = own_request(Method::GET, url.as_str()).map_err(unusable)?.into_parts();
        if self.service.is_none() && self.transport.is_none() {
            // A public server gets no forwarding headers, so only `Host` is kept.
            let host = head.headers.remove(header::HOST);
            head.headers = host.map(|host| (header::HOST, host)).into_iter().collect();
        }
        sign(&mut head.headers);
        head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(coding::ACCEPTED));
        head.headers.extend(self.options.headers.clone());
        Ok(head)
    }
}

/// Where a response to `url` redirects, without the fragment.
pub(crate) fn location<B>(url: &Url, response: &Response<B>) -> Option<Url> {
    let redirects = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    let value = response.headers().get(header::LOCATION).filter(|_| redirects);
    let mut reference = String::new();
    push_ascii(&mut reference, value?.as_bytes().trim_ascii());
    let mut to = url.join(&reference).ok()?;
    to.set_fragment(None);
    Some(to)
}

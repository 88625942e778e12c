//! The innermost layer: sends a request to the origin.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{CONNECTION, EXPECT, HOST, UPGRADE, VIA};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, Version};
use http_body::Body;
use http_body_util::BodyExt;

use super::remote::Remote;
use super::{buffer, headers};
use crate::config::Limits;
use crate::engine::budget::Budget;
use crate::engine::policy::Policy;
use crate::layer::OtherSite;
use crate::proxy::client::{
    Affinity, BoxBody, BoxError, Client, ClientError, OriginBody, Queue, Timeouts,
};

/// How much of its site's free memory may hold request bodies, so that its pages keep the rest.
const UPLOADS_PERCENT: usize = 25;

#[derive(Clone)]
pub(crate) struct Forward(Arc<Upstream>);

/// Limits that a site shares with other sites, or with its own requests from before a reload.
pub(super) struct Quotas {
    pub(super) queue: Arc<Queue>,
    pub(super) memory: Arc<Budget>,
    /// Set if the site is watched and not proxied. Its rate then takes the place of the queue.
    pub(super) remote: Option<Remote>,
}

/// Identifies the client's connection on a request that logs in by NTLM or Negotiate.
#[derive(Clone, Copy)]
pub(crate) struct ClientConnection(pub(crate) u64);

#[derive(Clone, Debug)]
pub(crate) struct Moved {
    /// The old URL of the page. The URL that was asked for may only hang on it.
    pub(crate) from: String,
    /// Where the URL that was asked for is now, on the same site.
    pub(crate) to: String,
}

/// Whoever knows where an origin's pages have gone.
pub(crate) trait Moves: Send + Sync {
    /// The origin has answered `url` with 404 or 410, or has redirected it to `guess`. Returns where
    /// to send visitors instead, if that is known within `patience`.
    fn find(
        self: Arc<Self>,
        origin: Forward,
        url: String,
        guess: Option<String>,
        patience: Duration,
    ) -> BoxFuture<'static, Option<Moved>>;

    /// A visitor was redirected by the move from this URL.
    fn count(&self, from: &str);
}

struct Upstream {
    policy: Policy,
    client: Client,
    limits: Limits,
    queue: Arc<Queue>,
    upload_memory: Arc<Budget>,
    remote: Option<Remote>,
    /// The canonical `Host`.
    host: HeaderValue,
    moves: OnceLock<Arc<dyn Moves>>,
}

impl Forward {
    pub(super) fn new(policy: Policy, client: Client, limits: Limits, quotas: Quotas) -> Self {
        let host =
            HeaderValue::from_str(policy.authority()).unwrap_or(HeaderValue::from_static(""));
        let (queue, upload_memory) = (quotas.queue, quotas.memory.share(UPLOADS_PERCENT));
        let (moves, remote) = (OnceLock::new(), quotas.remote);
        Self(Arc::new(Upstream {
            policy,
            client,
            limits,
            queue,
            upload_memory,
            remote,
            host,
            moves,
        }))
    }

    /// Who knows where this origin's pages have gone, if anyone does.
    pub(super) fn moves(&self) -> Option<&Arc<dyn Moves>> {
        self.0.moves.get()
    }

    pub(super) fn learn_from(&self, moves: &Arc<dyn Moves>) {
        self.0.moves.get_or_init(|| Arc::clone(moves));
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.0.policy
    }

    pub(super) fn client(&self) -> &Client {
        &self.0.client
    }

    pub(super) fn is_remote(&self) -> bool {
        self.0.remote.is_some()
    }

    /// Whether the origin must see the request, and the visitor its answer, as if canonry were absent.
    pub(super) fn is_transparent(&self, head: &Parts) -> bool {
        self.0.policy.is_dry_run() || head.extensions.get::<OtherSite>().is_some()
    }

    /// Turns a visitor's request into the one that the origin is to get.
    pub(super) fn prepare<B>(&self, request: Request<B>) -> (Parts, Option<BoxBody>)
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (mut head, body) = request.into_parts();
        if let Some(asked) = head.headers.get(HOST).cloned() {
            if asked != self.0.host && !self.is_transparent(&head) {
                head.headers.insert(HOST, self.0.host.clone());
            }
            head.headers.insert(&headers::X_FORWARDED_HOST, asked);
        }
        self.add_via(&mut head);
        let body = (!body.is_end_stream()).then(|| body.map_err(Into::into).boxed_unsync());
        // Reading the body makes hyper send `100 Continue` to the client, so the origin is not
        // asked for that.
        if body.as_ref().is_some_and(|body| self.is_read_first(body)) {
            head.headers.remove(EXPECT);
        }
        (head, body)
    }

    /// Whether a body is read before the origin is asked. A small one is, so that a slow client holds
    /// no PHP worker. One of unknown length is if the origin cannot read chunks (RFC 9112, 6.1).
    fn is_read_first(&self, body: &BoxBody) -> bool {
        match body.size_hint().exact() {
            Some(length) => length <= self.0.limits.buffer_body as u64,
            None => self.0.client.speaks_http_10(),
        }
    }

    /// Sends a request of canonry's own, under the host that it names.
    pub(crate) async fn ask(&self, mut head: Parts) -> Result<Response<OriginBody>, ClientError> {
        self.add_via(&mut head);
        self.send(&head, None).await
    }

    pub(super) async fn send(
        &self,
        head: &Parts,
        mut body: Option<BoxBody>,
    ) -> Result<Response<OriginBody>, ClientError> {
        let Upstream { policy, client, limits, queue, upload_memory, remote, .. } = &*self.0;
        if let Some(unread) = body.take_if(|body| self.is_read_first(body)) {
            body = Some(Box::pin(buffer::read_ahead(unread, upload_memory, limits)).await?);
        }
        let timeouts = Timeouts {
            response: policy.settings(head.uri.path(), head.uri.query()).response_timeout(),
            stream: limits.stream_timeout,
            upload: limits.body_timeout,
        };
        let affinity = match headers::logs_connection_in(&head.headers) {
            true => Affinity::Login(head.extensions.get().map(|&ClientConnection(id)| id)),
            false if head.headers.get(CONNECTION).is_some_and(|it| it == "close") => {
                Affinity::Nobody
            }
            false => Affinity::Shared,
        };
        let mut response = if let Some(remote) = remote {
            Box::pin(remote.send(policy, client, head, timeouts)).await?
        } else {
            let place = queue.enter(client.origin().queue_timeout).await?;
            client.send_with(head, body, timeouts, Some(place), affinity).await?
        };
        let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        if switches && !head.headers.contains_key(UPGRADE) {
            return Err(ClientError::Unusable("it switches protocols unasked"));
        }
        if !headers::has_plain_framing(response.headers()) {
            return Err(ClientError::Unusable("its transfer coding is not plain `chunked`"));
        }
        // A 426 must say which protocol it asks for (RFC 9110, 15.5.22).
        let keeps_upgrade = switches || response.status() == StatusCode::UPGRADE_REQUIRED;
        headers::strip_hop_by_hop(response.headers_mut(), keeps_upgrade, |_| false);
        client.note_version(response.version());
        // An HTTP/1.0 origin must not take keep-alive and chunking away from the client.
        *response.version_mut() = Version::HTTP_11;
        Ok(response)
    }

    fn add_via(&self, head: &mut Parts) {
        if self.0.client.origin().via {
            let via = match head.version {
                Version::HTTP_10 => const { HeaderValue::from_static("1.0 canonry") },
                Version::HTTP_2 => const { HeaderValue::from_static("2 canonry") },
                _ => const { HeaderValue::from_static("1.1 canonry") },
            };
            head.headers.append(VIA, via);
        }
    }
}

//! One site's layers: fold, redirect, HTML, loop guard, forward.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Request, Response};
use http_body::Body;
use tower_layer::Layer;

use super::fold::{Fold, GiveUp};
use super::forward::{Forward, Quotas};
use super::guard::LoopGuard;
use crate::config::Limits;
use crate::engine::budget::Budget;
use crate::engine::policy::{Policy, Verdict};
use crate::layer::{HtmlBody, HtmlLayer, HtmlService, RedirectBody, RedirectLayer, SchemeSource};
use crate::proxy::client::{BoxError, Client, ClientError, OriginBody, Queue, Validity};

pub(crate) type SiteBody = RedirectBody<HtmlBody<OriginBody>>;

/// Visitors' requests and canonry's own all go through this. They must have one `Host`, a target of
/// path and query, no hop-by-hop fields, and a truthful `X-Forwarded-For` and `X-Forwarded-Proto`.
pub(crate) struct SiteService {
    stack: Fold<HtmlService<LoopGuard>>,
    forward: Forward,
}

impl SiteService {
    /// A site that shares its queue and memory with no other.
    pub(crate) fn new(policy: &Policy, client: Client, limits: Limits, pages: HtmlLayer) -> Self {
        let queue = Queue::new(client.origin().max_requests);
        Self::sharing(
            policy,
            client,
            limits,
            pages,
            Quotas { queue, memory: Budget::new(limits.memory), remote: None },
        )
    }

    pub(super) fn sharing(
        policy: &Policy,
        client: Client,
        limits: Limits,
        pages: HtmlLayer,
        quotas: Quotas,
    ) -> Self {
        let pages = pages.budget(Arc::clone(&quotas.memory));
        let forward = Forward::new(policy.clone(), client, limits, quotas);
        let pages = pages.timer(|limit| Box::pin(tokio::time::sleep(limit)));
        let pages = pages.clock(|| std::time::UNIX_EPOCH.elapsed().ok());
        // Polling tokio's `yield_now` once has the task woken after the next round of I/O.
        let pages = pages.yielding(|cx| _ = std::pin::pin!(tokio::task::yield_now()).poll(cx));
        let redirects = RedirectLayer::new(policy.clone(), SchemeSource::ForwardedHeaders);
        let stack = redirects.layer(pages.layer(LoopGuard(forward.clone())));
        Self { stack: Fold::new(stack, &forward), forward }
    }

    /// The way to the origin, for a task that may outlive this service.
    pub(crate) fn origin(&self) -> &Forward {
        &self.forward
    }

    pub(crate) fn policy(&self) -> &Policy {
        self.forward.policy()
    }

    /// Whether the site is only watched. A missing answer may then be the fault of canonry's own
    /// network.
    pub(crate) fn is_remote(&self) -> bool {
        self.forward.is_remote()
    }

    /// The dates of the certificate that a watched site last showed.
    pub(crate) fn certificate(&self) -> Option<Validity> {
        self.forward.client().certificate().filter(|_| self.is_remote())
    }

    /// What [`call`](Self::call) would do. The origin is asked only for a fold.
    pub(crate) async fn decide(&self, request: &Request<()>) -> Verdict {
        self.stack.decide(request).await.ruling.verdict
    }

    /// Where the fold takes a visitor with these `headers` from `url`, or why it cannot.
    pub(crate) async fn try_fold(
        &self,
        url: &str,
        headers: &HeaderMap,
    ) -> Result<Option<String>, GiveUp> {
        self.stack.try_fold(url, headers).await
    }

    /// Serves a request, and also returns its verdict. In a dry run, the verdict says what would
    /// have been done.
    pub(crate) fn call<B>(
        &self,
        request: Request<B>,
    ) -> impl Future<Output = (Verdict, Result<Response<SiteBody>, ClientError>)>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        self.stack.call(request)
    }

    /// Asks the origin directly, without redirects or edits.
    pub(crate) async fn ask_origin(
        &self,
        head: Parts,
    ) -> Result<Response<OriginBody>, ClientError> {
        self.forward.ask(head).await
    }
}

//! Makes a round's requests: through the proxy's layers under `serve`, and to the site itself otherwise.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::BodyExt;
use memchr::memmem;
use tokio::task::spawn_blocking;
use url::Url;

use super::bodies::{self, BODY_TIME};
use super::context::Context;
use crate::config::SiteConfig;
use crate::crawl::fetch::fetcher::{Fetcher, unusable};
use crate::crawl::fetch::{FetchError, RemoteSite, sitemap};
use crate::engine::markup::coding::{self, Coding};
use crate::layer::RawPage;
use crate::monitor::store::Answer;
use crate::proxy::Sites;
use crate::proxy::client::BoxBody;
use crate::proxy::manners::CHALLENGED;

/// Googlebot reads no more than this of a page.
const MAX_PAGE_BYTES: usize = 16 << 20;
/// The titles of the pages that firewalls send without a telling header.
const CHALLENGE_TITLES: [&str; 6] = [
    "Just a moment...",
    "One moment, please...",
    "Attention Required! | Cloudflare",
    "Bot Verification",
    "DDoS-Guard",
    "Your access to this site has been limited by the site owner",
];
const MAX_CHALLENGE_BYTES: usize = 32 << 10;

/// Which requests may be answered by a 304.
pub(super) enum Conditional {
    /// A server may answer 304 although a header has changed, so key pages are always read whole.
    RobotsTxt,
    /// These URLs are read whole, so that a copy cannot make a broken page look mended.
    AllBut(HashSet<String>),
}

struct Asker {
    context: Rc<Context>,
    /// The site's origin, as the findings database names it.
    site: String,
    conditional: Conditional,
}

/// A site whose requests are a round's.
pub(super) fn open(
    context: &Rc<Context>,
    site: &SiteConfig,
    conditional: Conditional,
) -> Result<RemoteSite, FetchError> {
    let name = site.policy.origin().to_owned();
    let asker = Asker { context: Rc::clone(context), site: name, conditional };
    let fetcher = Fetcher::through(BODY_TIME, async move |url, head| asker.get(url, head).await);
    through(site, fetcher).map(RemoteSite::fingerprinting)
}

/// A site whose answers are neither kept nor recorded.
pub(super) fn open_plain(sites: &Arc<Sites>, site: &SiteConfig) -> Result<RemoteSite, FetchError> {
    let (sites, name) = (Arc::clone(sites), site.policy.origin().to_owned());
    through(site, Fetcher::through(BODY_TIME, async move |_, head| send(&sites, &name, head).await))
}

fn through(site: &SiteConfig, fetcher: Fetcher) -> Result<RemoteSite, FetchError> {
    RemoteSite::new(site.policy.origin(), Some(&site.policy), site.origin.as_ref(), fetcher)
}

impl Asker {
    async fn get(&self, url: Url, mut head: Parts) -> Result<Response<Bytes>, FetchError> {
        let (is_kept, is_trusted) = match &self.conditional {
            Conditional::RobotsTxt => (url.path() == "/robots.txt", true),
            Conditional::AllBut(unsound) => (true, !unsound.contains(url.as_str())),
        };
        let mut copy = None;
        if is_kept && is_trusted {
            let (cache, url) = (Arc::clone(&self.context.cache), url.clone());
            copy = spawn_blocking(move || cache.get(&url)).await.ok().flatten();
        }
        if let Some(copy) = &copy {
            copy.add_conditions(&mut head.headers);
        }
        let (head, body) = self.send(&url, head).await?.into_parts();
        if let Some(copy) = copy.filter(|_| head.status == StatusCode::NOT_MODIFIED) {
            return Ok(copy.confirmed_by(head.headers));
        }
        if is_kept && is_text(&url, &head.headers) {
            let (cache, headers, body) =
                (Arc::clone(&self.context.cache), head.headers.clone(), body.clone());
            let status = head.status;
            let _ = spawn_blocking(move || cache.put(&url, status, &headers, &body)).await;
        }
        Ok(Response::from_parts(head, body))
    }

    /// Records the two outcomes that the crawler has no word for: a dead origin and maintenance.
    async fn send(&self, url: &Url, head: Parts) -> Result<Response<Bytes>, FetchError> {
        let (sites, recorder) = ((self.context.sites)(), &self.context.recorder);
        let outcome = send(&sites, &self.site, head).await;
        let (policy, url) = (sites.site_named(&self.site).policy(), url.as_str());
        match &outcome {
            Err(FetchError::Client(cause)) if cause.origin_fault().is_some() => {
                recorder.no_answer(policy, url, StatusCode::BAD_GATEWAY.as_u16());
            }
            Ok(it) if it.status() == 503 && it.headers().contains_key(RETRY_AFTER) => {
                // If maintenance goes on for too long, the pages tell that one cause.
                if !url.ends_with("/robots.txt") {
                    let (status, has_retry_after) = (503, true);
                    let answer =
                        Answer { url, status, location: None, has_retry_after, visitor: None };
                    recorder.answer(policy, answer);
                }
                return Err(unusable("it is down for maintenance"));
            }
            _ => {}
        }
        outcome
    }
}

/// Sends one request, and reads its body if that is text.
async fn send(sites: &Sites, site: &str, mut head: Parts) -> Result<Response<Bytes>, FetchError> {
    let manners = sites.manners(site).ok_or_else(|| unusable("it is no longer watched"))?;
    let (service, path) = (sites.site_named(site), head.uri.path().to_owned());
    let response: Response<BoxBody> = if sites.config.is_proxy {
        head.extensions.insert(RawPage);
        let request = || Request::from_parts(head.clone(), String::new());
        let call = || async { service.call(request()).await.1 };
        manners.send(&path, call).await?.map(BodyExt::boxed_unsync)
    } else {
        service.ask_origin(head).await?.map(|body| body.map_err(Into::into).boxed_unsync())
    };
    let (head, body) = response.into_parts();
    let body = match size_limit(&path, &head.headers) {
        None => Bytes::new(),
        Some(limit) => bodies::read(body, limit, &bodies::MEMORY).await?,
    };
    if is_challenge(&head.headers, &body) {
        return Err(unusable(CHALLENGED));
    }
    Ok(Response::from_parts(head, body))
}

/// How much of a body may be read. An image or a download is not read at all.
fn size_limit(path: &str, headers: &HeaderMap) -> Option<usize> {
    let kind = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or("text/plain");
    let kind = kind.to_ascii_lowercase();
    let may_be_list = ["xml", "text/plain"].iter().any(|it| kind.contains(it))
        || [".xml", ".xml.gz", ".txt"].iter().any(|it| path.ends_with(it))
        || path.contains("sitemap");
    match may_be_list {
        true => Some(sitemap::MAX_BYTES),
        false => kind.contains("html").then_some(MAX_PAGE_BYTES),
    }
}

fn is_text(url: &Url, headers: &HeaderMap) -> bool {
    size_limit(url.path(), headers).is_some()
}

fn is_challenge(headers: &HeaderMap, body: &[u8]) -> bool {
    let coding = Coding::of(headers).filter(|_| body.len() <= MAX_CHALLENGE_BYTES);
    let text = coding.and_then(|it| coding::decode_all(it, body, 4 * MAX_CHALLENGE_BYTES).ok());
    let title = text.as_deref().and_then(|text| {
        let rest = &text[memmem::find(text, b"<title>")? + "<title>".len()..];
        Some(rest[..memchr::memchr(b'<', rest)?].trim_ascii())
    });
    title.is_some_and(|it| {
        CHALLENGE_TITLES.iter().any(|known| it.eq_ignore_ascii_case(known.as_bytes()))
    })
}

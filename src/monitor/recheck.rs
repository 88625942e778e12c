//! Asks the origin again for the pages of open findings, so that a fix is proved without a visitor.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::header::{ACCEPT, LOCATION, USER_AGENT};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use tokio::time::timeout;

use crate::engine::policy::{Policy, Target};
use crate::monitor::store::{Answer, Recorder};
use crate::proxy::headers::own_request;
use crate::proxy::{LoopSeen, SiteService, Sites};

/// The most URLs in one recheck. The worst findings come first.
pub(crate) const MAX_URLS: usize = 10_000;
const AT_ONCE: usize = 4;
/// The recorder drops what its writer has no room for, so it is drained this often.
const BATCH: usize = 250;
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(30);
/// As large as a sitemap may be.
const MAX_BODY_BYTES: usize = 64 << 20;

#[derive(Debug, Default)]
pub(crate) struct Rechecked {
    pub(crate) asked: usize,
    /// How many URLs were not asked for, since that could spend a link or change something.
    pub(crate) skipped: usize,
    /// The URLs that gave no answer, and why.
    pub(crate) failed: Vec<(String, String)>,
}

/// A GET for a stored URL, if it is the site's own and may be asked for without a visitor.
pub(crate) fn harmless_request(policy: &Policy, url: &str) -> Option<Parts> {
    let target = Target::parse(url).ok()?;
    if !policy.owns(&url.parse().ok()?) || policy.may_ask(target.path, target.query).is_err() {
        return None;
    }
    signed_request(url)
}

pub(super) fn signed_request(url: &str) -> Option<Parts> {
    let (mut head, ()) = own_request(Method::GET, url).ok()?.into_parts();
    sign(&mut head.headers);
    Some(head)
}

/// Says that a request is canonry's own, and what it accepts.
pub(crate) fn sign(headers: &mut HeaderMap) {
    let agent = concat!("canonry/", env!("CARGO_PKG_VERSION"));
    headers.insert(USER_AGENT, HeaderValue::from_static(agent));
    headers.insert(ACCEPT, HeaderValue::from_static("text/html,*/*;q=0.8"));
}

/// `urls` are pairs of site and URL. The services of `sites` must report their pages to `recorder`.
/// An error means that the results could not be stored.
pub(crate) async fn recheck(
    sites: &Sites,
    recorder: &Recorder,
    urls: &[(String, String)],
) -> Result<Rechecked, String> {
    let mut outcome = Rechecked::default();
    for batch in urls[..urls.len().min(MAX_URLS)].chunks(BATCH) {
        let mut requests = Vec::new();
        for (site, url) in batch {
            let site = sites.site_named(site);
            match harmless_request(site.policy(), url) {
                Some(request) => requests.push(ask(site, recorder, url, request)),
                None => outcome.skipped += 1,
            }
        }
        let (asked, failed_before) = (requests.len(), outcome.failed.len());
        let mut answers = stream::iter(requests).buffer_unordered(AT_ONCE);
        while let Some(answer) = answers.next().await {
            outcome.failed.extend(answer.err());
        }
        outcome.asked += asked;
        let recorder = recorder.clone();
        tokio::task::spawn_blocking(move || recorder.flush())
            .await
            .map_err(|it| it.to_string())??;
        // If a whole batch has failed, the origin is down, and asking on would not help.
        if asked > AT_ONCE && outcome.failed.len() - failed_before == asked {
            break;
        }
    }
    Ok(outcome)
}

/// Asks for one page, and records the answer. The error has the URL and says why nothing was learned.
pub(super) async fn ask(
    site: &SiteService,
    recorder: &Recorder,
    url: &str,
    request: Parts,
) -> Result<(), (String, String)> {
    let policy = site.policy();
    let exchange = async {
        let (_, response) = site.call(Request::from_parts(request, String::new())).await;
        if response.as_ref().is_err_and(|cause| cause.origin_fault().is_some()) {
            recorder.no_answer(policy, url, StatusCode::BAD_GATEWAY.as_u16());
        }
        let (mut head, body) = response.map_err(|cause| cause.to_string())?.into_parts();
        if let Some(LoopSeen(finding)) = head.extensions.remove() {
            recorder.finding(policy.origin(), url, finding);
        }
        let (status, location) = (head.status.as_u16(), head.headers.get(LOCATION));
        let location = location.and_then(|it| it.to_str().ok());
        let has_retry_after = head.headers.contains_key(http::header::RETRY_AFTER);
        recorder.answer(policy, Answer { url, status, location, has_retry_after, visitor: None });
        // The page is checked as it is read.
        let mut body = Limited::new(body, MAX_BODY_BYTES);
        while body.frame().await.transpose().map_err(|cause| cause.to_string())?.is_some() {}
        // A login wall, a firewall or a temporary redirect says nothing about the page behind it.
        match status {
            200..=299 | 301 | 308 | 404 | 410 => Ok(()),
            _ => Err(format!("it answers {}", head.status)),
        }
    };
    let answer = timeout(TIME_LIMIT, exchange).await.unwrap_or_else(|_| {
        if !site.is_remote() {
            recorder.no_answer(policy, url, StatusCode::GATEWAY_TIMEOUT.as_u16());
        }
        Err("it took over 30 s".to_owned())
    });
    answer.map_err(|cause| (url.to_owned(), cause))
}

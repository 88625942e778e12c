//! One site: which URLs belong to it, and what a visitor gets at each.

use std::time::UNIX_EPOCH;

use bytes::Bytes;
use http::Response;
use url::{Position, Url};

use super::fetcher::{self, FetchError, FetchOptions, Fetcher, unusable};
use crate::config::{Limits, Origin};
use crate::engine::finding::{Finding, PageReport, RuleId};
use crate::engine::markup::coding::{self, Coding};
use crate::engine::matching::Content;
use crate::engine::page::{Audit, Audited};
use crate::engine::policy::Policy;
use crate::engine::url::host::www_twin;
use crate::engine::url::percent::same_but_for_hex_case;
use crate::layer::HtmlLayer;
use crate::proxy::client::{BoxBody, Client};
use crate::proxy::{LoopSeen, SiteService};

const MAX_PAGE_BYTES: usize = 64 << 20;
/// How many redirects are followed to robots.txt or a sitemap.
const MAX_FILE_HOPS: usize = 5;
/// Cloudflare writes links to these into pages, and answers them itself.
const CDN_PATHS: &str = "/cdn-cgi/";

pub(crate) struct RemoteSite {
    home: Url,
    policy: Option<Policy>,
    origin: Option<Origin>,
    fetcher: Fetcher,
    text: Text,
}

/// What a visit makes of a page's main text. Finding that text costs more than the rest of a check.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Text {
    Skipped,
    /// A watch remembers the fingerprint, to know the page again if it moves.
    Fingerprinted,
    Kept,
}

/// What a visitor gets at one URL.
pub(crate) enum Fetched {
    Page(Box<Audited>),
    Redirect(u16, Url),
    /// An error, or a success that is no page.
    Other(u16),
}

impl RemoteSite {
    pub(crate) fn new(
        home: &str,
        policy: Option<&Policy>,
        origin: Option<&Origin>,
        fetcher: Fetcher,
    ) -> Result<Self, FetchError> {
        let (home, policy) = (home.parse().map_err(unusable)?, policy.cloned());
        Ok(Self { home, policy, origin: origin.cloned(), fetcher, text: Text::Skipped })
    }

    /// The site that `url` is on, at its public address.
    pub(crate) fn public(
        url: &Url,
        policy: Option<&Policy>,
        options: &FetchOptions,
    ) -> Result<Self, FetchError> {
        let home = policy.map_or(&url[..Position::BeforePath], Policy::origin);
        Self::new(home, policy, None, Fetcher::new(options, None))
    }

    /// A site that is asked through the proxy's own layers, with no proxy running.
    pub(crate) fn behind(
        policy: &Policy,
        origin: &Origin,
        limits: Limits,
        options: &FetchOptions,
    ) -> Result<Self, FetchError> {
        let pages = HtmlLayer::new(policy.clone(), |_: &PageReport| {});
        let service = SiteService::new(policy, Client::new(origin)?, limits, pages);
        Self::new(policy.origin(), Some(policy), Some(origin), Fetcher::new(options, Some(service)))
    }

    /// Makes each page's report carry the fingerprint of its text.
    pub(crate) fn fingerprinting(self) -> Self {
        Self { text: Text::Fingerprinted, ..self }
    }

    /// Makes each visit read the whole page, for its title and text.
    pub(crate) fn keeping_content(self) -> Self {
        Self { text: Text::Kept, ..self }
    }

    pub(crate) fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref()
    }

    pub(crate) fn home(&self) -> &Url {
        &self.home
    }

    pub(crate) fn fetcher(&self) -> &Fetcher {
        &self.fetcher
    }

    /// Whether a URL is the site's own. Another port is another server, so it is not.
    pub(crate) fn contains(&self, url: &Url) -> bool {
        let (host, home) = (url.host_str(), self.home.host_str());
        let is_own_host = match &self.policy {
            Some(policy) => policy.owns(url),
            None => host == home || host == home.and_then(www_twin).as_deref(),
        };
        is_own_host
            && matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && (url.port() == self.home.port() || (self.policy.is_some() && url.port().is_none()))
    }

    /// Whether a URL names the origin by its own address.
    pub(crate) fn is_origin(&self, url: &Url) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.is_named_by(url))
    }

    /// Returns the URL if it belongs to the site. One on the origin's address is moved to the site.
    pub(crate) fn adopt(&self, url: Url) -> Option<Url> {
        if self.contains(&url) {
            return Some(url);
        }
        let moved = [&self.home[..Position::BeforePath], &url[Position::BeforePath..]].concat();
        self.is_origin(&url).then(|| moved.parse().ok())?
    }

    /// The URL to fetch for a link. Links that differ only in trackers give the same one.
    pub(crate) fn page_for(&self, link: Url) -> Option<Url> {
        if !self.contains(&link) || link.path().starts_with(CDN_PATHS) {
            return None;
        }
        match self.policy.as_ref().and_then(|policy| policy.own(&link)) {
            Some(own) if own.redirect.is_none() => own.canonical.parse().ok(),
            _ => Some(link),
        }
    }

    pub(crate) async fn visit(&self, url: &Url, with_links: bool) -> Result<Fetched, FetchError> {
        let (mut head, body) = match self.ask(url).await? {
            (response, Some(to)) => return Ok(Fetched::Redirect(response.status().as_u16(), to)),
            (response, None) => response.into_parts(),
        };
        let policy = self.policy.as_ref();
        let Some(mut audit) = Audit::response(url, head.status, &head.headers, policy) else {
            return Ok(Fetched::Other(head.status.as_u16()));
        };
        audit = audit.at(UNIX_EPOCH.elapsed().ok());
        if self.text == Text::Fingerprinted {
            audit = audit.with_text();
        }
        if with_links {
            audit = audit.with_links();
        }
        let (mut raw, keeps_content) = (Vec::new(), self.text == Text::Kept);
        let take = |part: &[u8]| {
            audit.push(part);
            if keeps_content {
                raw.extend_from_slice(part);
            }
            keeps_content || audit.wants_more()
        };
        let cut_short = match self.fetcher.read(body, MAX_PAGE_BYTES, take).await {
            Err(cause @ FetchError::Large(_)) => Some(cause),
            read => read.map(|()| None)?,
        };
        let content = keeps_content.then(|| {
            let decode = |coding| coding::decode_all(coding, &raw, MAX_PAGE_BYTES).ok();
            let body = Coding::of(&head.headers).and_then(decode).unwrap_or_default();
            Box::new((url.clone(), Content::of(&audit.decode(&body))))
        });
        let mut page = Audited { content, ..audit.finish() };
        if !page.is_page {
            return Ok(Fetched::Other(head.status.as_u16()));
        }
        let findings = &mut page.report.findings;
        if let Some(cause) = cut_short {
            *findings = vec![Finding::new(RuleId::PAGE_UNCHECKED, cause.to_string())];
        }
        findings.extend(head.extensions.remove().map(|LoopSeen(finding)| finding));
        Ok(Fetched::Page(Box::new(page)))
    }

    /// A whole file, or `None` if its redirects leave the site or do not end.
    pub(crate) async fn download(
        &self,
        url: &Url,
        limit: usize,
    ) -> Result<Option<Response<Bytes>>, FetchError> {
        let mut url = url.clone();
        for _ in 0..=MAX_FILE_HOPS {
            match self.ask(&url).await? {
                (response, None) => return self.fetcher.collect(response, limit).await.map(Some),
                (_, Some(to)) => match self.adopt(to) {
                    Some(to) => url = to,
                    None => break,
                },
            }
        }
        Ok(None)
    }

    /// The response, and where it redirects. A redirect that changes only the case of escapes is
    /// followed, since that is the same URL.
    async fn ask(&self, url: &Url) -> Result<(Response<BoxBody>, Option<Url>), FetchError> {
        let ask_once = async |url: &Url| {
            let response = self.fetcher.get(url).await?;
            let to = fetcher::location(url, &response);
            Ok::<_, FetchError>((response, to))
        };
        match ask_once(url).await? {
            (_, Some(to)) if to != *url && same_but_for_hex_case(to.as_str(), url.as_str()) => {
                ask_once(&to).await
            }
            reply => Ok(reply),
        }
    }
}

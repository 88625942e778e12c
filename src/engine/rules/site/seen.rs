//! How a URL was last seen to answer.

use std::time::Duration;

use crate::engine::finding::{Alternate, PageReport};
use crate::engine::url::key;

/// A rule about a canonical's target. Given the page's key, it says what is wrong with the target.
pub(crate) type Rule = crate::engine::rules::rule::Rule<fn(&str, &Seen) -> Option<String>>;

/// The status of a page whose `refresh` a crawl follows as a redirect.
pub(crate) const REFRESH: u16 = 200;

/// How a URL redirects: "301", or "a refresh".
pub(crate) fn redirect_kind(status: u16) -> String {
    if status == REFRESH { "a refresh".to_owned() } else { status.to_string() }
}

/// Whether a status says something about the URL, and not only about one client's request.
pub(crate) fn is_telling(status: u16) -> bool {
    status >= 200 && !matches!(status, 406 | 408 | 412 | 416 | 429 | 431)
}

/// Whether a status means that the URL works. A 304 stands for the 200 that the client has.
pub(crate) fn is_success(status: u16) -> bool {
    matches!(status, 200..300 | 304)
}

/// Whether a status says that the URL was removed, or moved for good.
pub(crate) fn is_gone(status: u16) -> bool {
    matches!(status, 301 | 308 | 404 | 410)
}

/// Whether an answer that may be temporary, or meant for one client, has come often enough to be
/// believed. `times` is how often it came in a row, and `span` is the time since the first.
pub(crate) fn has_persisted(times: u32, span: Duration) -> bool {
    times >= 20 || (times >= 3 && span >= Duration::from_secs(10))
}

/// What one URL was last seen to be. Its URLs are [`key`]s.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seen {
    pub(crate) status: u16,
    pub(crate) location: Option<String>,
    /// The URL that it declares canonical, unless that is itself.
    pub(crate) canonical: Option<String>,
    pub(crate) noindex: bool,
    /// Its hreflang codes and their URLs, sorted. `None` unless its whole head was read.
    pub(crate) alternates: Option<Vec<(String, String)>>,
}

impl Seen {
    pub(crate) fn of_page(report: &PageReport) -> Self {
        Self {
            status: 200,
            location: None,
            canonical: target_of(&key(&report.page), report.canonical.as_deref()),
            noindex: report.noindex,
            alternates: report.is_complete().then(|| alternate_keys(&report.alternates)),
        }
    }

    /// Whether it is a page that asks to be indexed under its own URL.
    pub(crate) fn is_indexable(&self) -> bool {
        is_success(self.status)
            && self.location.is_none()
            && !self.noindex
            && self.canonical.is_none()
    }

    pub(super) fn has_alternate(&self, url: &str) -> bool {
        self.alternates.iter().flatten().any(|(_, alternate)| alternate == url)
    }
}

/// A page's hreflang codes and URLs, as [`Seen`] holds them.
pub(crate) fn alternate_keys(declared: &[Alternate]) -> Vec<(String, String)> {
    let keys = declared.iter().map(|it| (it.lang.clone(), key(it.to.delivered())));
    let mut keys: Vec<_> = keys.collect();
    keys.sort();
    keys.dedup();
    keys
}

/// The key of the other URL that the page with key `page` declares canonical.
pub(crate) fn target_of(page: &str, canonical: Option<&str>) -> Option<String> {
    canonical.map(key).filter(|target| target != page)
}

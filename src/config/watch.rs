//! The `[watch]` table: how often, and how fast, a site is asked for its pages.

use std::num::NonZeroU32;
use std::time::Duration;

use url::Url;

use crate::engine::policy::Policy;
use crate::engine::policy::document::Document;
use crate::engine::policy::schema::tables;
use crate::engine::policy::values::Wait;

const RATES: std::ops::RangeInclusive<f64> = 0.01..=10_000.0;
const MAX_KEY_PAGES: usize = 1000;

tables! {
    /// Asking for pages without waiting for visitors. `serve` does so only if this table is present.
    struct WatchTable {
        /// The time between whole rounds: sitemaps, links and known pages. Default: "24h".
        every: Option<Wait>,
        /// The time between key rounds: robots.txt, the home page, `key_pages`, and one known page of each kind. Default: "1m".
        key_every: Option<Wait>,
        /// Paths or URLs to ask for in every key round.
        key_pages: Option<Vec<String>>,
        /// Requests a second, for each site. Default: 2.
        rate: Option<f64>,
        /// The most URLs that one round takes from a site's sitemaps and links. Default: the site's share of `findings.max_pages`, from 1000 to 10000.
        max_pages: Option<NonZeroU32>,
    }
}

/// How one site is watched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Watch {
    pub(crate) every: Duration,
    pub(crate) key_every: Duration,
    pub(crate) key_pages: Vec<Url>,
    /// The least time between two requests.
    pub(crate) gap: Duration,
    pub(crate) max_pages: Option<usize>,
}

impl Watch {
    /// Each key comes from the first of `tables` that has it. Without a table there is no watch.
    pub(super) fn new(tables: [Option<&WatchTable>; 2], policy: &Policy) -> Option<Self> {
        let all = || tables.into_iter().flatten();
        all().next()?;
        let wait = |written: Option<Wait>, default| {
            written.map_or(Duration::from_secs(default), |wait| wait.0)
        };
        let rate = all().find_map(|it| it.rate).filter(|it| RATES.contains(it)).unwrap_or(2.0);
        let key_pages = all().find_map(|it| it.key_pages.as_ref()).into_iter().flatten();
        Some(Self {
            every: wait(all().find_map(|it| it.every), 24 * 3600),
            key_every: wait(all().find_map(|it| it.key_every), 60),
            key_pages: key_pages.filter_map(|text| key_page(text, policy)).collect(),
            gap: Duration::from_secs_f64(rate.recip()),
            max_pages: all().find_map(|it| it.max_pages).map(|count| count.get() as usize),
        })
    }
}

/// The URL that an entry of `key_pages` stands for on this site, if it is one of the site's.
fn key_page(text: &str, policy: &Policy) -> Option<Url> {
    let text = text.trim();
    let absolute = if text.starts_with('/') { &[policy.origin(), text].concat() } else { text };
    let mut url = Url::parse(absolute).ok()?;
    url.set_fragment(None);
    (url.origin().ascii_serialization() == policy.origin()).then_some(url)
}

/// Checks a file's table, which applies to `sites`.
pub(super) fn check(table: Option<&WatchTable>, sites: &[&Policy], document: &mut Document<'_>) {
    let Some(table) = table else { return };
    if table.rate.is_some_and(|rate| !RATES.contains(&rate)) {
        document.error("watch.rate", "is out of range", "use 0.01 to 10000 requests a second");
    }
    let pages = table.key_pages.as_deref().unwrap_or_default();
    let is_foreign = |text: &&String| sites.iter().all(|site| key_page(text, site).is_none());
    if pages.len() > MAX_KEY_PAGES {
        let remedy = "keep the most important ones; whole rounds check the others";
        document.error("watch.key_pages", "has more than 1000 entries", remedy);
    } else if let Some(text) = pages.iter().find(is_foreign).filter(|_| !sites.is_empty()) {
        let remedy = "write a path such as \"/shop/\", or a URL that starts with `site.url`";
        document.error("watch.key_pages", format!("{text:?} is no page of the site"), remedy);
    }
}

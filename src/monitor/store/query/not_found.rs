//! Reads the URLs that the origin answers with 404 or 410.

use std::collections::{BTreeMap, BTreeSet};

use super::filter::Filter;
use super::moves::Move;
use super::reader::{Reader, Referrer, Result, count, masked, may_be_low};
use super::suggest::Suggestions;
use crate::engine::url::{key, path_of};
use crate::monitor::store::database::Json;
use crate::monitor::store::importance::{IS_SEARCHED, WAS_PAGE};
use crate::monitor::store::settings::Settings;
use crate::monitor::store::timestamp::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct NotFound {
    pub(crate) url: String,
    pub(crate) status: u16,
    pub(crate) count: u64,
    pub(crate) first_seen: Timestamp,
    pub(crate) last_seen: Timestamp,
    /// Requests by crawler.
    pub(crate) agents: BTreeMap<String, u64>,
    pub(crate) referrers: Vec<Referrer>,
    /// Where its page has moved, or else the known page with its title or a nearly equal slug.
    pub(crate) suggestion: Option<String>,
    /// Whether the suggestion is a learned move.
    #[serde(skip)]
    pub(crate) is_move: bool,
    pub(crate) site: String,
    /// Whether the counts may be too low, because the list was full.
    pub(crate) at_least: bool,
    #[serde(skip)]
    importance: u8,
    #[serde(skip)]
    is_linked: bool,
    #[serde(skip)]
    is_listed: bool,
}

impl NotFound {
    /// Why it matters, in words. Empty for what may be a scanner's guess.
    pub(crate) fn reasons(&self) -> Vec<&'static str> {
        let all = [
            (self.importance & WAS_PAGE != 0, "was a page"),
            (self.is_linked, "the site links to it"),
            (self.is_listed, "a sitemap lists it"),
            (self.importance & IS_SEARCHED != 0, "search engines ask for it"),
        ];
        all.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect()
    }
}

impl Reader {
    /// The `limit` URLs that matter most, and how many there are in all. One that `settings` now
    /// answers without the origin, as by a row of the map, is left out.
    pub(crate) fn not_found(
        &self,
        filter: &Filter,
        settings: &Settings,
        limit: usize,
    ) -> Result<(Vec<NotFound>, usize)> {
        let select = &format!(
            "SELECT id, url, status, count, first_seen, last_seen, agents, site, importance, {}, key
             FROM not_found",
            may_be_low("not_found")
        );
        let mut clause = filter.by_site_and_time("site", "first_seen", "last_seen");
        clause.and_given(
            "EXISTS (SELECT 1 FROM json_each(agents) AS it WHERE it.key = ?)",
            filter.agent,
        );
        let (search, mut total) = (filter.searcher(), 0);
        let order = filter.order.map(|it| it.sql("not_found", "not_found_referrers"));
        let order = order.as_deref().unwrap_or("ORDER BY importance DESC, count DESC, url");
        let mut rows = self.collect(select, clause, order, |row| {
            let (url, site): (_, String) = (masked(row, 1)?, row.get(7)?);
            if !search.finds([url.as_str()])
                || filter.urls.as_ref().is_some_and(|urls| !urls.contains(&url))
                || filter.ignores.of_not_found(&url).is_some() != filter.ignored
                || settings.covers_missing(&site, &url)
            {
                return Ok(None);
            }
            let moved = Move::of(self.connection(), &url)?;
            if moved.as_ref().is_some_and(|it| it.active) {
                return Ok(None);
            }
            total += 1;
            if total <= filter.skip || total - filter.skip > limit {
                return Ok(None);
            }
            let referrers = self.referrers("not_found_referrers", row.get(0)?, row.get(9)?)?;
            let is_listed = "SELECT 1 FROM listings WHERE target = ?";
            Ok(Some(NotFound {
                is_linked: self.is_linked(&url, &referrers)?,
                is_listed: self
                    .connection()
                    .prepare_cached(is_listed)?
                    .exists([row.get::<_, String>(10)?])?,
                url,
                status: row.get(2)?,
                count: count(row, 3)?,
                first_seen: row.get(4)?,
                last_seen: row.get(5)?,
                agents: row.get::<_, Json<_>>(6)?.0,
                referrers,
                is_move: moved.is_some(),
                suggestion: moved.map(|it| it.to),
                site,
                at_least: row.get(9)?,
                importance: row.get(8)?,
            }))
        })?;
        if !rows.is_empty() {
            // Indexing a site's pages takes time, so only the sites of these rows are indexed.
            let sites = BTreeSet::from_iter(rows.iter().map(|row| row.site.clone()));
            let known = Suggestions::among(self.known_pages_on(Vec::from_iter(sites))?);
            let sql = "SELECT coalesce((SELECT title FROM pages WHERE key = ?1), ''),
                           (SELECT target_key FROM moves WHERE key = ?1 AND is_refused)";
            let mut remembered = self.connection().prepare_cached(sql)?;
            for row in rows.iter_mut().filter(|row| !row.is_move) {
                let (title, refused): (String, Option<String>) =
                    remembered.query_row([key(&row.url)], |it| it.try_into())?;
                let suggestion = known.suggest(&row.site, &row.url, &title);
                let suggestion =
                    suggestion.filter(|url| refused.as_ref().is_none_or(|it| *it != key(url)));
                let is_served = |url: &&str| !settings.is_answered(&row.site, url);
                row.suggestion = suggestion.filter(is_served).map(str::to_owned);
            }
        }
        Ok((rows, total))
    }

    /// Whether a visitor came to `url` by a link on the site.
    fn is_linked(&self, url: &str, referrers: &[Referrer]) -> rusqlite::Result<bool> {
        // Browsers ask for these icons unprompted, and name the page that is open as the referrer.
        if ["/favicon.ico", "/apple-touch-icon"].iter().any(|it| path_of(url).starts_with(it)) {
            return Ok(false);
        }
        // A page that is missing itself has no links, so that referrer is made up.
        let mut is_missing =
            self.connection().prepare_cached("SELECT 1 FROM not_found WHERE key = ?")?;
        for referrer in referrers.iter().filter(|it| it.internal) {
            if !is_missing.exists([key(&referrer.url)])? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

//! Reads the URLs that the origin answers with 404 or 410.

use std::collections::BTreeMap;

use super::filter::Filter;
use super::reader::{Reader, Referrer, Result, count, masked, may_be_low};
use super::suggest::Suggestions;
use crate::monitor::store::database::Json;
use crate::monitor::store::importance::{IS_LINKED, IS_SEARCHED, WAS_PAGE};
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
    /// The known page with the same or a nearly equal slug.
    pub(crate) suggestion: Option<String>,
    pub(crate) site: String,
    /// Whether the counts may be too low, because the list was full.
    pub(crate) at_least: bool,
    #[serde(skip)]
    importance: u8,
}

impl NotFound {
    /// Why it matters, in words. Empty for what may be a scanner's guess.
    pub(crate) fn reasons(&self) -> Vec<&'static str> {
        let all = [
            (WAS_PAGE, "was a page"),
            (IS_LINKED, "the site links to it"),
            (IS_SEARCHED, "search engines ask for it"),
        ];
        all.into_iter().filter(|(bit, _)| self.importance & bit != 0).map(|it| it.1).collect()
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
            "SELECT id, url, status, count, first_seen, last_seen, agents, site, importance, {}
             FROM not_found",
            may_be_low("not_found")
        );
        let mut clause = filter.by_site_and_time("site", "first_seen", "last_seen");
        clause.and_given(
            "EXISTS (SELECT 1 FROM json_each(agents) AS it WHERE it.key = ?)",
            filter.agent,
        );
        let (search, mut total) = (filter.searcher(), 0);
        let mut rows =
            self.collect(select, clause, "ORDER BY importance DESC, count DESC, url", |row| {
                let (url, site): (_, String) = (masked(row, 1)?, row.get(7)?);
                if !search.finds([url.as_str()]) || settings.is_answered(&site, &url) {
                    return Ok(None);
                }
                total += 1;
                if total > limit {
                    return Ok(None);
                }
                Ok(Some(NotFound {
                    url,
                    status: row.get(2)?,
                    count: count(row, 3)?,
                    first_seen: row.get(4)?,
                    last_seen: row.get(5)?,
                    agents: row.get::<_, Json<_>>(6)?.0,
                    referrers: self.referrers("not_found_referrers", row.get(0)?, row.get(9)?)?,
                    suggestion: None,
                    site,
                    at_least: row.get(9)?,
                    importance: row.get(8)?,
                }))
            })?;
        if !rows.is_empty() {
            let known = Suggestions::among(self.known_pages()?);
            for row in &mut rows {
                let suggestion = known.suggest(&row.site, &row.url, "");
                let is_served = |url: &&str| !settings.is_answered(&row.site, url);
                row.suggestion = suggestion.filter(is_served).map(str::to_owned);
            }
        }
        Ok((rows, total))
    }
}

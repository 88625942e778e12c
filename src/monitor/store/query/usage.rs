//! Reads how the sites and their maps are used.

use std::collections::HashMap;

use super::filter::{Clause, Filter};
use super::reader::{Reader, Result, count};
use crate::monitor::store::timestamp::Timestamp;

/// The requests for one URL that a row of a map has answered.
pub(crate) struct MappedRequests {
    pub(crate) site: String,
    pub(crate) url: String,
    pub(crate) count: u64,
    pub(crate) last_seen: Timestamp,
}

impl Reader {
    /// Those of the filter's sites. A dry run's count too.
    pub(crate) fn mapped_requests(&self, filter: &Filter) -> Result<Vec<MappedRequests>> {
        let mut clause = filter.by_site_and_time("site", "first_seen", "last_seen");
        clause.and("map_row IS NOT NULL");
        self.collect("SELECT site, url, count, last_seen FROM redirects", clause, "", |row| {
            let (site, url, last_seen) = (row.get(0)?, row.get(1)?, row.get(3)?);
            Ok(Some(MappedRequests { site, url, count: count(row, 2)?, last_seen }))
        })
    }

    /// The site's pages that answered 200 when they were last seen.
    pub(crate) fn live_pages(&self, site: &str) -> Result<Vec<String>> {
        let mut clause = Clause::default();
        clause.and_given("site = ?", Some(site.to_owned()));
        clause.and("status = 200 AND views > 0");
        self.collect("SELECT url FROM pages", clause, "", |row| row.get(0).map(Some))
    }

    /// When anything was last stored for each site.
    pub(crate) fn last_seen_by_site(&self) -> Result<HashMap<String, Timestamp>> {
        let lists = ["pages", "redirects", "not_found"]
            .map(|list| format!("SELECT site, max(last_seen) AS at FROM {list} GROUP BY site"));
        let select = format!("SELECT site, max(at) FROM ({})", lists.join(" UNION ALL "));
        let read = |row: &rusqlite::Row| row.try_into().map(Some);
        Ok(self.collect(&select, Clause::default(), "GROUP BY site", read)?.into_iter().collect())
    }
}

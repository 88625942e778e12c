//! Reads how the sites and their maps are used.

use std::collections::HashMap;

use super::reader::{Reader, Result, count};
use crate::monitor::store::timestamp::Timestamp;

/// The requests that one row of a map has answered, or in a dry run would have.
#[derive(Clone, Copy)]
pub(crate) struct RowHits {
    pub(crate) count: u64,
    pub(crate) first: Timestamp,
    pub(crate) last: Timestamp,
}

impl Reader {
    /// The site's rows that have had a hit, by their source.
    pub(crate) fn row_hits(&self, site: &str) -> Result<HashMap<String, RowHits>> {
        let sql = "SELECT source, count, first_seen, last_seen FROM row_hits WHERE site = ?";
        let rows = self.rows(sql, [site], |row| {
            let hits = RowHits { count: count(row, 1)?, first: row.get(2)?, last: row.get(3)? };
            Ok((row.get(0)?, hits))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// The site's pages that answered 200 when they were last seen.
    pub(crate) fn live_pages(&self, site: &str) -> Result<Vec<String>> {
        let sql = "SELECT url FROM pages WHERE site = ? AND status = 200 AND views > 0";
        self.rows(sql, [site], |row| row.get(0))
    }

    /// When anything was last stored for each site.
    pub(crate) fn last_seen_by_site(&self) -> Result<HashMap<String, Timestamp>> {
        let lists = ["pages", "redirects", "not_found"]
            .map(|list| format!("SELECT site, max(last_seen) AS at FROM {list} GROUP BY site"));
        let sql =
            format!("SELECT site, max(at) FROM ({}) GROUP BY site", lists.join(" UNION ALL "));
        Ok(self.tuples(&sql, [])?.into_iter().collect())
    }
}

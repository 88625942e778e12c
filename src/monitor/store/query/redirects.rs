//! Reads the redirects that were sent, or that a dry run would have sent.

use std::collections::BTreeMap;

use rusqlite::OptionalExtension;

use super::filter::Filter;
use super::reader::{Reader, Referrer, Result, count, masked, masked_if_any, may_be_low};
use crate::monitor::store::timestamp::Timestamp;

/// One URL that was redirected, or would have been.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct RedirectRow {
    pub(crate) from: String,
    pub(crate) to: Option<String>,
    pub(crate) status: u16,
    pub(crate) reason: String,
    pub(crate) count: u64,
    pub(crate) last_seen: Timestamp,
    pub(crate) dry_run: bool,
    pub(crate) referrers: Vec<Referrer>,
    pub(crate) site: String,
    /// The file and line of the map's row.
    pub(crate) map_row: Option<String>,
    /// What `to` was last seen to answer.
    pub(crate) target_status: Option<u16>,
    /// Whether `count` may be too low, because the list was full.
    pub(crate) at_least: bool,
}

impl RedirectRow {
    /// What happened to a request that was sent nowhere.
    pub(crate) fn without_target(&self) -> &'static str {
        if self.map_row.is_some() { "gone" } else { "refused" }
    }
}

/// How many requests got one status for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RedirectTotal {
    pub(crate) status: u16,
    pub(crate) reason: String,
    pub(crate) requests: u64,
    pub(crate) urls: u64,
}

impl Reader {
    /// The `limit` most requested redirects, and all requests by status and reason, most first.
    pub(crate) fn redirects(
        &self,
        filter: &Filter,
        dry_run: bool,
        limit: usize,
    ) -> Result<(Vec<RedirectRow>, Vec<RedirectTotal>)> {
        let select = format!(
            "SELECT id, url, location, status, reason, count, last_seen, site, map_row, target, {}
             FROM redirects",
            may_be_low("redirects")
        );
        let mut clause = filter.by_site_and_time("site", "first_seen", "last_seen");
        clause.and_given("dry_run = ?", Some(dry_run));
        let (search, mut room, mut totals) = (filter.searcher(), limit, BTreeMap::new());
        let order = filter.order.map(|it| it.sql("redirects", "referrers"));
        let (order, mut passed) =
            (order.as_deref().unwrap_or("ORDER BY count DESC, url"), 0..filter.skip);
        let sql = "SELECT nullif(coalesce(unsettled_status, status), 0) FROM pages WHERE key = ?";
        let mut statuses = self.connection().prepare(sql)?;
        let rows = self.collect(&select, clause, order, |row| {
            let mut it = RedirectRow {
                from: masked(row, 1)?,
                to: masked_if_any(row, 2)?,
                status: row.get(3)?,
                reason: row.get(4)?,
                count: count(row, 5)?,
                last_seen: row.get(6)?,
                dry_run,
                referrers: Vec::new(),
                site: row.get(7)?,
                map_row: row.get(8)?,
                target_status: None,
                at_least: row.get(10)?,
            };
            if !search
                .finds([&it.from].into_iter().chain(&it.to).chain(&it.map_row).map(String::as_str))
            {
                return Ok(None);
            }
            let (requests, urls): &mut (u64, u64) =
                totals.entry((it.reason.clone(), it.status)).or_default();
            (*requests, *urls) = (requests.saturating_add(it.count), *urls + 1);
            let Some(left) = room.checked_sub(1).filter(|_| passed.next().is_none()) else {
                return Ok(None);
            };
            (room, it.referrers) = (left, self.referrers("referrers", row.get(0)?, it.at_least)?);
            let answer = statuses.query_row([row.get_ref(9)?], |it| it.get(0));
            Ok(Some(RedirectRow { target_status: answer.optional()?.flatten(), ..it }))
        })?;
        let total =
            |((reason, status), (requests, urls))| RedirectTotal { status, reason, requests, urls };
        let mut totals: Vec<_> = totals.into_iter().map(total).collect();
        totals.sort_by_key(|it| std::cmp::Reverse(it.requests));
        Ok((rows, totals))
    }
}

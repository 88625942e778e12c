//! Counts redirects and URLs that are not found, with their referrers.
//!
//! Each list is bounded. A row that enters a full one inherits the lowest score in it, so that a
//! newcomer with steady hits is not the first to go each time (the Space-Saving algorithm).

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Result, params};

use super::transaction::Ingest;
use crate::engine::url::key;
use crate::monitor::store::agents::AGENTS;
use crate::monitor::store::batch::{Batch, Hits, MAX_REFERRERS, Missed, Redirected};
use crate::monitor::store::database::Json;
use crate::monitor::store::identity::row_key;
use crate::monitor::store::importance::{IS_LINKED, IS_SEARCHED, WAS_PAGE};
use crate::monitor::store::timestamp::Timestamp;

impl Ingest<'_> {
    /// How many redirects are kept, and how many URLs that are not found.
    pub(super) fn tally_cap(&self) -> i64 {
        (self.cap() / 10).max(100)
    }

    /// For each site, the score that a new row inherits. `order` is the order in which rows are
    /// evicted.
    fn inheritances<'a>(
        &self,
        table: &str,
        order: &str,
        sites: impl Iterator<Item = &'a String>,
    ) -> Result<HashMap<&'a String, i64>> {
        let mut scores: HashMap<_, _> = sites.map(|site| (site, 0)).collect();
        if !scores.is_empty() && self.count(table)? >= self.tally_cap() {
            let sql =
                format!("SELECT count + inherited FROM {table} WHERE site = ? ORDER BY {order}");
            for (site, score) in &mut scores {
                (*score,) = self.one(&sql, [site])?.unwrap_or_default();
            }
        }
        Ok(scores)
    }

    /// Records that a site's list has lost requests. The counts of the rows that were first seen by
    /// `since` are still complete. `None` means that any row may have lost some.
    pub(super) fn note_loss(&self, list: &str, site: &str, since: Option<Timestamp>) -> Result<()> {
        let sql = "INSERT INTO losses VALUES (?, ?, coalesce(?, -1))
                   ON CONFLICT DO UPDATE SET since = excluded.since WHERE excluded.since < since";
        self.execute(sql, (list, site, since)).map(drop)
    }

    pub(super) fn count_redirects(&mut self, batch: &Batch) -> Result<()> {
        for site in batch.redirect_bytes.refused_sites() {
            self.note_loss("redirects", site, None)?;
        }
        let sites = batch.redirects.values().map(|it| &it.site);
        let inherited = self.inheritances("redirects", "count + inherited", sites)?;
        // A POST gets 308 where a GET gets 301. The row describes what most requests get.
        let is_usual = "(2 * (other_methods + ?12) > count + ?7) = (?12 > 0)";
        let sql = &format!(
            "INSERT INTO redirects (url, dry_run, site, location, status, reason, count, last_seen,
                 target, map_row, inherited, first_seen, other_methods)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?8, ?12)
             ON CONFLICT DO UPDATE SET site = ?3, count = count + ?7, last_seen = ?8,
                 other_methods = other_methods + ?12,
                 location = iif({is_usual}, ?4, location), status = iif({is_usual}, ?5, status),
                 reason = iif({is_usual}, ?6, reason), target = iif({is_usual}, ?9, target),
                 map_row = iif({is_usual}, ?10, map_row)
             RETURNING id, count"
        );
        for redirect in batch.redirects.values() {
            let Redirected { site, from, to, status, reason, map_row, dry_run, hits, .. } =
                redirect;
            let (target, now) = (to.as_deref().map(key), self.now);
            let other_methods = if redirect.is_get { 0 } else { hits.count };
            let values = params![
                from,
                dry_run,
                site,
                to,
                status,
                reason,
                hits.count,
                now,
                target,
                map_row,
                inherited.get(site),
                other_methods
            ];
            let (id, total): (i64, i64) = self.one(sql, values)?.unwrap_or_default();
            self.grew |= total == hits.count;
            self.count_referrers("referrers", id, hits)?;
        }
        Ok(())
    }

    /// Adds the URLs that were not found, and drops those that answer again.
    pub(super) fn count_not_found(&mut self, batch: &Batch) -> Result<()> {
        for site in batch.not_found_bytes.refused_sites() {
            self.note_loss("not_found", site, None)?;
        }
        let sites = batch.not_found.values().map(|it| &it.site);
        let inherited = self.inheritances("not_found", "importance, count + inherited", sites)?;
        for missed in batch.not_found.values() {
            self.count_missed(missed, inherited.get(&missed.site).copied().unwrap_or_default())?;
        }
        let answering =
            batch.urls.values().filter(|it| it.last_status().is_some_and(|it| it < 400));
        let mapped = batch
            .redirects
            .values()
            .filter(|it| it.map_row.is_some() && !it.dry_run && !it.stays_missing);
        for key in
            answering.map(|it| row_key(&it.url, it.tag)).chain(mapped.map(|it| key(&it.from)))
        {
            self.execute("DELETE FROM not_found WHERE key = ?", [key])?;
        }
        Ok(())
    }

    fn count_missed(&mut self, new: &Missed, inherited: i64) -> Result<()> {
        let Missed { site, url, status, hits, .. } = new;
        let key = row_key(url, new.tag);
        let known = self.one("SELECT agents FROM not_found WHERE key = ?", [&key])?;
        self.grew |= known.is_none();
        let mut agents: BTreeMap<String, u64> = known.map(|(Json(it),)| it).unwrap_or_default();
        let mut importance = 0;
        for (&(name, is_search_engine), count) in
            AGENTS.iter().zip(new.agents).filter(|it| it.1 > 0)
        {
            *agents.entry(name.to_owned()).or_default() += u64::from(count);
            importance |= if is_search_engine { IS_SEARCHED } else { 0 };
        }
        let exists = |sql| self.db.prepare_cached(sql)?.exists([&key]);
        if exists("SELECT 1 FROM pages WHERE key = ? AND views > 0")? {
            importance |= WAS_PAGE;
        }
        if hits.referrers.iter().any(|&(_, is_own, _)| is_own)
            || exists("SELECT 1 FROM listings WHERE target = ?")?
        {
            importance |= IS_LINKED;
        }
        let sql = "
            INSERT INTO not_found (key, site, url, status, count, first_seen, last_seen, importance,
                agents, inherited)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7, ?8, ?9)
            ON CONFLICT DO UPDATE SET status = ?4, count = count + ?5, last_seen = ?6,
                importance = importance | ?7, agents = ?8
            RETURNING id";
        let values = params![
            key,
            site,
            url,
            status,
            hits.count,
            self.now,
            importance,
            Json(agents),
            inherited
        ];
        let (id,) = self.one(sql, values)?.unwrap_or_default();
        self.count_referrers("not_found_referrers", id, hits)
    }

    /// Keeps the best referrers: first the site's own pages, whose links the owner can mend.
    fn count_referrers(&self, table: &str, parent: i64, hits: &Hits) -> Result<()> {
        if hits.has_more_referrers {
            let counted = Vec::from_iter(hits.referrers.iter().map(|(url, ..)| url));
            let sql = format!(
                "UPDATE {table} SET at_least = 1
                 WHERE parent = ? AND url NOT IN (SELECT value FROM json_each(?))"
            );
            self.execute(&sql, (parent, Json(counted)))?;
        }
        if hits.referrers.is_empty() {
            return Ok(());
        }
        let limit = MAX_REFERRERS as i64;
        let best_first = format!(
            "FROM {table} WHERE parent = ?1
             ORDER BY internal DESC, count + inherited DESC, last_seen DESC"
        );
        let last = format!("SELECT count + inherited {best_first} LIMIT 1 OFFSET ?2");
        let (inherited,): (i64,) = self.one(&last, [parent, limit - 1])?.unwrap_or_default();
        // A referrer that enters a full list may have been dropped earlier, so its count may be too
        // low.
        let add = format!(
            "INSERT INTO {table} (parent, url, internal, count, inherited, last_seen, at_least)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?5 > 0)
             ON CONFLICT DO UPDATE SET internal = ?3, count = count + ?4, last_seen = ?6"
        );
        for (url, is_own, count) in &hits.referrers {
            self.execute(&add, params![parent, url, is_own, count, inherited, self.now])?;
        }
        let trim = format!(
            "DELETE FROM {table}
             WHERE parent = ?1 AND url IN (SELECT url {best_first} LIMIT -1 OFFSET ?2)"
        );
        self.execute(&trim, [parent, limit]).map(drop)
    }
}

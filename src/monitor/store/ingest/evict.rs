//! Keeps each table within its cap. Every site has an equal share of a cap, and may use what the
//! others leave free. So a site's flood evicts none of the rows within another site's share.

use std::collections::BTreeSet;

use rusqlite::Result;

use super::transaction::Ingest;

const MAX_RESOLVED_INCIDENTS: i64 = 10_000;

/// The rows of a table that count against a cap.
struct Capped {
    table: &'static str,
    condition: &'static str,
    /// Numbers by which the least valuable rows sort first.
    order: &'static str,
}

const PAGES: Capped = Capped { table: "pages", condition: "true", order: "weight, last_seen" };
const REDIRECTS: Capped =
    Capped { table: "redirects", condition: "true", order: "count + inherited, last_seen" };
const NOT_FOUND: Capped = Capped {
    table: "not_found",
    condition: "true",
    order: "importance, count + inherited, last_seen",
};
const RESOLVED_INCIDENTS: Capped =
    Capped { table: "incidents", condition: "resolved_at IS NOT NULL", order: "resolved_at" };

impl Ingest<'_> {
    pub(super) fn enforce_caps(&mut self) -> Result<()> {
        for list in [REDIRECTS, NOT_FOUND] {
            for site in self.evict(&list, self.tally_cap())? {
                self.note_loss(list.table, &site, Some(self.now))?;
            }
        }
        self.evict(&RESOLVED_INCIDENTS, MAX_RESOLVED_INCIDENTS)?;
        if !self.evict(&PAGES, self.cap())?.is_empty() {
            self.close_lapsed_incidents()?;
        }
        Ok(())
    }

    /// How many more rows a site may add to a table that refuses new rows when it is full.
    /// `own` counts the site's rows.
    pub(super) fn room(
        &self,
        table: &str,
        cap: i64,
        own: impl FnOnce() -> Result<i64>,
    ) -> Result<i64> {
        let free = cap - self.count(table)?;
        let share = cap / self.settings.policies.len().max(1) as i64;
        Ok(if free >= share { free } else { free.max(share - own()?) })
    }

    /// Deletes the least valuable rows of the sites that are over their share, until the table is
    /// within `cap`. Returns the sites that lost a row.
    fn evict(&self, rows: &Capped, cap: i64) -> Result<BTreeSet<String>> {
        let Capped { table, condition, order } = rows;
        // SQLite counts a whole table much faster than a part of it.
        if self.count(table)? <= cap {
            return Ok(BTreeSet::new());
        }
        let sql = match *table {
            "pages" => "SELECT site, rows FROM sizes WHERE list = 'pages' AND rows > 0".to_owned(),
            _ => format!("SELECT site, count(*) FROM {table} WHERE {condition} GROUP BY site"),
        };
        let sites: Vec<(String, i64)> = self.all(&sql, [])?;
        let excess = sites.iter().map(|(_, count)| count).sum::<i64>() - cap;
        if excess <= 0 {
            return Ok(BTreeSet::new());
        }
        let share = cap / sites.len() as i64;

        let mut select = self.db.prepare_cached(&format!(
            "SELECT {order}, id FROM {table} WHERE site = ? AND {condition} ORDER BY {order} LIMIT ?"
        ))?;
        let columns = select.column_count();
        let mut candidates = Vec::new();
        for (site, count) in sites.iter().filter(|(_, count)| *count > share) {
            let mut found = select.query((site, excess.min(count - share)))?;
            while let Some(row) = found.next()? {
                let rank: Vec<i64> = (0..columns).map(|at| row.get(at)).collect::<Result<_>>()?;
                candidates.push((rank, site));
            }
        }
        candidates.sort();
        candidates.truncate(excess as usize);

        let delete = format!("DELETE FROM {table} WHERE id = ?");
        for (rank, _) in &candidates {
            self.execute(&delete, [rank.last()])?;
        }
        Ok(candidates.into_iter().map(|(_, site)| site.clone()).collect())
    }
}

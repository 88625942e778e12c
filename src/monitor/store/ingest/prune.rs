//! Ranks pages for eviction, and expires old rows.

use std::time::Duration;

use rusqlite::{Result, params};

use super::transaction::Ingest;
use crate::engine::rules::site::NOINDEX_LIFETIME;
use crate::monitor::store::activity::Source;
use crate::monitor::store::ending::Ending;
use crate::monitor::store::identity::MAX_URL_BYTES;

const DAY: u64 = 24 * 60 * 60;
/// How long a row is kept after it was last seen or resolved.
pub(crate) const RETENTION: Duration = Duration::from_secs(90 * DAY);
/// How long a loop, or a finding on a masked URL, stays open without being seen again. Nobody may
/// ever ask for such a URL a second time.
pub(in crate::monitor::store) const UNSEEN_LIFETIME: Duration = Duration::from_secs(7 * DAY);
/// How long a URL counts as listed after its sitemap was last read.
const LISTING_LIFETIME: Duration = Duration::from_secs(30 * DAY);

impl Ingest<'_> {
    /// Sets how hard a page is to evict. Its worst open finding counts most, then being a real page
    /// or a canonical's target. A URL with a query, or seen only once, may be junk and goes earlier.
    pub(super) fn weigh(&self, page: i64) -> Result<()> {
        let sql = "
            UPDATE pages SET weight =
                8 * coalesce((SELECT max(+severity) FROM findings
                              WHERE page = ?1 AND +resolved_at IS NULL), 0)
                + 4 * (views > 0 OR EXISTS (SELECT 1 FROM pages AS other WHERE other.canonical = pages.key))
                + 2 * (instr(key, '?') = 0) + (views > 1)
            WHERE id = ?1";
        self.execute(sql, [page]).map(drop)
    }

    pub(in crate::monitor::store) fn expire(&mut self) -> Result<()> {
        self.ending = Ending::Lapsed;
        let oldest = self.now.minus(RETENTION);
        for table in ["pages", "redirects", "not_found"] {
            self.execute(&format!("DELETE FROM {table} WHERE last_seen < ?"), [oldest])?;
        }
        for table in ["findings", "incidents"] {
            self.execute(&format!("DELETE FROM {table} WHERE resolved_at < ?"), [oldest])?;
        }
        self.lapse_unseen()?;
        self.forget_lost_pages()?;

        for page in self.pages_where("noindex_since <= ?", [self.now.minus(NOINDEX_LIFETIME)])? {
            self.execute("UPDATE pages SET noindex_since = NULL WHERE id = ?", [page.id])?;
            self.judge(&page, 0)?;
        }
        self.unlist("last_seen < ?", [self.now.minus(LISTING_LIFETIME)])?;
        self.close_lapsed_incidents()?;
        self.enforce_caps()
    }

    fn lapse_unseen(&mut self) -> Result<()> {
        // Before format 3, a long URL was cut without a mark.
        let sql = "SELECT findings.id, page FROM findings JOIN pages ON pages.id = page
                   WHERE resolved_at IS NULL AND findings.last_seen < ?
                       AND (source = ? OR instr(url, '***') OR octet_length(url) = ?)";
        let values =
            params![self.now.minus(UNSEEN_LIFETIME), Source::Exchange as u8, MAX_URL_BYTES as i64];
        for (finding, page) in self.all(sql, values)? {
            self.resolve(finding, Ending::Lapsed)?;
            self.weigh(page)?;
        }
        Ok(())
    }
}

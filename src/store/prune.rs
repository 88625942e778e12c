//! Keeps the database within its caps, giving up the least valuable rows first.

use std::time::Duration;

use rusqlite::{Connection, Result, params};

use super::Timestamp;
use super::batch::{MAX_REFERRERS, Source};

const DAY: u64 = 24 * 60 * 60;
/// How long a page, a resolved finding or a redirect is kept after it was last seen.
pub(super) const RETENTION: Duration = Duration::from_secs(90 * DAY);
/// How long a loop stays open without being seen again, for URLs that nobody asks for any more.
pub(super) const LOOP_LIFETIME: Duration = Duration::from_secs(7 * DAY);

/// The redirects that are kept, for a given cap on pages.
fn max_redirects(max_pages: u64) -> u64 {
    (max_pages / 10).max(100)
}

/// Sets how hard a page is to push out. Its worst open finding counts most. Among equals, junk
/// tends to have a query and to be asked for once.
pub(super) fn weigh(db: &Connection, page: i64) -> Result<()> {
    let sql = "
        UPDATE pages SET weight = 2 * (instr(key, '?') = 0) + (views > 1) + 4 * coalesce(
            (SELECT max(+severity) FROM findings
             WHERE page = ?1 AND resolved_at IS NULL), 0)
        WHERE id = ?1";
    db.prepare_cached(sql)?.execute([page]).map(drop)
}

pub(super) fn enforce_caps(db: &Connection, max_pages: u64) -> Result<()> {
    let tables = [("pages", "weight", max_pages), ("redirects", "count", max_redirects(max_pages))];
    for (table, worth, cap) in tables {
        let sql = format!(
            "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} ORDER BY {worth}, last_seen
                 LIMIT max(0, (SELECT count(*) FROM {table}) - ?))"
        );
        db.prepare_cached(&sql)?.execute([i64::try_from(cap).unwrap_or(i64::MAX)])?;
    }
    Ok(())
}

/// Keeps a redirect's best referrers: the site's own pages, whose links the owner can mend.
pub(super) fn trim_referrers(db: &Connection, redirect: i64) -> Result<()> {
    let sql = "
        DELETE FROM referrers WHERE redirect = ?1 AND url IN (
            SELECT url FROM referrers WHERE redirect = ?1
            ORDER BY internal DESC, count DESC LIMIT -1 OFFSET ?2)";
    db.prepare_cached(sql)?.execute([redirect, MAX_REFERRERS as i64]).map(drop)
}

pub(super) fn expire(db: &Connection, now: Timestamp) -> Result<()> {
    let oldest = now.minus(RETENTION);
    db.execute("DELETE FROM pages WHERE last_seen < ?", [oldest])?;
    db.execute("DELETE FROM findings WHERE resolved_at < ?", [oldest])?;
    db.execute("DELETE FROM redirects WHERE last_seen < ?", [oldest])?;

    let mut lapse = db.prepare(
        "UPDATE findings SET resolved_at = ?
         WHERE source = ? AND resolved_at IS NULL AND last_seen < ? RETURNING page",
    )?;
    let values = params![now, Source::Exchange as u8, now.minus(LOOP_LIFETIME)];
    let pages = lapse.query_map(values, |row| row.get(0))?.collect::<Result<Vec<i64>>>()?;
    pages.into_iter().try_for_each(|page| weigh(db, page))
}

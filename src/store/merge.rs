//! Merges the databases of several replicas into one, as if a single proxy had seen it all.

use rusqlite::{Connection, Result, params_from_iter};

/// For each table, how to read a replica's rows and how to add one to the merged database. Ids
/// differ between replicas, so rows find their parents by URL. Excerpts are not merged.
const TABLES: [(&str, &str); 4] = [
    (
        "SELECT key, site, url, status, views, checked_at, last_seen FROM pages",
        "INSERT INTO pages (key, site, url, status, noindex, views, checked_at, last_seen)
         VALUES (?1, ?2, ?3, ?4, 0, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET views = views + ?5, last_seen = max(last_seen, ?7),
             checked_at = coalesce(max(checked_at, ?6), checked_at, ?6)",
    ),
    (
        "SELECT key, rule, severity, source, repaired, count, first_seen, findings.last_seen,
             resolved_at, culprit, message
         FROM findings JOIN pages ON pages.id = page",
        // The replica with the latest news, a sighting or a resolution, gives the state.
        "INSERT INTO findings (page, rule, severity, source, repaired, count, first_seen, last_seen,
             resolved_at, culprit, message)
         VALUES ((SELECT id FROM pages WHERE key = ?1), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
         ON CONFLICT DO UPDATE SET
             count = count + ?6, first_seen = min(first_seen, ?7), last_seen = max(last_seen, ?8),
             severity = iif(?8 > last_seen, ?3, severity), source = iif(?8 > last_seen, ?4, source),
             repaired = iif(?8 > last_seen, ?5, repaired), culprit = iif(?8 > last_seen, ?10, culprit),
             message = iif(?8 > last_seen, ?11, message),
             resolved_at = iif(coalesce(?9, ?8) > coalesce(resolved_at, last_seen), ?9, resolved_at)",
    ),
    (
        "SELECT url, dry_run, site, location, status, reason, count, last_seen FROM redirects",
        "INSERT INTO redirects (url, dry_run, site, location, status, reason, count, last_seen)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
         ON CONFLICT DO UPDATE SET count = count + ?7, last_seen = max(last_seen, ?8),
             location = iif(?8 > last_seen, ?4, location), status = iif(?8 > last_seen, ?5, status),
             reason = iif(?8 > last_seen, ?6, reason)",
    ),
    (
        "SELECT redirects.url, dry_run, referrers.url, internal, referrers.count
         FROM referrers JOIN redirects ON redirects.id = redirect",
        "INSERT INTO referrers
         VALUES ((SELECT id FROM redirects WHERE url = ?1 AND dry_run = ?2), ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET count = count + ?5",
    ),
];

/// Adds one replica's rows to `merged`.
pub(super) fn absorb(merged: &Connection, replica: &Connection) -> Result<()> {
    let (writing, snapshot) = (merged.unchecked_transaction()?, replica.unchecked_transaction()?);
    for (select, insert) in TABLES {
        let (mut select, mut insert) = (snapshot.prepare(select)?, writing.prepare(insert)?);
        let columns = select.column_count();
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values = (0..columns).map(|at| row.get_ref(at));
            insert.execute(params_from_iter(values.collect::<Result<Vec<_>>>()?))?;
        }
    }
    writing.commit()
}

/// Resolves what one replica found on a page that another has since seen without it.
pub(super) fn settle(merged: &Connection) -> Result<()> {
    merged.execute_batch(
        "UPDATE findings SET resolved_at = checked_at FROM pages
         WHERE pages.id = page AND source = 0 AND resolved_at IS NULL
             AND checked_at > findings.last_seen",
    )
}

//! Merges the databases of several replicas into one, as if a single proxy had seen it all.

use rusqlite::{Connection, Result, params_from_iter};

use super::batch::MAX_REFERRERS;
use super::ingest::USUAL_ENDING;

/// For each table, how to read a replica's rows and how to add one to the merged database. Ids
/// differ between replicas, so rows find their parents by URL. No report needs excerpts, links,
/// fingerprints or the outbox, so they are not merged. A page's history comes from the replica that saw its latest change.
const TABLES: [(&str, &str); 10] = [
    (
        "SELECT key, site, url, status, views, checked_at, last_seen, noindex, canonical, first_seen,
             known_since, sound_at, lost_at, title
         FROM pages",
        "INSERT INTO pages (key, site, url, status, views, checked_at, last_seen, noindex, canonical,
             first_seen, known_since, sound_at, lost_at, title)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)
         ON CONFLICT DO UPDATE SET views = views + ?5, last_seen = max(last_seen, ?7),
             status = iif(?7 > last_seen, ?4, status), first_seen = min(first_seen, ?10),
             checked_at = coalesce(max(checked_at, ?6), checked_at, ?6),
             known_since = coalesce(min(known_since, ?11), known_since, ?11),
             sound_at = coalesce(max(sound_at, ?12), sound_at, ?12),
             lost_at = iif(?7 > last_seen, ?13, lost_at),
             title = coalesce(iif(?12 > sound_at, ?14, title), title, ?14)",
    ),
    (
        "SELECT site, rule, culprit, severity, opened_at, resolved_at, ending, blame, pages, examples,
             message FROM incidents",
        // Incidents of one cause are the same if their times overlap.
        "INSERT INTO incidents (id, site, rule, culprit, severity, opened_at, resolved_at, ending,
             blame, pages, examples, message)
         VALUES ((SELECT id FROM incidents WHERE site = ?1 AND rule = ?2 AND culprit = ?3
                      AND opened_at <= coalesce(?6, opened_at) AND ?5 <= coalesce(resolved_at, ?5)
                  ORDER BY opened_at DESC),
             ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
         ON CONFLICT DO UPDATE SET severity = max(severity, ?4), opened_at = min(opened_at, ?5),
             resolved_at = max(resolved_at, ?6), ending = min(ending, ?7), pages = max(pages, ?9),
             blame = iif(?8 ->> 'certain', ?8, coalesce(blame, ?8))",
    ),
    (
        "SELECT key, changed_at, changes FROM histories JOIN pages ON pages.id = page",
        "INSERT INTO histories VALUES ((SELECT id FROM pages WHERE key = ?1), ?2, ?3)
         ON CONFLICT DO UPDATE SET changed_at = ?2, changes = ?3 WHERE ?2 > changed_at",
    ),
    (
        "SELECT key, findings.rule, findings.severity, source, repaired, count, findings.first_seen,
             findings.last_seen, findings.resolved_at, findings.culprit, findings.message,
             findings.ending, follows, findings.sound_at,
             pages.site, incidents.rule, incidents.culprit, opened_at
         FROM findings JOIN pages ON pages.id = page LEFT JOIN incidents ON incidents.id = incident",
        // The replica with the latest news, a sighting or a resolution, gives the state.
        "INSERT INTO findings (page, rule, severity, source, repaired, count, first_seen, last_seen,
             resolved_at, culprit, message, ending, follows, sound_at, incident)
         VALUES ((SELECT id FROM pages WHERE key = ?1), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12,
             ?13, ?14, (SELECT id FROM incidents WHERE site = ?15 AND rule = ?16 AND culprit = ?17
                            AND opened_at <= ?18 ORDER BY opened_at DESC))
         ON CONFLICT DO UPDATE SET
             incident = iif(?8 > last_seen, excluded.incident, incident),
             follows = iif(?8 > last_seen, ?13, follows),
             count = count + ?6, first_seen = min(first_seen, ?7), last_seen = max(last_seen, ?8),
             severity = iif(?8 > last_seen, ?3, severity), source = iif(?8 > last_seen, ?4, source),
             repaired = iif(?8 > last_seen, ?5, repaired),
             message = iif(?8 > last_seen, ?11, message),
             ending = iif(coalesce(?9, ?8) > coalesce(resolved_at, last_seen), ?12, ending),
             resolved_at = iif(coalesce(?9, ?8) > coalesce(resolved_at, last_seen), ?9, resolved_at)",
    ),
    (
        "SELECT url, dry_run, site, location, status, reason, count, last_seen, target, map_row,
             first_seen, other_methods
         FROM redirects",
        // The replica that saw it last describes it, unless only the other saw mostly GETs.
        "INSERT INTO redirects (url, dry_run, site, location, status, reason, count, last_seen,
             target, map_row, first_seen, other_methods)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
         ON CONFLICT DO UPDATE SET count = count + ?7, last_seen = max(last_seen, ?8),
             first_seen = min(first_seen, ?11), other_methods = other_methods + ?12,
             (location, status, reason, target, map_row) = (
                 SELECT iif(wins, ?4, location), iif(wins, ?5, status), iif(wins, ?6, reason),
                     iif(wins, ?9, target), iif(wins, ?10, map_row)
                 FROM (SELECT (2 * ?12 <= ?7, ?8) > (2 * other_methods <= count, last_seen) AS wins))",
    ),
    (
        "SELECT redirects.url, dry_run, referrers.url, internal, referrers.count, referrers.last_seen,
             at_least
         FROM referrers JOIN redirects ON redirects.id = parent",
        "INSERT INTO referrers
         VALUES ((SELECT id FROM redirects WHERE url = ?1 AND dry_run = ?2), ?3, ?4, ?5, 0, ?6, ?7)
         ON CONFLICT DO UPDATE SET count = count + ?5, last_seen = max(last_seen, ?6),
             at_least = at_least OR ?7",
    ),
    (
        "SELECT key, site, url, status, count, first_seen, last_seen, importance, agents FROM not_found",
        "INSERT INTO not_found (key, site, url, status, count, first_seen, last_seen, importance, agents)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
         ON CONFLICT DO UPDATE SET count = count + ?5, first_seen = min(first_seen, ?6),
             last_seen = max(last_seen, ?7), importance = importance | ?8,
             agents = (SELECT json_group_object(name, total) FROM (
                 SELECT name, sum(value) AS total FROM (
                     SELECT one.key AS name, value FROM json_each(not_found.agents) AS one
                     UNION ALL SELECT other.key, value FROM json_each(?9) AS other)
                 GROUP BY name))",
    ),
    (
        "SELECT key, referrer.url, internal, referrer.count, referrer.last_seen, at_least
         FROM not_found_referrers AS referrer JOIN not_found ON not_found.id = parent",
        "INSERT INTO not_found_referrers
         VALUES ((SELECT id FROM not_found WHERE key = ?1), ?2, ?3, ?4, 0, ?5, ?6)
         ON CONFLICT DO UPDATE SET count = count + ?4, last_seen = max(last_seen, ?5),
             at_least = at_least OR ?6",
    ),
    (
        "SELECT key, site, url, target, target_key, why, at, sound_at, count, is_applied, is_ended,
             is_refused
         FROM moves",
        "INSERT INTO moves VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, NULL, NULL, NULL)
         ON CONFLICT DO UPDATE SET count = count + ?9, at = max(at, ?7), is_refused = is_refused OR ?12,
             target = iif(?7 > at, ?4, target), target_key = iif(?7 > at, ?5, target_key),
             why = iif(?7 > at, ?6, why), is_ended = iif(?7 > at, ?11, is_ended)",
    ),
    // What one replica has lost may be missing from any merged row.
    ("SELECT list, site FROM losses", "INSERT OR IGNORE INTO losses VALUES (?, ?, -1)"),
];

/// Adds one replica's rows to `merged`.
pub(super) fn absorb(merged: &Connection, replica: &Connection) -> Result<()> {
    let (writing, snapshot) = (merged.unchecked_transaction()?, replica.unchecked_transaction()?);
    // Keeping these up would cost more than they save in one report.
    for index in ["pages_by_weight", "pages_by_age", "findings_by_cause"] {
        writing.execute(&format!("DROP INDEX IF EXISTS {index}"), [])?;
    }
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

/// Resolves what one replica found on a page that another has since seen without it, and
/// makes the incidents and the not-found list agree.
pub(super) fn settle(merged: &Connection) -> Result<()> {
    for table in ["referrers", "not_found_referrers"] {
        // A replica whose list is full may have dropped a referrer that another has counted.
        let sql = format!(
            "UPDATE {table} SET at_least = 1
             WHERE parent IN (SELECT parent FROM {table} GROUP BY parent HAVING count(*) >= ?)"
        );
        merged.execute(&sql, [MAX_REFERRERS as i64])?;
    }
    merged.execute_batch(&format!(
        "UPDATE findings SET resolved_at = checked_at,
             ending = iif(status IN (301, 308, 404, 410), status, 0)
         FROM pages
         WHERE pages.id = page AND source = 0 AND resolved_at IS NULL
             AND checked_at > findings.last_seen;

         UPDATE findings SET resolved_at = pages.sound_at, ending = 0 FROM pages
         WHERE pages.id = page AND findings.sound_at IS NOT NULL AND rule <> 'ROBOTS-BLOCKED'
             AND resolved_at IS NULL AND lost_at IS NULL AND pages.sound_at > findings.last_seen;

         UPDATE incidents SET resolved_at = NULL
         WHERE id IN (SELECT incident FROM findings WHERE resolved_at IS NULL);
         UPDATE incidents SET ending = {USUAL_ENDING}, resolved_at = coalesce(
             (SELECT max(resolved_at) FROM findings WHERE incident = incidents.id), opened_at)
         WHERE resolved_at IS NULL
             AND NOT EXISTS (SELECT 1 FROM findings WHERE incident = incidents.id AND resolved_at IS NULL);

         DELETE FROM not_found WHERE EXISTS (SELECT 1 FROM pages WHERE key = not_found.key
             AND status BETWEEN 200 AND 399 AND last_seen > not_found.last_seen)",
    ))
}

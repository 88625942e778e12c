//! Chooses the URLs that canonry should ask for itself, in order not to wait for visitors.
//!
//! Like the rest of the [`Outbox`], every call blocks and leaves the file closed.

use std::collections::HashSet;
use std::time::Duration;

use super::database::{Json, Level};
use super::error::StoreError;
use super::outbox::Outbox;
use super::query::Reader;
use super::section::folders_above;
use super::timestamp::Timestamp;
use crate::config::Ignores;
use crate::engine::finding::Severity;
use crate::engine::url::key;

type Result<T> = std::result::Result<T, StoreError>;

/// The most pages in one survey, and how many of them are neighbours of the first regression.
const SURVEYED: usize = 20;
const NEIGHBOURS: usize = 10;
/// How many of a site's most viewed pages are searched for one of each kind.
const CANDIDATES: i64 = 2000;
/// The pause before a failing page is asked for again, and the pause during announced maintenance.
const RETRY: Duration = Duration::from_secs(5);
const RETRY_IN_GRACE: Duration = Duration::from_secs(60);
const RECHECKED: i64 = 100;
/// How long the last answer of a row's target is trusted while visitors use the row.
const TARGET_LIFETIME: Duration = Duration::from_secs(3600);

/// An incident whose reach is not known yet.
#[derive(Debug)]
pub(crate) struct Unsurveyed {
    pub(crate) incident: i64,
    pub(crate) site: String,
    /// The page and the rule of its latest regression.
    url: String,
    rule: String,
}

/// An open incident whose fix shows in the answers of its own URLs.
#[derive(Debug)]
pub(crate) struct OpenRegression {
    pub(crate) incident: i64,
    pub(crate) site: String,
    pub(crate) severity: Severity,
    pub(crate) opened_at: Timestamp,
    pub(crate) open_pages: u64,
}

impl Outbox {
    /// The incidents of regressions that await their survey, the worst first.
    pub(crate) fn unsurveyed(&self, ignores: &Ignores, limit: usize) -> Result<Vec<Unsurveyed>> {
        let sql = "SELECT incidents.id, incidents.site, url, findings.rule, findings.culprit
                   FROM incidents JOIN findings ON findings.id = (
                       SELECT id FROM findings INDEXED BY regressions_by_incident
                       WHERE incident = incidents.id AND resolved_at IS NULL AND sound_at IS NOT NULL
                       ORDER BY id DESC)
                   JOIN pages ON pages.id = page
                   WHERE incidents.resolved_at IS NULL AND NOT surveyed AND NOT ignored
                   ORDER BY incidents.severity DESC, incidents.id";
        let all: Vec<(i64, String, String, String, String)> = self.reader()?.tuples(sql, [])?;
        let wanted = all.into_iter().filter_map(|(incident, site, url, rule, culprit)| {
            let is_ignored = ignores.reason(&url, &rule, Some(&culprit)).is_some();
            (!is_ignored).then_some(Unsurveyed { incident, site, url, rule })
        });
        Ok(wanted.take(limit).collect())
    }

    /// The known pages whose answers would show how far an incident reaches.
    pub(crate) fn to_survey(&self, it: &Unsurveyed) -> Result<Vec<String>> {
        match &*it.rule {
            // robots.txt itself has shown which pages it forbids.
            "ROBOTS-BLOCKED" => Ok(Vec::new()),
            _ => pages_to_survey(&self.reader()?, &it.site, &it.url),
        }
    }

    /// Call it once the survey's answers are stored.
    pub(crate) fn set_surveyed(&self, incident: i64) -> Result<()> {
        self.write(|db| db.execute("UPDATE incidents SET surveyed = 1 WHERE id = ?", [incident]))
    }

    /// The sites and URLs of known pages whose 5xx is not believed yet, and is due to be tried again.
    /// Those that are nearest to being confirmed come first.
    pub(crate) fn unconfirmed(&self, limit: usize) -> Result<Vec<(String, String)>> {
        let sql = "SELECT site, url FROM pages INDEXED BY pages_unconfirmed
                   WHERE unsettled_status >= 500 AND status < 500 AND known_since IS NOT NULL
                       AND lost_at IS NULL AND last_seen <= iif(unsettled_grace, ?, ?)
                   ORDER BY unsettled_since, id LIMIT ?";
        let now = Timestamp::now();
        self.reader()?.tuples(sql, (now.minus(RETRY_IN_GRACE), now.minus(RETRY), as_limit(limit)))
    }

    /// The open incidents that have regressions or a broken row of the map, the worst first.
    pub(crate) fn open_regressions(&self, limit: usize) -> Result<Vec<OpenRegression>> {
        let sql = "SELECT id, site, severity, opened_at,
                       (SELECT count(*) FROM findings WHERE incident = incidents.id AND resolved_at IS NULL)
                   FROM incidents WHERE resolved_at IS NULL AND NOT ignored AND (
                       rule = 'MAP-TARGET-BROKEN' OR EXISTS (
                           SELECT 1 FROM findings INDEXED BY regressions_by_incident
                           WHERE incident = incidents.id AND resolved_at IS NULL AND sound_at IS NOT NULL))
                   ORDER BY severity DESC, id DESC LIMIT ?";
        let all: Vec<(i64, String, Level, Timestamp, u32)> =
            self.reader()?.tuples(sql, [as_limit(limit)])?;
        let open = all.into_iter().map(|(incident, site, Level(severity), opened_at, pages)| {
            OpenRegression { incident, site, severity, opened_at, open_pages: pages.into() }
        });
        Ok(open.collect())
    }

    /// Up to 100 URLs whose answers would show that an incident is fixed, the longest unseen first.
    pub(crate) fn to_follow(&self, incident: i64, ignores: &Ignores) -> Result<Vec<String>> {
        let sql = "SELECT url, rule, culprit, CASE rule
                       WHEN 'ROBOTS-BLOCKED' THEN site || '/robots.txt'
                       WHEN 'MAP-TARGET-BROKEN' THEN
                           (SELECT location FROM redirects WHERE url = pages.url AND NOT dry_run)
                       ELSE url END AS asked
                   FROM findings JOIN pages ON pages.id = page
                   WHERE incident = ? AND resolved_at IS NULL AND asked IS NOT NULL
                       AND (NOT follows OR source = 0 OR findings.sound_at IS NOT NULL)
                   GROUP BY asked ORDER BY min(pages.last_seen) LIMIT ?";
        let mut pages: Vec<(String, String, String, String)> =
            self.reader()?.tuples(sql, [incident, RECHECKED])?;
        pages.retain(|(url, rule, culprit, _)| ignores.reason(url, rule, Some(culprit)).is_none());
        Ok(pages.into_iter().map(|(.., asked)| asked).collect())
    }

    /// Those of `sites` that have at least `fewest` known pages.
    pub(crate) fn with_known_pages(&self, sites: Vec<String>, fewest: u32) -> Result<Vec<String>> {
        let sql = "SELECT value FROM json_each(?1) WHERE ?2 = (SELECT count(*) FROM
                       (SELECT 1 FROM pages WHERE site = value AND known_since IS NOT NULL LIMIT ?2))";
        let found: Vec<(String,)> = self.reader()?.tuples(sql, (Json(sites), fewest))?;
        Ok(found.into_iter().map(|(site,)| site).collect())
    }

    /// The sites and URLs that rows of the map have lately sent visitors to, but that have not been
    /// seen to answer. A client that does not follow redirects leaves them so.
    pub(crate) fn unchecked_targets(&self, limit: usize) -> Result<Vec<(String, String)>> {
        // The `+` keeps SQLite from reading every row through an index, which takes ten times as long.
        let sql = "SELECT site, location FROM redirects
                   WHERE map_row IS NOT NULL AND NOT dry_run AND last_seen > ?1
                       AND target > site || '/' AND target < site || '0'
                       AND NOT EXISTS (SELECT 1 FROM pages WHERE key = target AND last_seen > ?1)
                   GROUP BY +target ORDER BY sum(count) DESC LIMIT ?2";
        let lately = Timestamp::now().minus(TARGET_LIFETIME);
        self.reader()?.tuples(sql, (lately, as_limit(limit)))
    }
}

/// The home page, neighbours of `url`, one page of each kind, and then the most viewed pages.
fn pages_to_survey(reader: &Reader, site: &str, url: &str) -> Result<Vec<String>> {
    // The condition on the key selects those that start with the folder's URL.
    let sql = "SELECT url, coalesce(identity, '') FROM pages
               WHERE key >= ?1 AND key < substr(?1, 1, length(?1) - 1) || '0'
                   AND known_since IS NOT NULL AND lost_at IS NULL
               ORDER BY key = ?2 || '/' DESC, views DESC, key LIMIT ?3";
    let sound_in = |folder: &str, limit: i64| -> Result<Vec<(String, String)>> {
        reader.tuples(sql, (format!("{site}{folder}"), site, limit))
    };
    let all = sound_in("/", CANDIDATES)?;
    let mut neighbours = Vec::new();
    for folder in folders_above(&key(url)).filter(|it| *it != "/") {
        if neighbours.len() < NEIGHBOURS {
            neighbours.extend(sound_in(folder, NEIGHBOURS as i64)?);
        }
    }
    let mut kinds = HashSet::new();
    let one_of_each = all.iter().filter(|(url, identity)| kinds.insert(kind(url, identity)));
    let wanted =
        all.iter().take(1).chain(neighbours.iter().take(NEIGHBOURS)).chain(one_of_each).chain(&all);
    let mut chosen = HashSet::new();
    Ok(wanted
        .map(|(url, _)| url)
        .filter(|url| chosen.insert(*url))
        .take(SURVEYED)
        .cloned()
        .collect())
}

/// Pages are of one kind if they share their top folder and, in WordPress, their type of object.
pub(super) fn kind<'a>(url: &'a str, identity: &str) -> (Option<&'a str>, String) {
    let top_folder = folders_above(url).filter(|it| *it != "/").last();
    (top_folder, identity.replace(|it: char| it.is_ascii_digit(), ""))
}

fn as_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

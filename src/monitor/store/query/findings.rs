//! Reads findings and the pages that they are on.

use std::collections::{BTreeSet, HashSet};

use rusqlite::{OptionalExtension, params_from_iter};

use super::filter::{Clause, Filter, Search, State};
use super::reader::{Reader, Result, count, masked, masked_if_any};
use crate::engine::finding::{Blame, Excerpt, Severity};
use crate::engine::url::key;
use crate::monitor::store::database::{Json, Level};
use crate::monitor::store::ending::Ending;
use crate::monitor::store::error::StoreError;
use crate::monitor::store::timestamp::Timestamp;

/// One rule's finding on one page, with one culprit.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct FindingRow {
    #[serde(skip)]
    pub(crate) id: i64,
    #[serde(skip)]
    pub(crate) incident: Option<i64>,
    #[serde(skip)]
    pub(crate) role: Role,
    pub(crate) page: String,
    /// Text, since a newer canonry may have written rules that this one does not know.
    pub(crate) rule: String,
    #[serde(serialize_with = "Severity::serialize_name")]
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) count: u64,
    pub(crate) first_seen: Timestamp,
    pub(crate) last_seen: Timestamp,
    pub(crate) repaired: bool,
    pub(crate) culprit: Option<String>,
    pub(crate) site: String,
    pub(crate) resolved_at: Option<Timestamp>,
    pub(crate) blame: Option<Blame>,
    pub(crate) ended: Option<Ending>,
    /// Why it is ignored, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

/// What a finding is to its incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It has the incident's own rule.
    Head,
    /// It has another rule, and is the only sign that its page is affected.
    Page,
    /// It only follows from another finding, and does not count as a page.
    Follower,
}

/// A finding's place in a list: the worst first, then the oldest. New traffic does not change it,
/// so paging is stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub(crate) std::cmp::Reverse<Severity>, pub(crate) i64);

impl FindingRow {
    fn is_found_by(&self, search: &Search) -> bool {
        search.is_empty() || {
            let blame = self.blame.as_ref().map(Blame::to_string);
            let texts = [&self.page, &self.rule, &self.message].into_iter();
            search.finds(texts.chain(&self.culprit).chain(&blame).map(String::as_str))
        }
    }
}

const ROWS: &str = "
    SELECT findings.id, incident, url, findings.rule, findings.severity, findings.message, count,
        findings.first_seen, findings.last_seen, repaired, nullif(findings.culprit, ''), pages.site,
        findings.resolved_at, blame, iif(findings.resolved_at IS NULL, NULL, findings.ending),
        follows, findings.rule <> incidents.rule
    FROM findings JOIN pages ON pages.id = page LEFT JOIN incidents ON incidents.id = incident";

fn read_row(row: &rusqlite::Row, filter: &Filter) -> rusqlite::Result<FindingRow> {
    let mut found = FindingRow {
        id: row.get(0)?,
        incident: row.get(1)?,
        role: match (row.get(15)?, row.get(16)?) {
            (true, _) => Role::Follower,
            (false, Some(true)) => Role::Page,
            (false, _) => Role::Head,
        },
        page: masked(row, 2)?,
        rule: row.get(3)?,
        severity: row.get::<_, Level>(4)?.0,
        message: masked(row, 5)?,
        count: count(row, 6)?,
        first_seen: row.get(7)?,
        last_seen: row.get(8)?,
        repaired: row.get(9)?,
        culprit: masked_if_any(row, 10)?,
        site: row.get(11)?,
        resolved_at: row.get(12)?,
        blame: row.get::<_, Option<Json<Blame>>>(13)?.map(|it| it.0),
        ended: row.get(14)?,
        reason: None,
    };
    let reason = filter.ignores.reason(&found.page, &found.rule, found.culprit.as_deref());
    found.reason = reason.map(str::to_owned);
    Ok(found)
}

impl Reader {
    /// Visits the findings from the worst down, those of one rule and culprit together.
    pub(crate) fn each<E: From<StoreError>>(
        &self,
        filter: &Filter,
        visit: impl FnMut(FindingRow) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let order = "ORDER BY findings.severity DESC, findings.rule, findings.culprit, incident";
        self.each_of(filter, filter.of_findings(), order, visit)
    }

    fn each_of<E: From<StoreError>>(
        &self,
        filter: &Filter,
        clause: Clause,
        order: &str,
        mut visit: impl FnMut(FindingRow) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let sql = format!("{ROWS} {} {order}", clause.sql);
        let mut statement = self.connection().prepare_cached(&sql).map_err(StoreError::from)?;
        let rows =
            statement.query_map(params_from_iter(clause.values), |row| read_row(row, filter));
        let search = filter.searcher();
        for row in rows.map_err(StoreError::from)? {
            let row = row.map_err(StoreError::from)?;
            if row.reason.is_some() == filter.ignored && row.is_found_by(&search) {
                visit(row)?;
            }
        }
        Ok(())
    }

    /// Like [`each`](Self::each), for a visitor that cannot fail.
    pub(crate) fn scan(&self, filter: &Filter, mut visit: impl FnMut(FindingRow)) -> Result<()> {
        self.each(filter, |row| {
            visit(row);
            Ok(())
        })
    }

    /// Like [`scan`](Self::scan), in the order that is quickest to read.
    pub(super) fn scan_unsorted(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(FindingRow),
    ) -> Result<()> {
        self.each_of(filter, filter.of_findings(), "", |row| {
            visit(row);
            Ok(())
        })
    }

    /// The positions of all the findings, in order.
    pub(crate) fn positions(&self, filter: &Filter) -> Result<Vec<Position>> {
        let spans = self.spans(filter)?.into_iter();
        let mut positions =
            Vec::from_iter(spans.map(|it| Position(std::cmp::Reverse(it.severity), it.finding)));
        positions.sort_unstable();
        Ok(positions)
    }

    pub(crate) fn rows_at(
        &self,
        filter: &Filter,
        positions: &[Position],
    ) -> Result<Vec<FindingRow>> {
        let mut statement = self.connection().prepare(&format!("{ROWS} WHERE findings.id = ?"))?;
        let rows =
            positions.iter().map(|at| statement.query_row([at.1], |it| read_row(it, filter)));
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    pub(crate) fn excerpt(&self, finding: &FindingRow) -> Result<Option<Excerpt>> {
        let sql = "SELECT lead, marked, trail, line FROM excerpts WHERE finding = ?";
        let read = |row: &rusqlite::Row| {
            let (before, marked, after) = (masked(row, 0)?, masked(row, 1)?, masked(row, 2)?);
            Ok(Excerpt { before, marked, after, line: count(row, 3)? as usize })
        };
        Ok(self.connection().query_row(sql, [finding.id], read).optional()?)
    }

    /// How many pages were checked, among the filter's sites and times.
    pub(crate) fn pages_checked(&self, filter: &Filter) -> Result<u64> {
        let mut clause = filter.by_site_and_time("site", "first_seen", "last_seen");
        clause.and("views > 0");
        clause.and_page(filter.page.as_deref());
        let read = |row: &rusqlite::Row| count(row, 0).map(Some);
        Ok(self.collect("SELECT count(*) FROM pages", clause, "", read)?.into_iter().sum())
    }

    /// A URL's last status, where it redirected to, and when that was.
    pub(crate) fn last_answer(
        &self,
        url: &str,
    ) -> Result<Option<(u16, Option<String>, Timestamp)>> {
        let mut clause = Clause::default();
        clause.and_page(Some(url));
        clause.and("coalesce(unsettled_status, status) <> 0");
        let select = "SELECT coalesce(unsettled_status, status), location, last_seen FROM pages";
        let read = |row: &rusqlite::Row| row.try_into().map(Some);
        Ok(self.collect(select, clause, "ORDER BY last_seen DESC LIMIT 1", read)?.pop())
    }

    /// The URLs that differ from `page` by a query alone, and have an open finding.
    pub(crate) fn open_variants(&self, filter: &Filter, page: &str) -> Result<BTreeSet<String>> {
        let filter = Filter { state: State::Open, page: None, ..filter.clone() };
        let (mut clause, mut variants) = (filter.of_findings(), BTreeSet::new());
        // `@` is the character after `?`, so this range is every key that starts with `page?`.
        clause.and_given("key >= ?", Some(key(page) + "?"));
        clause.and_given("key < ?", Some(key(page) + "@"));
        self.each_of(&filter, clause, "", |row| {
            variants.insert(row.page);
            Ok::<_, StoreError>(())
        })?;
        Ok(variants)
    }

    /// The sites and URLs whose answers would tell whether the open findings still hold: their pages,
    /// and the canonicals, alternates and sitemaps that they depend on. The worst come first.
    pub(crate) fn to_recheck(&self, filter: &Filter) -> Result<Vec<(String, String)>> {
        let mut related = self.connection().prepare(
            // A key has upper-case escapes, which the site may redirect, so the stored URL is better.
            "SELECT coalesce((SELECT url FROM pages WHERE key = named), named) FROM (
                 SELECT canonical AS named FROM pages
                 WHERE key = ?1 AND canonical IS NOT NULL AND ?2 LIKE 'CANONICAL-%'
                 UNION ALL SELECT sitemap FROM listings
                 WHERE target = ?1 AND (?2 LIKE 'SITEMAP-%' OR ?2 = 'MAP-HIDES-PAGE')
                 UNION ALL SELECT site || '/robots.txt' FROM pages WHERE key = ?1 AND ?2 = 'ROBOTS-BLOCKED'
                 UNION ALL SELECT target FROM pages JOIN redirects USING (url)
                 WHERE key = ?1 AND target IS NOT NULL AND ?2 = 'MAP-TARGET-BROKEN'
                 UNION ALL SELECT target FROM alternates JOIN pages ON pages.id = page
                 WHERE key = ?1 AND ?2 LIKE 'HREFLANG-%')",
        )?;
        let mut is_judged =
            self.connection().prepare("SELECT 1 FROM findings WHERE id = ? AND source = 1")?;
        let (mut urls, mut known) = (Vec::new(), HashSet::new());
        self.each(&Filter { state: State::Open, ..filter.clone() }, |row| {
            let mut wanted = vec![row.page.clone()];
            if is_judged.exists([row.id])? {
                for url in related.query_map([&key(&row.page), &row.rule], |it| it.get(0))? {
                    wanted.push(url?);
                }
            }
            let new = wanted.into_iter().filter(|url| known.insert(key(url)));
            urls.extend(new.map(|url| (row.site.clone(), url)));
            Ok::<_, StoreError>(())
        })?;
        Ok(urls)
    }
}

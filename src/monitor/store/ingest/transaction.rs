//! What the steps of one write share.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Result, Row};

use crate::engine::finding::{Blame, Finding};
use crate::engine::markup::robots::Robots;
use crate::monitor::store::ending::Ending;
use crate::monitor::store::moves::NewlyKnown;
use crate::monitor::store::settings::Settings;
use crate::monitor::store::timestamp::Timestamp;

pub(in crate::monitor::store) struct Ingest<'a> {
    pub(super) db: &'a Connection,
    pub(super) settings: &'a Settings,
    pub(super) now: Timestamp,
    /// When this process began recording.
    pub(super) started: Timestamp,
    /// Whether rows were added, so that a cap may have been passed.
    pub(super) grew: bool,
    /// The findings that have no incident yet, by their ids.
    pub(super) ungrouped: BTreeMap<i64, Ungrouped>,
    /// When each page of this write had last been checked before it.
    pub(super) checked_before: HashMap<i64, Timestamp>,
    /// The incidents that gained a finding, or became more severe, in this write.
    pub(super) may_have_grown: BTreeSet<i64>,
    /// The sites with a new incident from which findings that were seen earlier may follow.
    pub(super) has_new_cause: BTreeSet<String>,
    /// Each site's robots.txt, once it has been looked up.
    pub(super) robots: HashMap<String, Option<Robots>>,
    /// The incidents that lost an open finding in this write.
    pub(super) may_have_ended: BTreeSet<i64>,
    /// The ending to give the findings that the present step resolves.
    pub(super) ending: Ending,
    /// The pages that this write has found removed or moved, whose findings end for that reason.
    pub(super) newly_gone: HashMap<i64, Ending>,
    /// How many more hreflang links each site may store, once that has been counted.
    pub(super) room_for_alternates: HashMap<String, i64>,
    pub(in crate::monitor::store) newly_known: NewlyKnown,
    /// The findings of the rules about several URLs, for the log. Each has its page and how often
    /// it was seen.
    pub(in crate::monitor::store) found: Vec<(String, Finding, u64)>,
}

/// What a finding brings to its incident.
pub(super) struct Ungrouped {
    /// When its incident opens, if it needs a new one.
    pub(super) since: Timestamp,
    pub(super) blame: Option<Blame>,
}

/// A row of `pages`.
#[derive(Clone)]
pub(super) struct Page {
    pub(super) id: i64,
    pub(super) key: String,
    pub(super) site: String,
    pub(super) url: String,
}

impl Page {
    /// The key under which other pages name this URL. A masked reference has no tag.
    pub(super) fn untagged_key(&self) -> &str {
        self.key.split('#').next().unwrap_or_default()
    }
}

impl<'a> Ingest<'a> {
    pub(in crate::monitor::store) fn new(
        db: &'a Connection,
        settings: &'a Settings,
        now: Timestamp,
        started: Timestamp,
    ) -> Self {
        Self {
            db,
            settings,
            now,
            started,
            grew: false,
            ungrouped: BTreeMap::new(),
            checked_before: HashMap::new(),
            may_have_grown: BTreeSet::new(),
            has_new_cause: BTreeSet::new(),
            robots: HashMap::new(),
            may_have_ended: BTreeSet::new(),
            ending: Ending::Fixed,
            newly_gone: HashMap::new(),
            room_for_alternates: HashMap::new(),
            newly_known: NewlyKnown::default(),
            found: Vec::new(),
        }
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.db.prepare_cached(sql)?.execute(params)
    }

    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.db.prepare_cached(sql)?.exists(params)
    }

    /// The first column of a statement's first row.
    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()
    }

    /// A statement's first row, as a tuple.
    pub(super) fn one<T>(&self, sql: &str, params: impl Params) -> Result<Option<T>>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        self.db.prepare_cached(sql)?.query_row(params, |row| row.try_into()).optional()
    }

    /// A statement's rows, as tuples.
    pub(super) fn all<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        self.db.prepare_cached(sql)?.query_map(params, |row| row.try_into())?.collect()
    }

    /// How many rows a table has. Those that `sizes` keeps track of are not counted again.
    pub(super) fn count(&self, table: &str) -> Result<i64> {
        let sql = format!(
            "SELECT coalesce(sum(rows), (SELECT count(*) FROM {table})) FROM sizes WHERE list = '{table}'"
        );
        Ok(self.value(&sql, [])?.unwrap_or_default())
    }

    /// The pages that a `WHERE` clause selects.
    pub(super) fn pages_where(&self, clause: &str, params: impl Params) -> Result<Vec<Page>> {
        let rows =
            self.all(&format!("SELECT id, key, site, url FROM pages WHERE {clause}"), params)?;
        Ok(rows.into_iter().map(|(id, key, site, url)| Page { id, key, site, url }).collect())
    }

    /// `max_pages` as a signed number, which SQLite needs.
    pub(super) fn cap(&self) -> i64 {
        self.settings.max_pages.and_then(|it| it.try_into().ok()).unwrap_or(i64::MAX)
    }
}

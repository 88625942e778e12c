//! Opens databases for reading.

use std::path::Path;

use rusqlite::{Connection, Params, Row, params_from_iter};

use super::filter::{Clause, Filter};
use crate::config::Config;
use crate::engine::privacy::mask;
use crate::monitor::store::error::StoreError;
use crate::monitor::store::timestamp::Timestamp;
use crate::monitor::store::{database, merge};

pub(super) type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Referrer {
    pub(crate) url: String,
    pub(crate) internal: bool,
    pub(crate) count: u64,
    pub(crate) last_seen: Timestamp,
    /// Whether `count` may be too low, because a list was full.
    pub(crate) at_least: bool,
}

/// A consistent view of the store, which the proxy may go on writing meanwhile.
pub(crate) struct Reader(Connection);

impl Reader {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let connection = database::open_for_reading(path)?;
        connection.execute_batch("BEGIN")?;
        Ok(Self(connection))
    }

    /// For a running proxy, whose file may not exist yet.
    pub(crate) fn open_or_empty(path: &Path) -> Result<Self> {
        match Self::open(path) {
            Err(StoreError::Missing) => Self::empty(),
            opened => opened,
        }
    }

    /// For what can be shown without a database: if there is none to read, this is empty.
    pub(crate) fn if_any(config: &Config) -> Result<Self> {
        let opened = config.findings.database.as_deref().and_then(|path| Self::open(path).ok());
        opened.map_or_else(Self::empty, Ok)
    }

    /// A store with nothing in it, to [`absorb`](Self::absorb) others into.
    pub(crate) fn empty() -> Result<Self> {
        database::scratch().map(Self)
    }

    pub(in crate::monitor::store) fn of(connection: Connection) -> Self {
        Self(connection)
    }

    pub(in crate::monitor::store) fn connection(&self) -> &Connection {
        &self.0
    }

    /// Adds a replica's database to a reader that began [`empty`](Self::empty).
    pub(crate) fn absorb(&mut self, replica: &Path) -> Result<()> {
        merge::absorb(&self.0, &database::open_for_reading(replica)?)?;
        Ok(merge::settle(&self.0)?)
    }

    /// Every site that anything is stored for.
    pub(crate) fn sites(&self) -> Result<Vec<String>> {
        let sql = "SELECT site FROM sizes WHERE list = 'pages' AND rows > 0
                   UNION SELECT DISTINCT site FROM redirects";
        self.collect(sql, Clause::default(), "ORDER BY 1", |row| row.get(0).map(Some))
    }

    /// Whether a list has lost requests of the filter's sites, so that its totals are too low.
    pub(crate) fn has_lost(&self, list: &'static str, filter: &Filter) -> Result<bool> {
        let mut clause =
            Filter { since: None, until: None, ..filter.clone() }.by_site_and_time("site", "", "");
        clause.and_given("list = ?", Some(list));
        Ok(!self.collect("SELECT 1 FROM losses", clause, "", |_| Ok(Some(())))?.is_empty())
    }

    /// A URL's referrers: the site's own pages first, then the most frequent. `at_least` says that
    /// the URL's own count may be too low.
    pub(super) fn referrers(
        &self,
        table: &str,
        parent: i64,
        at_least: bool,
    ) -> rusqlite::Result<Vec<Referrer>> {
        let sql = format!(
            "SELECT url, internal, count, last_seen, at_least FROM {table} WHERE parent = ?
             ORDER BY internal DESC, count DESC, url"
        );
        let read = |row: &Row| {
            let (url, count) = (masked(row, 0)?, count(row, 2)?);
            let at_least = at_least || row.get(4)?;
            Ok(Referrer { url, internal: row.get(1)?, count, last_seen: row.get(3)?, at_least })
        };
        self.0.prepare_cached(&sql)?.query_map([parent], read)?.collect()
    }

    /// A statement's rows, as `read` gives them.
    pub(in crate::monitor::store) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    pub(in crate::monitor::store) fn tuples<T>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<T>>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        self.rows(sql, params, |row| row.try_into())
    }

    /// Runs a query, and collects what `read` returns for each row. A row that gives `None` is
    /// skipped.
    pub(super) fn collect<T>(
        &self,
        select: &str,
        clause: Clause,
        order: &str,
        read: impl FnMut(&Row) -> rusqlite::Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(&format!("{select} {} {order}", clause.sql))?;
        let rows = statement.query_map(params_from_iter(clause.values), read)?;
        Ok(rows.filter_map(std::result::Result::transpose).collect::<rusqlite::Result<_>>()?)
    }
}

/// SQL for whether a row of the table `list` may have lost requests.
pub(super) fn may_be_low(list: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM losses WHERE list = '{list}' AND site = {list}.site AND since < first_seen)"
    )
}

pub(super) fn count(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}

/// Text was masked when it was stored, but an older canonry knew fewer kinds of secret.
pub(super) fn masked(row: &Row, column: usize) -> rusqlite::Result<String> {
    Ok(mask(row.get_ref(column)?.as_str()?).into_owned())
}

pub(super) fn masked_if_any(row: &Row, column: usize) -> rusqlite::Result<Option<String>> {
    Ok(row.get_ref(column)?.as_str_or_null()?.map(|text| mask(text).into_owned()))
}

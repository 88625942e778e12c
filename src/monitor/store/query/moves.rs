//! Reads the moves that were learned.

use rusqlite::{Connection, OptionalExtension, Row};

use super::filter::Filter;
use super::reader::{Reader, Result, count, masked};
use crate::engine::url::{key, tail};
use crate::monitor::store::timestamp::Timestamp;

const SELECT: &str =
    "SELECT url, target, why, at, count, site, is_applied, is_ended, is_refused FROM moves";

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Move {
    pub(crate) from: String,
    pub(crate) to: String,
    /// `identity` or `content`.
    pub(crate) why: String,
    pub(crate) at: Timestamp,
    /// How many visitors it has redirected.
    pub(crate) count: u64,
    pub(crate) active: bool,
    pub(crate) site: String,
    pub(crate) state: MoveState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MoveState {
    Active,
    /// It holds, but `redirect.learn` is off, or this is a dry run.
    Suggested,
    /// A page is back at the old URL, or the new one is gone too.
    Ended,
    /// The owner does not want it.
    Refused,
}

impl MoveState {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Suggested => "suggested",
            Self::Ended => "ended",
            Self::Refused => "refused",
        }
    }
}

impl Move {
    pub(crate) fn holds(&self) -> bool {
        matches!(self.state, MoveState::Active | MoveState::Suggested)
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let state = match (row.get(6)?, row.get(7)?, row.get(8)?) {
            (_, _, true) => MoveState::Refused,
            (_, true, _) => MoveState::Ended,
            (true, ..) => MoveState::Active,
            (false, ..) => MoveState::Suggested,
        };
        Ok(Self {
            from: masked(row, 0)?,
            to: masked(row, 1)?,
            why: row.get(2)?,
            at: row.get(3)?,
            count: count(row, 4)?,
            active: state == MoveState::Active,
            site: row.get(5)?,
            state,
        })
    }

    /// The move that holds for a URL, or for the page on which it hangs. `to` is where `url` leads.
    pub(in crate::monitor::store) fn of(
        db: &Connection,
        url: &str,
    ) -> rusqlite::Result<Option<Self>> {
        let mut select = db.prepare_cached(&format!("{SELECT} WHERE key = ?"))?;
        let url = key(url);
        if let Some(own) = select.query_row([&url], Self::read).optional()? {
            return Ok(Some(own).filter(Self::holds));
        }
        let sql = "SELECT 1 FROM pages WHERE key = ? AND sound_at IS NOT NULL";
        let was_page = tail::split(&url).is_some() && db.prepare_cached(sql)?.exists([&url])?;
        for (parent, tail) in tail::parents(&url, was_page) {
            if let Some(it) = select.query_row([parent], Self::read).optional()?.filter(Self::holds)
            {
                return Ok(tail::join(&it.to, tail).map(|to| Self { to, ..it }));
            }
        }
        Ok(None)
    }
}

impl Reader {
    /// The latest first.
    pub(crate) fn moves(&self, filter: &Filter) -> Result<Vec<Move>> {
        let (clause, search) = (filter.by_site_and_time("site", "at", "at"), filter.searcher());
        self.collect(SELECT, clause, "ORDER BY at DESC, key", |row| {
            Ok(Some(Move::read(row)?).filter(|it| search.finds([&*it.from, &*it.to])))
        })
    }

    /// See [`Move::of`].
    pub(crate) fn move_of(&self, url: &str) -> Result<Option<Move>> {
        Ok(Move::of(self.connection(), url)?)
    }
}

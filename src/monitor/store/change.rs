//! What can happen to an incident that is worth an alert.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    Opened = 0,
    Resolved = 1,
    /// Since it was told, it has become `high`, or has come to ten times as many pages.
    Grew = 2,
}

impl ToSql for Change {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        to.assign_int(*self as i64)
    }
}

impl FromSql for Change {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let (number, all) = (value.as_i64()?, [Self::Opened, Self::Resolved, Self::Grew]);
        all.into_iter().find(|it| *it as i64 == number).ok_or(FromSqlError::OutOfRange(number))
    }
}

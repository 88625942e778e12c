//! Wall-clock time as the database keeps it.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

/// Milliseconds since 1970, shown in RFC 3339 form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timestamp(u64);

impl Timestamp {
    /// The end of the year 9999, past which RFC 3339 has no spelling.
    const LATEST: u64 = 253_402_300_799_000;

    pub(crate) fn now() -> Self {
        SystemTime::now().into()
    }

    pub(crate) fn from_millis(millis: u64) -> Self {
        Self(millis.min(Self::LATEST))
    }

    pub(crate) fn from_seconds(seconds: i64) -> Self {
        Self::from_millis(seconds.unsigned_abs().saturating_mul(1000))
    }

    pub(crate) fn millis(self) -> u64 {
        self.0
    }

    pub(crate) fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }

    pub(crate) fn plus(self, span: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(span)))
    }

    /// The day in UTC, as in "2026-03-01".
    pub(crate) fn date(self) -> String {
        self.to_string()[..10].to_owned()
    }

    /// The day and minute in UTC, as in "2026-03-01 14:05".
    pub(crate) fn minute(self) -> String {
        self.to_string()[..16].replace('T', " ")
    }

    /// The time from `earlier` to this one, or zero.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

fn millis(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::default().plus(time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(self.0)).fmt(f)
    }
}

impl serde::Serialize for Timestamp {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl ToSql for Timestamp {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        to.assign_int(self.0.cast_signed())
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self::from_millis(value.as_i64()?.try_into().unwrap_or(0)))
    }
}

//! How a finding or an incident ended.

use std::fmt;

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The fault was looked for and is no longer there.
    #[default]
    Fixed,
    /// The fault is no longer looked for, or has not been seen for too long.
    Lapsed,
    /// The page was removed or moved for good, and answers with this status.
    Gone(u16),
}

impl Ending {
    pub(crate) fn is_fix(self) -> bool {
        self == Self::Fixed
    }
}

/// Completes a sentence that starts with "It".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed => f.write_str("was fixed"),
            Self::Lapsed => f.write_str("lapsed without a fix being seen"),
            Self::Gone(status) => write!(f, "ended because the page answers {status}"),
        }
    }
}

impl serde::Serialize for Ending {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fixed => to.serialize_str("fixed"),
            Self::Lapsed => to.serialize_str("lapsed"),
            Self::Gone(status) => to.collect_str(&format_args!("answers {status}")),
        }
    }
}

impl ToSql for Ending {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        to.assign_int(match self {
            Self::Fixed => 0,
            Self::Lapsed => 1,
            Self::Gone(status) => (*status).into(),
        })
    }
}

impl FromSql for Ending {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match u16::column_result(value)? {
            0 => Self::Fixed,
            1 => Self::Lapsed,
            status => Self::Gone(status),
        })
    }
}

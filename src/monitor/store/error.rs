//! Why a findings database cannot be used.

use std::io;

use rusqlite::ErrorCode;

/// What is wrong with a database. Whoever reports it adds the file's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("it does not exist; `canonry serve` creates it")]
    Missing,
    #[error("it is not a canonry findings database; move it away or change findings.database")]
    Foreign,
    #[error("it is damaged; move it away to start a new one")]
    Damaged,
    #[error("it has format version {found}, and this canonry reads up to {known}; upgrade canonry")]
    Newer { found: i64, known: usize },
    #[error("another program has locked it")]
    Locked,
    #[error("another program has been reading it for so long that its write-ahead log is full")]
    LogIsFull,
    #[error("the disk is full")]
    Full,
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Sqlite(rusqlite::Error),
}

impl StoreError {
    /// Whether the same write may succeed later without anyone replacing the file.
    pub(super) fn is_passing(&self) -> bool {
        !matches!(self, Self::Foreign | Self::Damaged | Self::Newer { .. })
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            Some(ErrorCode::DatabaseCorrupt) => Self::Damaged,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DiskFull) => Self::Full,
            _ => Self::Sqlite(error),
        }
    }
}

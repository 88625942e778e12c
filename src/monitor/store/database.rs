//! Opens a database file, recognizes it and brings its schema up to date.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, iter};

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::StoreError;
use crate::engine::finding::Severity;

/// Marks a file as ours: "CNRY".
const APPLICATION_ID: i64 = 0x434E_5259;

/// The format version is the number of these that were applied. Released ones never change.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];

/// SQLite takes a file of one byte for an empty database, and would overwrite it.
const SMALLEST_DATABASE: u64 = 512;

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

const WRITER_PATIENCE: Duration = Duration::from_millis(500);
const READER_PATIENCE: Duration = Duration::from_secs(5);

/// Opens or creates the database for writing. A file that is not ours is left as it is.
pub(super) fn open_for_writing(path: &Path) -> Result<Connection, StoreError> {
    match check_file(path) {
        Err(StoreError::Missing) => path.parent().map_or(Ok(()), fs::create_dir_all)?,
        checked => checked?,
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
    let mut connection = connect(&std::path::absolute(path)?, flags, WRITER_PATIENCE)?;
    let current = version(&connection)? == MIGRATIONS.len();
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         PRAGMA journal_size_limit = 8388608;
         PRAGMA temp_store = MEMORY;
         PRAGMA cache_size = -1024;",
    )?;
    if !current {
        migrate(&mut connection)?;
    }
    Ok(connection)
}

/// Opens the database without ever changing it.
pub(super) fn open_for_reading(path: &Path) -> Result<Connection, StoreError> {
    check_file(path)?;
    let path = std::path::absolute(path)?;
    let mut connection = connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY, READER_PATIENCE)?;
    let found = match version(&connection) {
        Err(StoreError::Sqlite(error)) if needs_a_writable_folder(&error, &path) => {
            connection = connect_immutable(&path)?;
            version(&connection)?
        }
        found => found?,
    };
    match found {
        // A proxy that is just starting has made the file and not yet its tables.
        0 => scratch(),
        _ if found < MIGRATIONS.len() => migrated_copy(&connection),
        _ => Ok(connection),
    }
}

/// A copy in today's format, which disappears when it is closed.
fn migrated_copy(old: &Connection) -> Result<Connection, StoreError> {
    let file = tempfile::NamedTempFile::new()?;
    old.execute("VACUUM INTO ?", [file.path().to_string_lossy()])?;
    let mut copy = connect(file.path(), OpenFlags::SQLITE_OPEN_READ_WRITE, READER_PATIENCE)?;
    copy.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")?;
    migrate(&mut copy)?;
    Ok(copy)
}

/// Moves the write-ahead log into the database file, wherever that file now is. False if a reader
/// still needs the log.
pub(super) fn empty_log(connection: &Connection) -> bool {
    let checkpoint = || -> rusqlite::Result<bool> {
        connection.busy_timeout(Duration::ZERO)?;
        let is_busy = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        connection.busy_timeout(WRITER_PATIENCE)?;
        is_busy
    };
    checkpoint().is_ok_and(|is_busy| !is_busy)
}

/// The path of a file that belongs to the database, such as its write-ahead log (`-wal`). If `path`
/// is a symbolic link, that is beside the link's target, which need not exist yet.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let target = iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last();
    let mut name = target.unwrap_or_default().into_os_string();
    name.push(suffix);
    name.into()
}

/// An empty database that disappears when it is closed.
pub(super) fn scratch() -> Result<Connection, StoreError> {
    let mut connection = Connection::open("")?;
    // Nothing is ever rolled back in it, since it is given up at the first error.
    connection.execute_batch(
        "PRAGMA cache_size = -65536; PRAGMA foreign_keys = ON; PRAGMA journal_mode = OFF;",
    )?;
    connection.set_prepared_statement_cache_capacity(128);
    migrate(&mut connection)?;
    Ok(connection)
}

fn check_file(path: &Path) -> Result<(), StoreError> {
    match fs::metadata(path) {
        Ok(file) if file.is_file() && !(1..SMALLEST_DATABASE).contains(&file.len()) => Ok(()),
        Ok(_) => Err(StoreError::Foreign),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(StoreError::Missing),
        Err(error) => Err(error.into()),
    }
}

fn connect(path: &Path, flags: OpenFlags, patience: Duration) -> Result<Connection, StoreError> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(patience)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.pragma_update(None, "foreign_keys", true)?;
    Ok(connection)
}

/// Even a reader makes SQLite create the write-ahead log, if the last writer removed it.
fn needs_a_writable_folder(error: &rusqlite::Error, path: &Path) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
        && !beside(path, "-wal").exists()
}

fn connect_immutable(path: &Path) -> Result<Connection, StoreError> {
    let mut uri = url::Url::from_file_path(path).map_err(|()| StoreError::Missing)?;
    uri.set_query(Some("immutable=1"));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    connect(Path::new(uri.as_str()), flags, READER_PATIENCE)
}

/// The file's format version, which is 0 while it is empty.
fn version(connection: &Connection) -> Result<usize, StoreError> {
    let (owner, found, tables): (i64, i64, i64) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    let known = MIGRATIONS.len();
    match (owner, usize::try_from(found)) {
        (0, Ok(0)) if tables == 0 => Ok(0),
        (APPLICATION_ID, Ok(version)) if version <= known => Ok(version),
        (APPLICATION_ID, _) => Err(StoreError::Newer { found, known }),
        _ => Err(StoreError::Foreign),
    }
}

fn migrate(connection: &mut Connection) -> Result<(), StoreError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock, since another process may have been first.
    for (number, migration) in (1_i64..).zip(MIGRATIONS).skip(version(&transaction)?) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", number)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(transaction.commit()?)
}

/// A severity as the database numbers it: from 1 for `info` to 4 for `high`.
pub(super) struct Level(pub(super) Severity);

impl ToSql for Level {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        to.assign_int(self.0 as i64 + 1)
    }
}

impl FromSql for Level {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let number = value.as_i64()?;
        let severity = Severity::ALL.into_iter().find(|it| *it as i64 + 1 == number);
        severity.map(Self).ok_or(FromSqlError::OutOfRange(number))
    }
}

/// A value that a column holds as JSON.
pub(super) struct Json<T>(pub(super) T);

impl<T: serde::Serialize> ToSql for Json<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(to)
    }
}

impl<T: serde::de::DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let parsed = serde_json::from_str(value.as_str()?);
        parsed.map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

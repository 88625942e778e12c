//! Closes the database between writes, so that its file can be moved or replaced at any time.
//!
//! SQLite finds its write-ahead log by name. A database that is moved away from its log loses the
//! latest rows, and one that is moved onto another's log is damaged by it. So the file is open only
//! while a batch is written, or while a reader keeps the log from being emptied.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::database;
use super::error::StoreError;

/// The log cannot be emptied while anyone reads an earlier state. Past this size, writing waits for
/// that reader, so that the log cannot fill the disk.
const MAX_LOG_BYTES: u64 = 256 << 20;

pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) max_log_bytes: u64,
    /// Where `path` led when it was last opened. SQLite keeps the log there, not beside a link.
    target: PathBuf,
    /// The device and inode of the file that was last opened.
    identity: Option<(u64, u64)>,
    open: Option<Connection>,
    /// Connections to files that were moved away before their logs were emptied into them.
    moved: Vec<Connection>,
}

impl File {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            max_log_bytes: MAX_LOG_BYTES,
            target: path.to_owned(),
            identity: None,
            open: None,
            moved: Vec::new(),
        }
    }

    /// Whether the path names no file, or another one than was last opened.
    pub(super) fn is_new(&self) -> bool {
        self.identity.is_none() || self.identity != identity(&self.path)
    }

    pub(super) fn open(&mut self) -> Result<&mut Connection, StoreError> {
        self.set_aside_if_moved();
        let log = || fs::metadata(database::beside(&self.target, "-wal"));
        if self.open.is_some() && log().is_ok_and(|log| log.len() > self.max_log_bytes) {
            return Err(StoreError::LogIsFull);
        }
        let connection = match self.open.take() {
            Some(connection) => connection,
            None => {
                let connection = database::open_for_writing(&self.path)?;
                self.target = fs::canonicalize(&self.path)?;
                self.identity = identity(&self.target);
                connection
            }
        };
        Ok(self.open.insert(connection))
    }

    /// Closes what can be closed without leaving rows behind in a log.
    pub(super) fn close_if_whole(&mut self) {
        self.set_aside_if_moved();
        self.moved.retain(|connection| !database::empty_log(connection));
        self.open.take_if(|connection| database::empty_log(connection));
    }

    /// Closes a file that must not be written to.
    pub(super) fn abandon(&mut self) {
        (self.open, self.identity) = (None, None);
    }

    fn set_aside_if_moved(&mut self) {
        if self.open.is_some() && self.is_new() {
            self.moved.extend(self.open.take());
            // If only a link has changed, the file and its log are still together.
            if identity(&self.target) == self.identity {
                return;
            }
            // The connection still reads its log, through the descriptors that it holds.
            for suffix in ["-wal", "-shm"] {
                let _ = fs::remove_file(database::beside(&self.target, suffix));
            }
        }
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

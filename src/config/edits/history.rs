//! Remembers the last actions, so that each can be undone, also on a replica or after a restart.
//!
//! An action is one file with two lines of JSON: its [`Record`], and its [`Change`].

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::change::{Change, EditError};
use super::folder::{Folder, Staged, hidden, hidden_files};

const EXTENSION: &str = "jsonl";
const ACTIONS_KEPT: usize = 500;
const BYTES_KEPT: u64 = 256 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    /// When it was done, in milliseconds since 1970. No two actions have the same.
    pub(crate) id: u64,
    /// What was done, as a sentence.
    pub(crate) summary: String,
    pub(crate) sites: Vec<String>,
    /// The action that this one took back.
    pub(crate) undoes: Option<u64>,
}

/// The history in one folder.
#[derive(Clone, Copy)]
pub(crate) struct History<'a>(pub(crate) &'a Path);

impl History<'_> {
    /// The newest first.
    pub(crate) fn records(self) -> Vec<Record> {
        let mut records = Vec::from_iter(self.ids().filter_map(|id| self.record(id)));
        records.sort_by_key(|record| std::cmp::Reverse(record.id));
        records
    }

    pub(crate) fn record(self, id: u64) -> Option<Record> {
        self.line(id, 0)
    }

    pub(crate) fn change(self, id: u64) -> Option<Change> {
        self.line(id, 1)
    }

    fn line<T: DeserializeOwned>(self, id: u64, index: usize) -> Option<T> {
        let line = BufReader::new(File::open(self.path(id)).ok()?).lines().nth(index)?;
        serde_json::from_str(&line.ok()?).ok()
    }

    fn path(self, id: u64) -> PathBuf {
        hidden(self.0, &format!("{id}.{EXTENSION}"))
    }

    fn ids(self) -> impl Iterator<Item = u64> {
        hidden_files(self.0, EXTENSION).filter_map(|it| it.file_stem()?.to_str()?.parse().ok())
    }
}

/// Prepares the file of a new action, and returns it with the action's id.
pub(super) fn stage(
    folder: &Folder,
    change: &Change,
    summary: &str,
    undoes: Option<u64>,
) -> Result<(Staged, u64), EditError> {
    folder.keep_newest(EXTENSION, ACTIONS_KEPT - 1, BYTES_KEPT);
    let history = History(&folder.path);
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let id = history.ids().map(|id| id.saturating_add(1)).fold(now, u64::max);
    let sites = change.0.keys().cloned().collect();
    let record = Record { id, summary: summary.to_owned(), sites, undoes };
    let text = serde_json::to_string(&record)
        .and_then(|record| Ok(format!("{record}\n{}\n", serde_json::to_string(change)?)))
        .map_err(|cause| EditError::Faulty(cause.to_string()))?;
    Ok((folder.stage(&history.path(id), &text)?, id))
}

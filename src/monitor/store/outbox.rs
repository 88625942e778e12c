//! The events that wait to be sent as alerts, and the incidents that wait to be traced.
//!
//! An event is written in the transaction that causes it, by whichever process that is, once for
//! each receiver that wants it. Every call blocks, and leaves the file closed.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use super::change::Change;
use super::database::{self, Json};
use super::error::StoreError;
use super::ingest::Ingest;
use super::query::{Filter, Incident, Reader, State};
use super::settings::Settings;
use super::timestamp::Timestamp;
use crate::config::Ignores;
use crate::engine::finding::Blame;

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub(crate) id: i64,
    pub(crate) change: Change,
    pub(crate) at: Timestamp,
    /// As it is now, which may be later than `at`.
    pub(crate) incident: Incident,
}

#[derive(Clone)]
pub(crate) struct Outbox(PathBuf);

impl Outbox {
    pub(crate) fn new(database: &Path) -> Self {
        Self(database.to_owned())
    }

    /// A receiver's oldest events that are not acknowledged. Those of ignored incidents are dropped.
    pub(crate) fn pending(
        &self,
        receiver: &str,
        ignores: &Ignores,
        limit: usize,
    ) -> Result<Vec<Event>> {
        let (reader, mut events, mut dropped) = (self.reader()?, Vec::new(), Vec::new());
        let sql = "SELECT id, incident, change, at FROM outbox WHERE receiver = ? ORDER BY id";
        for (id, incident, change, at) in reader.tuples(sql, [receiver])? {
            if events.len() >= limit {
                break;
            }
            match reader.incidents(&only(incident, ignores), Incident::EXAMPLES)?.pop() {
                Some(incident) => events.push(Event { id, change, at, incident }),
                None => dropped.push(id),
            }
        }
        drop(reader);
        if !dropped.is_empty() {
            self.acknowledge(receiver, &dropped, None)?;
        }
        Ok(events)
    }

    /// Removes events, and at the same time replaces the receiver's note if one is given.
    pub(crate) fn acknowledge(
        &self,
        receiver: &str,
        events: &[i64],
        note: Option<&str>,
    ) -> Result<()> {
        self.write(|db| {
            let sql =
                "DELETE FROM outbox WHERE receiver = ? AND id IN (SELECT value FROM json_each(?))";
            db.execute(sql, (receiver, Json(events)))?;
            db.execute(
                "UPDATE receivers SET note = coalesce(?, note) WHERE name = ?",
                (note, receiver),
            )
        })
    }

    /// What was last given to [`acknowledge`](Self::acknowledge) for a receiver.
    pub(crate) fn note(&self, receiver: &str) -> Result<Option<String>> {
        let (reader, sql) = (self.reader()?, "SELECT note FROM receivers WHERE name = ?");
        Ok(reader.connection().query_row(sql, [receiver], |row| row.get(0)).optional()?.flatten())
    }

    /// Whether a receiver has any event but the openings since `recent`. Those can only wait, so
    /// their incidents need not be read yet.
    pub(crate) fn has_more_than_new(&self, receiver: &str, recent: Timestamp) -> Result<bool> {
        let sql = "SELECT 1 FROM outbox WHERE receiver = ? AND (change <> ? OR at <= ?)";
        let found = self.reader()?.rows(sql, (receiver, Change::Opened, recent), |_| Ok(()))?;
        Ok(!found.is_empty())
    }

    /// The ids of the open incidents that have not been traced, the worst and the newest first.
    pub(crate) fn untraced_ids(&self) -> Result<Vec<i64>> {
        let sql =
            "SELECT id FROM incidents WHERE resolved_at IS NULL AND NOT traced AND NOT ignored
                   ORDER BY severity DESC, id DESC";
        self.reader()?.rows(sql, [], |row| row.get(0))
    }

    /// The first of those incidents.
    pub(crate) fn untraced(&self, ignores: &Ignores, limit: usize) -> Result<Vec<Incident>> {
        let (ids, reader, mut incidents) = (self.untraced_ids()?, self.reader()?, Vec::new());
        for id in ids {
            if incidents.len() >= limit {
                break;
            }
            incidents.extend(reader.incidents(&only(id, ignores), Incident::EXAMPLES)?);
        }
        Ok(incidents)
    }

    /// Records the outcome of tracing an incident. `None` leaves its guess in place.
    pub(crate) fn set_traced(&self, incident: i64, blame: Option<&Blame>) -> Result<()> {
        let sql = "UPDATE incidents SET traced = 1, blame = coalesce(?, blame) WHERE id = ?";
        self.write(|db| {
            let changed = db.execute(sql, (blame.map(Json), incident))?;
            let (settings, now) = (Settings::default(), Timestamp::now());
            Ingest::new(db, &settings, now, now).merge_if_continued(incident)?;
            Ok(changed)
        })
    }

    pub(super) fn reader(&self) -> Result<Reader> {
        Reader::open_or_empty(&self.0)
    }

    pub(super) fn write(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<usize>,
    ) -> Result<()> {
        let connection = database::open_for_writing(&self.0)?;
        let transaction = Transaction::new_unchecked(&connection, TransactionBehavior::Immediate)?;
        change(&transaction)?;
        transaction.commit()?;
        database::empty_log(&connection);
        Ok(())
    }
}

fn only(incident: i64, ignores: &Ignores) -> Filter {
    Filter {
        incident: Some(incident),
        state: State::Any,
        ignores: ignores.clone(),
        ..Filter::default()
    }
}

/// Runs calls to the outbox off the async runtime's thread.
pub(crate) async fn blocking<T: Send + 'static>(
    calls: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(calls).await.map_err(std::io::Error::other)?
}

//! A store that lives in memory for one `audit`, so that it is judged by the same code as traffic.

use std::mem;

use rusqlite::Connection;

use super::database;
use super::error::StoreError;
use super::ingest::Ingest;
use super::observation::Observation;
use super::query::Reader;
use super::settings::Settings;
use super::shared::Shared;
use super::timestamp::Timestamp;

pub(crate) struct ScratchStore {
    connection: Connection,
    shared: Shared,
    settings: Settings,
    /// The whole audit counts as one moment, so nothing that it has seen grows stale.
    now: Timestamp,
}

impl ScratchStore {
    pub(crate) fn new(settings: Settings) -> Result<Self, StoreError> {
        let connection = database::scratch()?;
        connection.execute_batch("BEGIN")?;
        let settings = Settings { is_single_look: true, max_pages: None, ..settings };
        Ok(Self { connection, shared: Shared::default(), settings, now: Timestamp::now() })
    }

    /// Like [`Recorder::observe`](super::Recorder::observe), but it writes in time to drop nothing.
    pub(crate) fn observe(&mut self, site: &str, seen: Observation<'_>) -> Result<(), StoreError> {
        self.shared.observe(site, seen);
        let is_due = matches!(seen, Observation::Listed { .. });
        if is_due || self.shared.batch().is_worth_writing() { self.write() } else { Ok(()) }
    }

    pub(crate) fn finish(self) -> Result<Reader, StoreError> {
        self.write()?;
        self.connection.execute_batch("COMMIT")?;
        Ok(Reader::of(self.connection))
    }

    fn write(&self) -> Result<(), StoreError> {
        let (batch, now) = (mem::take(&mut *self.shared.batch()), self.now);
        Ok(Ingest::new(&self.connection, &self.settings, now, now).batch(&batch)?)
    }
}

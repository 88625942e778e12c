//! The findings store: one SQLite file that the proxy writes and reports read.
//!
//! Requests add to a bounded [`batch`] in memory through a [`Recorder`]. One thread, the
//! [`writer`], commits that batch about once a second, so the database can never hold up traffic.
//! A [`Reader`] opens the same file, or merges several, at any time. Alerts read the [`Outbox`].

mod agents;
mod batch;
mod crawled;
mod database;
mod ending;
mod error;
mod file;
mod identity;
mod importance;
mod ingest;
mod merge;
mod meter;
mod outbox;
mod query;
mod recorder;
mod settings;
mod spelling;
#[cfg(test)]
mod tests;
mod timestamp;
mod watch;
mod writer;

pub(crate) use agents::{AGENTS, agent_named};
pub(crate) use batch::Redirect;
pub(crate) use crawled::Crawled;
pub(crate) use ending::Ending;
pub(crate) use error::StoreError;
pub(crate) use ingest::RETENTION;
pub(crate) use outbox::{Change, Event, Outbox, blocking};
pub(crate) use query::{
    Filter, Incident, NotFound, Position, Reader, RedirectRow, RedirectTotal, Referrer, Row, State,
};
pub(crate) use recorder::{Answer, Recorder, Visitor};
pub(crate) use settings::Settings;
pub(crate) use timestamp::Timestamp;

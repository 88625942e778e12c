//! The findings store: one SQLite file that the proxy writes and reports read.
//!
//! Requests add each [`Observation`] to a bounded [`batch`] in memory, through a [`Recorder`]. One
//! thread, the [`writer`], commits that batch about once a second, so the database can never hold up
//! traffic. [`ingest`] applies the rules about several URLs, and groups findings into incidents.
//! `audit` runs the same code on a [`ScratchStore`].
//!
//! A [`Reader`] opens the file, or merges several, at any time. Alerts read the [`Outbox`].

mod activity;
mod agents;
mod batch;
mod change;
mod database;
mod ending;
mod error;
mod file;
mod history;
mod identity;
mod importance;
mod ingest;
mod merge;
mod meter;
mod moves;
mod observation;
mod outbox;
mod query;
mod recorder;
mod remembered;
mod rounds;
mod scratch;
mod section;
mod settings;
mod shared;
mod spelling;
mod survey;
#[cfg(test)]
mod tests;
mod timestamp;
mod watch;
mod writer;

pub(crate) use agents::{AGENTS, agent_named};
pub(crate) use batch::Redirect;
pub(crate) use change::Change;
pub(crate) use ending::Ending;
pub(crate) use error::StoreError;
pub(crate) use identity::shown_key;
pub(crate) use ingest::RETENTION;
pub(crate) use moves::{Likeness, MoveNews, Whereabouts};
pub(crate) use observation::Observation;
pub(crate) use outbox::{Event, Outbox, blocking};
pub(crate) use query::{
    Filter, FindingRow, Incident, NotFound, Order, PageChange, Position, Reader, RedirectRow,
    RedirectTotal, Referrer, Role, RowHits, Search, State,
};
pub(crate) use query::{Move, MoveState, Namesake, Recollection};
pub(crate) use recorder::{Answer, Recorder, Visitor};
pub(crate) use rounds::Rounds;
pub(crate) use scratch::ScratchStore;
pub(crate) use settings::Settings;
pub(crate) use survey::OpenRegression;
pub(crate) use timestamp::Timestamp;

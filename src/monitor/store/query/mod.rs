//! Reads the store, from one database or from several replicas' at once.

mod changes;
mod filter;
mod findings;
mod incidents;
mod known;
mod moves;
mod not_found;
mod order;
mod reader;
mod recall;
mod redirects;
mod spans;
mod suggest;
mod usage;

pub(crate) use changes::PageChange;
pub(crate) use filter::{Filter, Search, State};
pub(crate) use findings::{FindingRow, Position, Role};
pub(crate) use incidents::Incident;
pub(crate) use moves::{Move, MoveState};
pub(crate) use not_found::NotFound;
pub(crate) use order::Order;
pub(crate) use reader::{Reader, Referrer};
pub(crate) use recall::{Namesake, Recollection};
pub(crate) use redirects::{RedirectRow, RedirectTotal};
pub(crate) use usage::RowHits;

//! Reads the store, from one database or from several replicas' at once.

mod filter;
mod findings;
mod incidents;
mod known;
mod not_found;
mod reader;
mod redirects;
mod suggest;

pub(crate) use filter::{Filter, State};
pub(crate) use findings::{FindingRow, Position};
pub(crate) use incidents::Incident;
pub(crate) use not_found::NotFound;
pub(crate) use reader::{Reader, Referrer};
pub(crate) use redirects::{RedirectRow, RedirectTotal};

//! Applies a batch to the database, within one transaction.
//!
//! [`apply`] gives the order of the steps. Each other file adds the steps for its own tables.

mod answers;
mod apply;
mod causes;
mod events;
mod evict;
mod findings;
mod grouping;
mod incidents;
mod judge;
mod map;
mod memory;
mod moves;
mod pages;
mod prune;
mod reach;
mod reconfigure;
mod respell;
mod robots;
mod row_hits;
mod sitemaps;
mod stored;
mod tallies;
mod transaction;

pub(super) use incidents::USUAL_ENDING;
pub(crate) use prune::RETENTION;
pub(super) use transaction::Ingest;
#[cfg(test)]
pub(super) use {findings::SAME_RESPONSE, prune::UNSEEN_LIFETIME};

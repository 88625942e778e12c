//! Audits a live site with the proxy's own engine, finding its pages in lists, sitemaps or links.
//!
//! `seeds` puts the first URLs into the `frontier`, `audit` asks for them, and `judge` applies the
//! rules about several URLs. `expect` asks for the rows of a redirect map instead.

pub(crate) mod expect;
mod frontier;
mod judge;
mod listener;
mod run;
mod seeds;

pub(crate) use listener::Listener;
pub(crate) use run::{Options, audit};
pub(crate) use seeds::Seed;

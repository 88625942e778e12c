//! Audits a live site with the proxy's own engine, finding its pages in lists, sitemaps or links.
//!
//! `seeds` puts the first URLs into the `frontier`, and `run` asks for them. What it sees goes to a
//! [`Listener`] as observations, which the findings store judges as it does those of the proxy.
//! `conclude` adds what only a whole crawl can tell. `expect` asks for the rows of a redirect map.

mod conclude;
pub(crate) mod expect;
mod frontier;
mod listener;
mod run;
mod seeds;

pub(crate) use listener::Listener;
pub(crate) use run::{Options, Seed, audit};

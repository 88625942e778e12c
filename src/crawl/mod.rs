//! Asks a site for its pages, instead of waiting for visitors.
//!
//! `fetch` makes the requests, and reads robots.txt, sitemaps and lists. `audit` checks a live site,
//! `watch` does so in rounds, and `probe` asks an origin whether a policy is safe for it.

pub(crate) mod audit;
pub(crate) mod fetch;
pub(crate) mod probe;
pub(crate) mod watch;

//! Watches sites without waiting for visitors, in rounds.
//!
//! A `watcher` runs one site's rounds with the audit's own crawler. Its requests go through the `asker`
//! and the `cache`, and the `observer` hands what they show to the findings store, which judges it as it
//! does traffic. `outside` tries the policy on the site. The `journal` keeps when each round ran, and why
//! a site could not be checked. `schedule` runs the rounds for ever, and `once` runs one. `bodies`
//! limits the memory that all of their responses take together.

mod asker;
mod bodies;
mod cache;
mod context;
mod journal;
mod observer;
mod once;
mod outside;
mod schedule;
mod watcher;

pub(crate) use context::runtime;
pub(crate) use journal::Journal;
pub(crate) use once::{check_first_contact, once};
pub(crate) use schedule::keep_watch;

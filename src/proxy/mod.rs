//! The way of a request from the policy's decision to the origin and back. [`SiteService`] puts the
//! layers together, and [`Sites`] holds one for each site.

mod buffer;
pub(crate) mod client;
pub(crate) mod error_chain;
mod fold;
mod forward;
mod guard;
pub(crate) mod headers;
pub(crate) mod manners;
pub(crate) mod pace;
mod range;
mod remote;
mod service;
mod sites;
#[cfg(test)]
mod tests;
mod tunnel;

pub(crate) use fold::{GiveUp, Missed};
pub(crate) use forward::{ClientConnection, Forward, Moved, Moves};
pub(crate) use guard::LoopSeen;
pub(crate) use remote::is_public_url;
pub(crate) use service::{SiteBody, SiteService};
pub(crate) use sites::Sites;
pub(crate) use tunnel::tunnel;

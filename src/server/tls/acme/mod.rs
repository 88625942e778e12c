//! Obtains and renews certificates by ACME's HTTP-01 challenge.
//!
//! Each name has its own certificate, so an alias whose DNS is gone cannot hold up the site's.

mod account;
mod challenges;
mod error;
mod manager;
mod order;
mod renew;
mod storage;
mod transport;

pub(crate) use challenges::Challenges;
pub(super) use manager::AcmeManager;

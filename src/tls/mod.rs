//! The server's side of TLS: certificates from files or from an ACME authority, chosen by SNI.

mod acme;
mod certificate;
mod files;
mod resolver;

pub(crate) use acme::{AcmeManager, Challenges};
pub(crate) use files::PemWatcher;
pub(crate) use resolver::Resolver;

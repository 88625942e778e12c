//! The server's side of TLS: certificates from files or from an ACME authority, chosen by SNI.

mod acme;
mod certificate;
mod files;
mod keeper;
mod resolver;

pub(crate) use acme::Challenges;
pub(crate) use keeper::CertificateKeeper;
pub(crate) use resolver::Resolver;

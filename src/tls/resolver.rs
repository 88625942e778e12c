//! Chooses the certificate for a handshake.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError, RwLock};

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::certificate::{Certificate, wildcard_for};
use crate::config::pem::PROVIDER;

#[derive(Debug, Default)]
pub(crate) struct Resolver {
    pub(super) from_files: ArcSwap<FileTable>,
    issued: RwLock<BTreeMap<String, Arc<Certificate>>>,
}

#[derive(Debug, Default)]
pub(super) struct FileTable {
    /// By host, or by `*.parent`.
    pub(super) by_name: HashMap<String, Arc<Certificate>>,
    /// Each once, with the host of the first site that lists it. The first also serves unknown names.
    pub(super) all: Vec<(String, Arc<Certificate>)>,
}

impl Resolver {
    /// One acceptor lasts through all reloads, and so do the sessions it can resume.
    pub(crate) fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor, rustls::Error> {
        let mut config = ServerConfig::builder_with_provider(Arc::clone(&PROVIDER))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::<Self>::clone(self));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        config.ticketer = rustls::crypto::aws_lc_rs::Ticketer::new()?;
        Ok(Arc::new(config).into())
    }

    /// The first name of each certificate in use, and when it expires.
    pub(crate) fn expiries(&self) -> Vec<(String, i64)> {
        let files = self.from_files.load();
        let issued = self.issued.read().unwrap_or_else(PoisonError::into_inner);
        let named = files.all.iter().map(|(host, it)| (it.names.first().unwrap_or(host), it));
        named.chain(issued.iter()).map(|(name, it)| (name.clone(), it.not_after)).collect()
    }

    pub(super) fn set_issued(&self, name: &str, certificate: Option<Arc<Certificate>>) {
        let mut issued = self.issued.write().unwrap_or_else(PoisonError::into_inner);
        match certificate {
            Some(certificate) => issued.insert(name.to_owned(), certificate),
            None => issued.remove(name),
        };
    }
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let files = self.from_files.load();
        let issued = self.issued.read().unwrap_or_else(PoisonError::into_inner);
        let named = hello.server_name().and_then(|name| {
            let name = name.trim_end_matches('.');
            issued
                .get(name)
                .or_else(|| files.by_name.get(name))
                .or_else(|| files.by_name.get(&wildcard_for(name)?))
        });
        let fallback = || files.all.first().map(|(_, it)| it).or_else(|| issued.values().next());
        named.or_else(fallback).map(|certificate| Arc::clone(&certificate.key))
    }
}

//! Chooses the certificate for a handshake.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError, RwLock};

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::certificate::{Certificate, now, wildcard_for};
use crate::config::pem::PROVIDER;

const WEEK: i64 = 7 * 86_400;

#[derive(Debug, Default)]
pub(crate) struct Resolver {
    pub(super) from_files: ArcSwap<FileTable>,
    issued: RwLock<BTreeMap<String, Issued>>,
}

/// What is known of a name whose certificate comes by ACME.
#[derive(Debug, Default)]
pub(super) struct Issued {
    pub(super) certificate: Option<Arc<Certificate>>,
    /// Why the last order failed.
    pub(super) failure: Option<String>,
}

/// One certificate that is in use or wanted, for metrics and alerts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CertificateStatus {
    pub(crate) name: String,
    /// Unix seconds. `None` while an ACME name has no certificate.
    pub(crate) expires: Option<i64>,
    /// Whether less than a week is left. A short-lived ACME certificate counts only once its
    /// renewal is overdue.
    pub(crate) expires_soon: bool,
    /// Why the last ACME order failed; `None` again once one succeeds.
    pub(crate) failure: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct FileTable {
    /// The certificates by host name, or by `*.parent` for a wildcard.
    pub(super) by_name: HashMap<String, Arc<Certificate>>,
    /// Every certificate once, with the host of the first site that lists it. The first one also
    /// serves unknown names.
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

    /// Each certificate from a file, under its first name, and each name that ACME looks after.
    pub(crate) fn statuses(&self) -> Vec<CertificateStatus> {
        let (files, now) = (self.from_files.load(), now());
        let from_files = files.all.iter().map(|(host, it)| CertificateStatus {
            name: it.names.first().unwrap_or(host).clone(),
            expires: Some(it.validity.not_after),
            expires_soon: it.validity.not_after - now < WEEK,
            failure: None,
        });
        let issued = self.issued.read().unwrap_or_else(PoisonError::into_inner);
        let issued =
            issued.iter().map(|(name, Issued { certificate, failure })| CertificateStatus {
                name: name.clone(),
                expires: certificate.as_ref().map(|it| it.validity.not_after),
                expires_soon: certificate.as_ref().is_some_and(|it| it.validity.ends_soon()),
                failure: failure.clone(),
            });
        from_files.chain(issued).collect()
    }

    /// Changes what is known of an ACME name, which is listed from then on.
    pub(super) fn update(&self, name: &str, change: impl FnOnce(&mut Issued)) {
        let mut issued = self.issued.write().unwrap_or_else(PoisonError::into_inner);
        change(issued.entry(name.to_owned()).or_default());
    }

    pub(super) fn forget(&self, name: &str) {
        self.issued.write().unwrap_or_else(PoisonError::into_inner).remove(name);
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
                .and_then(|it| it.certificate.as_ref())
                .or_else(|| files.by_name.get(name))
                .or_else(|| files.by_name.get(&wildcard_for(name)?))
        });
        let fallback = || {
            let any_issued = || issued.values().find_map(|it| it.certificate.as_ref());
            files.all.first().map(|(_, it)| it).or_else(any_issued)
        };
        named.or_else(fallback).map(|certificate| Arc::clone(&certificate.key))
    }
}

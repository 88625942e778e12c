//! A certificate with its key, and the facts needed to choose and renew it.

use std::sync::Arc;
use std::time::SystemTime;

use rustls::sign::CertifiedKey;
use x509_parser::extensions::GeneralName;

use crate::config::PemFiles;
use crate::config::pem::{self, PemError};
use crate::proxy::client::Validity;

#[derive(Debug)]
pub(super) struct Certificate {
    pub(super) key: Arc<CertifiedKey>,
    /// In lower case; a wildcard keeps its `*.`.
    pub(super) names: Vec<String>,
    pub(super) validity: Validity,
}

impl Certificate {
    pub(super) fn read(files: &PemFiles) -> Result<Arc<Self>, PemError> {
        Self::new(pem::certified_key(files)?)
    }

    pub(super) fn new(key: CertifiedKey) -> Result<Arc<Self>, PemError> {
        let unreadable = || PemError::Certificate("the certificate is not valid X.509".into());
        let der = key.cert.first().ok_or_else(unreadable)?;
        let (_, leaf) = x509_parser::parse_x509_certificate(der).map_err(|_| unreadable())?;
        let alternatives = leaf.subject_alternative_name().ok().flatten();
        let names = alternatives.iter().flat_map(|it| &it.value.general_names);
        let names = names.filter_map(|name| match name {
            GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
            _ => None,
        });
        let validity = Validity::of(der).ok_or_else(unreadable)?;
        Ok(Arc::new(Self { names: names.collect(), validity, key: Arc::new(key) }))
    }

    pub(super) fn covers(&self, host: &str) -> bool {
        let wildcard = wildcard_for(host);
        self.names.iter().any(|name| name == host || Some(name) == wildcard.as_ref())
    }
}

/// The one wildcard name that is valid for `host`.
pub(super) fn wildcard_for(host: &str) -> Option<String> {
    host.split_once('.').map(|(_, parent)| format!("*.{parent}"))
}

/// In Unix seconds, like a certificate's dates.
pub(super) fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs().cast_signed())
}

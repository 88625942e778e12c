//! Certificates and keys from PEM files.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::RootCertStore;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::model::PemFiles;
use super::text_file;

pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));

#[derive(Debug, thiserror::Error)]
pub(crate) enum PemError {
    #[error("{0}")]
    Certificate(String),
    #[error("{0}")]
    Key(String),
}

pub(crate) fn certified_key(files: &PemFiles) -> Result<CertifiedKey, PemError> {
    let chain = read(&files.cert).map_err(PemError::Certificate)?;
    parse_certified_key(&chain, &read(&files.key).map_err(PemError::Key)?, files)
}

/// Parses a chain and its key. `files` is used only to name them in errors.
pub(crate) fn parse_certified_key(
    chain: &str,
    key: &str,
    files: &PemFiles,
) -> Result<CertifiedKey, PemError> {
    let chain = certificates(chain, &files.cert)?;
    let (key_name, cert_name) = (files.key.display(), files.cert.display());
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| PemError::Key(format!("{key_name} holds no unencrypted private key")))?;
    CertifiedKey::from_der(chain, key, &PROVIDER).map_err(|cause| match cause {
        rustls::Error::InconsistentKeys(_) => {
            PemError::Key(format!("{key_name} is not the key of {cert_name}"))
        }
        rustls::Error::InvalidCertificate(_) => {
            PemError::Certificate(format!("{cert_name} is unusable: {cause}"))
        }
        _ => PemError::Key(format!("{key_name} is unusable: {cause}")),
    })
}

/// Reads a file's certificates, both as authorities to trust and in their raw form.
pub(crate) fn roots(
    path: &Path,
) -> Result<(RootCertStore, Vec<CertificateDer<'static>>), PemError> {
    let mut roots = RootCertStore::empty();
    let text = read(path).map_err(PemError::Certificate)?;
    let listed = certificates(&text, path)?;
    match roots.add_parsable_certificates(listed.iter().cloned()) {
        (0, _) => {
            Err(PemError::Certificate(format!("{} holds no usable certificate", path.display())))
        }
        _ => Ok((roots, listed)),
    }
}

fn certificates(text: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, PemError> {
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        Ok(_) => Err(format!("{} holds no PEM certificate", path.display())),
        Err(cause) => Err(format!("{} is damaged: {cause}", path.display())),
    }
    .map_err(PemError::Certificate)
}

fn read(path: &Path) -> Result<String, String> {
    text_file::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

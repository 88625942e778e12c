//! Checks a server's certificate against a `ca_file`.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};

use crate::config::pem;

/// The usual check, and one more case that curl accepts: the server's certificate is itself in the
/// file. `openssl req -x509` marks it as an authority, which the usual check refuses in a server.
#[derive(Debug)]
pub(super) struct CaFileVerifier {
    usual: Arc<WebPkiServerVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl CaFileVerifier {
    pub(super) fn new(path: &Path) -> Result<Arc<Self>, Box<dyn Error>> {
        let (roots, listed) = pem::roots(path)?;
        let builder =
            WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&pem::PROVIDER));
        Ok(Arc::new(Self { usual: builder.build()?, listed }))
    }
}

/// A listed certificate needs no signature, but its dates and name still count.
fn verify_listed(
    der: &CertificateDer<'_>,
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<(), rustls::Error> {
    let (_, certificate) =
        x509_parser::parse_x509_certificate(der).map_err(|_| CertificateError::BadEncoding)?;
    let (validity, now) = (certificate.validity(), now.as_secs().cast_signed());
    if now < validity.not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > validity.not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    // `-subj /CN=host` alone gives no alternative name, and curl then reads the common name.
    let mut common_names = certificate.subject().iter_common_name().flat_map(|it| it.as_str());
    if matches!(certificate.subject_alternative_name(), Ok(None))
        && common_names.any(|it| it.eq_ignore_ascii_case(&name.to_str()))
    {
        return Ok(());
    }
    verify_server_name(&ParsedCertificate::try_from(der)?, name)
}

impl ServerCertVerifier for CaFileVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.listed.iter().any(|listed| listed == leaf) {
            return verify_listed(leaf, name, now).map(|()| ServerCertVerified::assertion());
        }
        self.usual.verify_server_cert(leaf, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

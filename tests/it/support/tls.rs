//! A certificate authority, and clients that trust it.

use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, StreamOwned};

use super::{HOST, Socket};

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    fn sign(&self, names: &[&str]) -> (rcgen::Certificate, KeyPair) {
        let params =
            CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>());
        let key = KeyPair::generate().unwrap();
        (params.unwrap().signed_by(&key, &self.0).unwrap(), key)
    }

    /// Writes `<stem>.crt` and `<stem>.key`.
    pub(crate) fn issue(&self, stem: &Path, names: &[&str]) -> CertificateDer<'static> {
        let (certificate, key) = self.sign(names);
        std::fs::write(stem.with_extension("crt"), certificate.pem()).unwrap();
        std::fs::write(stem.with_extension("key"), key.serialize_pem()).unwrap();
        certificate.der().clone()
    }

    pub(crate) fn server(&self, name: &str) -> Arc<ServerConfig> {
        let (certificate, key) = self.sign(&[name]);
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        Arc::new(builder.with_single_cert(vec![certificate.der().clone()], key.into()).unwrap())
    }

    pub(crate) fn client(&self, protocol: &str) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config)
    }
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

/// Completes a handshake, or panics.
pub(crate) fn connect(
    config: &Arc<ClientConfig>,
    mut tcp: TcpStream,
    name: &str,
) -> StreamOwned<ClientConnection, TcpStream> {
    let mut connection =
        ClientConnection::new(Arc::clone(config), name.to_owned().try_into().unwrap()).unwrap();
    connection.complete_io(&mut tcp).unwrap();
    StreamOwned::new(connection, tcp)
}

pub(crate) async fn http2(authority: &Authority, address: SocketAddr) -> SendRequest<Full<Bytes>> {
    let tcp = Socket::tcp(address);
    tcp.set_nonblocking(true).unwrap();
    let connector = tokio_rustls::TlsConnector::from(authority.client("h2"));
    let stream = connector
        .connect(HOST.try_into().unwrap(), tokio::net::TcpStream::from_std(tcp).unwrap())
        .await
        .unwrap();
    let (sender, connection) = handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    sender
}

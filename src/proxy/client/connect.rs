//! Opens connections over TCP, TLS or a unix socket.

use std::error::Error;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use http::Version;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::conn::Conn;
use super::error::ClientError;
use super::pool;
use super::socket::Socket;
use super::validity::Validity;
use super::verify::CaFileVerifier;
use crate::config::{Origin, pem};
use crate::engine::policy::values::{Address, BaseUrl};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// Sends requests to one server. Clones share its pool.
#[derive(Clone)]
pub(crate) struct Client(Arc<Endpoint>);

struct Endpoint {
    /// Names this server's connections in each thread's pool.
    id: u64,
    origin: Origin,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    /// Whether the server's last response was HTTP/1.0.
    is_http_10: AtomicBool,
    /// The certificate of the last handshake.
    certificate: ArcSwapOption<CertificateDer<'static>>,
    /// In tests, this opens a connection in memory instead of one over the network.
    #[cfg(test)]
    dial: std::sync::OnceLock<Box<dyn Fn() -> tokio::io::DuplexStream + Send + Sync>>,
}

impl Client {
    pub(crate) fn new(origin: &Origin) -> Result<Self, ClientError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let tls = match &origin.address {
            Address::Tcp(url) if url.https => {
                Some(tls_for(origin, bare(&url.host)).map_err(|cause| ClientError::Tls {
                    address: url.to_string(),
                    cause: cause.to_string(),
                })?)
            }
            _ => None,
        };
        Ok(Self(Arc::new(Endpoint {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            origin: origin.clone(),
            tls,
            is_http_10: false.into(),
            certificate: ArcSwapOption::empty(),
            #[cfg(test)]
            dial: Default::default(),
        })))
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    /// The dates of the certificate that the server last showed.
    pub(crate) fn certificate(&self) -> Option<Validity> {
        Validity::of(&self.0.certificate.load_full()?)
    }

    /// Whether the server is known to speak HTTP/1.0, which has no chunked bodies.
    pub(crate) fn speaks_http_10(&self) -> bool {
        self.0.is_http_10.load(Ordering::Relaxed)
    }

    pub(crate) fn note_version(&self, version: Version) {
        // Writing only on a change keeps the workers from fighting over the flag's cache line.
        if self.speaks_http_10() != (version == Version::HTTP_10) {
            self.0.is_http_10.store(version == Version::HTTP_10, Ordering::Relaxed);
        }
    }

    #[cfg(test)]
    pub(super) fn dial_with(
        &self,
        dial: impl Fn() -> tokio::io::DuplexStream + Send + Sync + 'static,
    ) {
        self.0.dial.get_or_init(|| Box::new(dial));
    }

    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) async fn connect(&self) -> Result<Box<Conn>, ClientError> {
        let Origin { address, connect_timeout: limit, idle_timeout, .. } = self.origin();
        let open = async {
            match self.open().await {
                // Idle connections, perhaps to other servers, hold descriptors that this one can use.
                Err(error) if error.is_overload() && pool::clear() => self.open().await,
                opened => opened,
            }
        };
        let timed_out =
            || ClientError::ConnectTimeout { address: address.to_string(), limit: *limit };
        let socket = match tokio::time::timeout(*limit, open).await.map_err(|_| timed_out())? {
            Err(ClientError::Connect { cause, .. }) if cause.kind() == io::ErrorKind::TimedOut => {
                Err(timed_out())
            }
            opened => opened,
        }?;
        Ok(Conn::new(socket, self.id(), *idle_timeout).await?)
    }

    async fn open(&self) -> Result<Box<dyn Socket>, ClientError> {
        #[cfg(test)]
        if let Some(dial) = self.0.dial.get() {
            return Ok(Box::new(dial()));
        }
        let address = &self.origin().address;
        let failed =
            |cause: io::Error| ClientError::Connect { address: address.to_string(), cause };
        let url = match address {
            Address::Unix(path) => {
                return Ok(Box::new(UnixStream::connect(path).await.map_err(failed)?));
            }
            Address::Tcp(url) => url,
        };
        let tcp = connect_tcp(url, self.origin().connect_timeout).await.map_err(failed)?;
        let Some((connector, name)) = &self.0.tls else { return Ok(Box::new(tcp)) };
        match connector.connect(name.clone(), tcp).await {
            Ok(stream) => {
                let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                self.0.certificate.store(leaf.map(|it| Arc::new(it.clone().into_owned())));
                Ok(Box::new(stream))
            }
            Err(cause) => {
                Err(ClientError::Tls { address: address.to_string(), cause: cause.to_string() })
            }
        }
    }
}

/// Connects to the first of the host's addresses that answers, racing IPv6 and IPv4 (RFC 8305).
async fn connect_tcp(url: &BaseUrl, limit: Duration) -> io::Result<TcpStream> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    // The connector shares this out among the addresses, so that a silent one does not hide the next.
    connector.set_connect_timeout(Some(limit));
    let connected = connector.call(url.to_string().parse().map_err(io::Error::other)?).await;
    connected.map(TokioIo::into_inner).map_err(|error| {
        match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
            Some(cause) => cause.raw_os_error().map_or_else(
                || io::Error::new(cause.kind(), cause.to_string()),
                io::Error::from_raw_os_error,
            ),
            None => io::Error::other(error),
        }
    })
}

fn tls_for(
    origin: &Origin,
    host: &str,
) -> Result<(TlsConnector, ServerName<'static>), Box<dyn Error>> {
    let builder = ClientConfig::builder_with_provider(Arc::clone(&pem::PROVIDER))
        .with_safe_default_protocol_versions()?;
    let builder = match &origin.ca_file {
        Some(path) => {
            builder.dangerous().with_custom_certificate_verifier(CaFileVerifier::new(path)?)
        }
        None => builder.with_root_certificates(Arc::clone(&SYSTEM_ROOTS)),
    };
    let mut config = builder.with_no_client_auth();
    if origin.is_public {
        // A resumed session would show the old certificate, long after it was renewed.
        config.resumption = rustls::client::Resumption::disabled();
    }
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let name = ServerName::try_from(origin.server_name.as_deref().map_or(host, bare).to_owned())?;
    Ok((Arc::new(config).into(), name))
}

fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

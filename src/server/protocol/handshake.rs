//! What comes before the first request: a PROXY header, TLS, and the choice of HTTP version.

use std::future::poll_fn;
use std::net::IpAddr;

use bytes::Buf;
use http::HeaderValue;
use proxy_header::{ParseConfig, ProxyHeader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::stream::ClientStream;
use crate::server::connection::{Entrance, Peer};
use crate::server::state::Shared;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0";

pub(super) struct Opened {
    pub(super) stream: ClientStream,
    pub(super) peer: Peer,
    pub(super) is_http2: bool,
}

/// Returns `None` if the client fails, stalls or leaves first. That is not logged, because scanners
/// do it all day.
pub(super) async fn open(
    shared: &Shared,
    socket: TcpStream,
    address: IpAddr,
    Entrance { tls, port }: Entrance,
) -> Option<Opened> {
    let (limits, expects_header) = {
        let config = &shared.live.load().config;
        (config.limits, config.server.proxy_protocol && config.server.trusts(address))
    };
    let handshake = async {
        let mut stream = ClientStream::new(socket);
        let announced = match expects_header {
            true => read_proxy_header(&mut stream, address).await?,
            false => Announced::default(),
        };
        let client = announced.client.unwrap_or(address).to_canonical();
        let peer = Peer {
            address: client,
            text: HeaderValue::try_from(client.to_string()).ok()?,
            https: if tls { Some(true) } else { announced.tls },
            port: announced.port.unwrap_or(port),
            balancer: expects_header.then_some(address),
        };
        if !tls {
            return Some(Opened { stream, peer, is_http2: false });
        }
        let session = Box::pin(shared.tls.accept(stream)).await.ok()?;
        let is_http2 = session.get_ref().1.alpn_protocol() == Some(b"h2");
        Some(Opened { stream: ClientStream::new(session), peer, is_http2 })
    };
    let mut opened = timeout(limits.handshake_timeout, handshake).await.ok()??;
    if !tls {
        let first_bytes = timeout(limits.header_timeout, starts_with_preface(&mut opened.stream));
        let grace = async {
            shared.drain.cancelled().await;
            tokio::time::sleep(super::watchdog::DRAIN_IDLE).await;
        };
        opened.is_http2 = tokio::select! {
            is_http2 = first_bytes => is_http2.ok()??,
            () = grace => return None,
        };
    }
    Some(opened)
}

/// Balancers may speak HTTP/2 without TLS, by prior knowledge.
async fn starts_with_preface(stream: &mut ClientStream) -> Option<bool> {
    while stream.ahead.len() < HTTP2_PREFACE.len() && HTTP2_PREFACE.starts_with(&stream.ahead) {
        poll_fn(|cx| stream.poll_ahead(cx)).await.then_some(())?;
    }
    Some(stream.ahead.starts_with(HTTP2_PREFACE))
}

/// What a PROXY header says.
#[derive(Default)]
struct Announced {
    client: Option<IpAddr>,
    port: Option<u16>,
    tls: Option<bool>,
}

/// The header is required, as its specification demands: guessing would let a client send its own.
async fn read_proxy_header(stream: &mut ClientStream, balancer: IpAddr) -> Option<Announced> {
    loop {
        poll_fn(|cx| stream.poll_ahead(cx)).await.then_some(())?;
        match ProxyHeader::parse(&stream.ahead, ParseConfig::default()) {
            Ok((header, length)) => {
                let announced = Announced {
                    client: header.proxied_address().map(|it| it.source.ip()),
                    port: header.proxied_address().map(|it| it.destination.port()),
                    tls: header.ssl().map(|ssl| ssl.client_ssl()),
                };
                stream.ahead.advance(length.min(stream.ahead.len()));
                return Some(announced);
            }
            Err(proxy_header::Error::BufferTooShort)
                if stream.ahead.len() <= usize::from(u16::MAX) => {}
            Err(cause) => {
                tracing::warn!(peer = %balancer, %cause, "closing a connection without the PROXY header that server.proxy_protocol requires");
                return None;
            }
        }
    }
}

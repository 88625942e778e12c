//! TLS on both sides, and HTTP/2.

use std::io::Write;
use std::net::TcpListener;

use http::Request;
use http_body_util::{BodyExt, Full};
use rustls::{HandshakeKind, ServerConnection, StreamOwned};

use crate::limits::endless_origin;
use crate::support::tls::{Authority, connect, http2};
use crate::support::{HOST, Origin, PATIENCE, Proxy, SITE, Socket, reply};

const POLICY: &str = "server.listen_tls = ['127.0.0.1:0']\ntls = { cert = 'site.crt', key = 'site.key', more = [{ cert = 'old.crt', key = 'old.key' }] }";

fn start(origin: &Origin, policy: &str) -> (Proxy, Authority) {
    let (folder, authority) = (tempfile::tempdir().unwrap(), Authority::new());
    authority.issue(&folder.path().join("site"), &[HOST]);
    authority.issue(&folder.path().join("old"), &["example.test", "*.old.test"]);
    (Proxy::start_in(folder, &origin.url(), &format!("{POLICY}\n{policy}")), authority)
}

fn get(host: &str) -> String {
    format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n")
}

#[test]
fn each_name_gets_its_certificate_and_sessions_resume() {
    let origin = Origin::ok();
    let (proxy, authority) = start(&origin, "site.aliases = ['example.test', '*.old.test']");
    let client = authority.client("http/1.1");
    for (host, status, kind) in [
        (HOST, 200, HandshakeKind::Full),
        ("example.test", 301, HandshakeKind::Full),
        ("a.old.test", 301, HandshakeKind::Full),
        (HOST, 200, HandshakeKind::Resumed),
    ] {
        let stream = connect(&client, Socket::tcp(proxy.address("https")), host);
        assert_eq!(stream.conn.handshake_kind(), Some(kind));
        assert_eq!(Socket::new(stream).ask(get(host)).status(), status);
    }
    assert_eq!(origin.requests()[0].field("x-forwarded-proto"), Some("https"));
}

#[test]
fn changed_files_are_picked_up_and_broken_ones_are_not() {
    let (proxy, authority) = start(&Origin::ok(), "admin.listen = '127.0.0.1:0'");
    let presented = || {
        let stream =
            connect(&authority.client("http/1.1"), Socket::tcp(proxy.address("https")), HOST);
        stream.conn.peer_certificates().unwrap()[0].clone()
    };
    let renewed = authority.issue(&proxy.folder().join("site"), &[HOST]);
    proxy.wait_for("message", "certificate reloaded");
    std::fs::write(proxy.folder().join("site.key"), "garbage").unwrap();
    proxy.wait_for("cause", "holds no unencrypted private key");
    assert_eq!(presented(), renewed);
    assert!(
        proxy
            .admin("/metrics", "")
            .text()
            .contains("canonry_certificate_expiry_timestamp_seconds{name=\"www.example.test\"} 6")
    );
}

#[test]
fn a_stalled_handshake_is_closed() {
    let (proxy, _) = start(&Origin::ok(), "limits.handshake_timeout = '100ms'");
    assert_eq!(Socket::connect(proxy.address("https")).rest().unwrap(), b"");
}

#[test]
fn a_proxy_header_comes_before_the_handshake() {
    let origin = Origin::ok();
    let (proxy, authority) = start(&origin, "");
    proxy.reload(&format!("server.proxy_protocol = true\n{POLICY}"));
    let mut tcp = Socket::tcp(proxy.address("https"));
    tcp.write_all(b"PROXY TCP4 192.0.2.9 127.0.0.1 1 443\r\n").unwrap();
    assert_eq!(
        Socket::new(connect(&authority.client("http/1.1"), tcp, HOST)).ask(get(HOST)).status(),
        200
    );
    assert_eq!(origin.only_request().field("x-forwarded-for"), Some("192.0.2.9"));
}

#[test]
fn an_https_origin_is_verified() {
    let (folder, authority) = (tempfile::tempdir().unwrap(), Authority::new());
    std::fs::write(folder.path().join("ca.pem"), authority.pem()).unwrap();
    let (listener, server) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), authority.server("inner.test"));
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for tcp in listener.incoming().flatten() {
            let mut socket =
                Socket::new(StreamOwned::new(ServerConnection::new(server.clone()).unwrap(), tcp));
            let _ = socket
                .message()
                .and_then(|_| socket.write(reply(200, "connection: close", "secure")));
        }
    });
    let proxy = Proxy::start_in(
        folder,
        &url,
        "origin = { ca_file = 'ca.pem', server_name = 'inner.test' }",
    );
    assert_eq!(proxy.get("/").text(), "secure");
    for (policy, cause) in [
        ("origin.ca_file = 'ca.pem'", "not valid for name"),
        ("origin.server_name = 'inner.test'", "UnknownIssuer"),
    ] {
        proxy.reload(policy);
        assert_eq!(proxy.get("/").status(), 502);
        proxy.wait_for("message", cause);
    }
}

#[tokio::test]
async fn http2_requests_are_translated() {
    let origin = Origin::new(|request| {
        reply(200, "set-cookie: a=1\nset-cookie: b=2\nconnection: keep-alive", &request.body)
    });
    let (proxy, authority) = start(&origin, "");
    let mut client = http2(&authority, proxy.address("https")).await;
    let body = vec![7; 3_000_000];
    let request =
        Request::post(format!("{SITE}/a?b")).header("cookie", "a=1").header("cookie", "b=2");
    let response =
        client.send_request(request.body(Full::from(body.clone())).unwrap()).await.unwrap();
    assert_eq!(response.headers().get_all("set-cookie").iter().count(), 2);
    assert!(response.into_body().collect().await.unwrap().to_bytes() == body);
    let request = origin.only_request();
    assert_eq!(
        (&*request.line, request.field("host"), request.field("cookie")),
        ("POST /a?b HTTP/1.1", Some(HOST), Some("a=1; b=2"))
    );

    let response = client
        .send_request(Request::get("https://example.test/x").body(Full::default()).unwrap())
        .await
        .unwrap();
    assert_eq!(response.headers()["location"], "https://www.example.test/x");
}

#[tokio::test]
async fn over_http2_a_body_that_is_cut_short_is_an_error() {
    let origin = Origin::raw(|mut socket| {
        socket.head().and_then(|_| {
            socket.write("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n4\r\npart\r\n")
        })
    });
    let (proxy, authority) = start(&origin, "");
    let mut client = http2(&authority, proxy.address("https")).await;
    let whole = async {
        client
            .send_request(Request::get(SITE).body(Full::default()).unwrap())
            .await?
            .into_body()
            .collect()
            .await
    };
    assert!(whole.await.is_err());
}

#[tokio::test]
async fn an_http2_client_cannot_stall_by_flow_control() {
    let (origin, has_closed) = endless_origin();
    let (proxy, authority) = start(&origin, "limits.body_timeout = '300ms'");
    let mut client = http2(&authority, proxy.address("https")).await;
    let _unread =
        client.send_request(Request::get(SITE).body(Full::default()).unwrap()).await.unwrap();
    tokio::task::spawn_blocking(move || has_closed.recv_timeout(PATIENCE).unwrap()).await.unwrap();
}

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const RST_STREAM: u8 = 3;
const GOAWAY: u8 = 7;

/// The payload of the next HTTP/2 frame of this type.
fn next_frame(socket: &mut Socket, kind: u8) -> Vec<u8> {
    loop {
        let header = socket.bytes(9).unwrap();
        let payload = socket.bytes(u16::from_be_bytes([header[1], header[2]]).into()).unwrap();
        if header[3] == kind {
            return payload;
        }
    }
}

/// A HEADERS frame for `GET https://www.example.test/`.
fn open_stream(id: u8) -> Vec<u8> {
    [&[0, 0, 21, 1, 5, 0, 0, 0, id, 0x82, 0x87, 0x84, 1, 16], HOST.as_bytes()].concat()
}

#[test]
fn http2_streams_and_resets_are_limited() {
    const REFUSED_STREAM: [u8; 4] = [0, 0, 0, 7];
    const ENHANCE_YOUR_CALM: [u8; 4] = [0, 0, 0, 11];
    let silent = Origin::raw(|mut socket| socket.rest().map(drop));
    let proxy = Proxy::start(
        &silent,
        "site.url = 'http://www.example.test'\nlimits = { h2_streams = 2, h2_resets = 5 }",
    );
    let mut socket = proxy.connect();
    socket.write([PREFACE, &open_stream(1), &open_stream(3), &open_stream(5)].concat()).unwrap();
    assert_eq!(next_frame(&mut socket, RST_STREAM), REFUSED_STREAM);

    let cancelled =
        |id| [open_stream(id), vec![0, 0, 4, RST_STREAM, 0, 0, 0, 0, id, 0, 0, 0, 8]].concat();
    let burst: Vec<u8> = (1..20).step_by(2).flat_map(cancelled).collect();
    let mut socket = proxy.connect();
    socket.write([PREFACE, &burst].concat()).unwrap();
    assert_eq!(next_frame(&mut socket, GOAWAY)[4..8], ENHANCE_YOUR_CALM);
}

#[test]
fn an_idle_http2_connection_is_told_to_go_away() {
    let proxy = Proxy::start(&Origin::ok(), "limits.idle_timeout = '200ms'");
    let mut socket = proxy.connect();
    socket.write(PREFACE).unwrap();
    assert_eq!(next_frame(&mut socket, GOAWAY)[4..8], [0; 4]);
}

//! HTTP/2, by hyper's client and by raw frames.

use http::Request;
use http_body_util::{BodyExt, Full};

use crate::limits::endless_origin;
use crate::overload::{ADMIN, Arrivals, answer};
use crate::support::tls::http2;
use crate::support::{HOST, Origin, PATIENCE, Proxy, SITE, Socket, reply};
use crate::tls::start;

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
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const END_STREAM: u8 = 1;
const CANCEL: [u8; 4] = [0, 0, 0, 8];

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

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    let [high, low] = u16::try_from(payload.len()).unwrap().to_be_bytes();
    [&[0, high, low, kind, flags, 0, 0, 0, stream], payload].concat()
}

/// A HEADERS frame. With a `length`, the stream stays open for a body.
fn request(stream: u8, method: &str, path: &str, length: Option<u8>) -> Vec<u8> {
    let length = length.map(|it| it.to_string());
    let fields = [(":method", method), (":scheme", "https"), (":authority", HOST), (":path", path)];
    let fields = fields.into_iter().chain(length.as_deref().map(|it| ("content-length", it)));
    let text = |it: &str| [&[u8::try_from(it.len()).unwrap()], it.as_bytes()].concat();
    let block = fields.flat_map(|(name, value)| [vec![0], text(name), text(value)].concat());
    frame(
        HEADERS,
        if length.is_some() { 4 } else { 4 | END_STREAM },
        stream,
        &Vec::from_iter(block),
    )
}

/// The kind, flags and stream of each frame up to the first that `is_last`.
fn frames_until(socket: &mut Socket, is_last: impl Fn(&[u8; 3]) -> bool) -> Vec<[u8; 3]> {
    let mut frames = Vec::new();
    while !frames.last().is_some_and(&is_last) {
        let header = socket.bytes(9).unwrap();
        socket.bytes(u16::from_be_bytes([header[1], header[2]]).into()).unwrap();
        frames.push([header[3], header[4], header[8]]);
    }
    frames
}

#[test]
fn a_cancelled_get_is_logged_as_499_and_a_cancelled_post_runs_to_its_end() {
    let (origin, arrivals) = Arrivals::origin();
    let proxy = Proxy::start(&origin, &format!("{ADMIN}\norigin.max_requests = 1"));
    let mut socket = proxy.connect();
    socket.write([PREFACE, &request(1, "GET", "/page", None)].concat()).unwrap();
    let mut at_origin = arrivals.expect("/page");
    let cancel = |stream| frame(RST_STREAM, 0, stream, &CANCEL);
    let beacon =
        [request(3, "POST", "/beacon", Some(2)), frame(DATA, END_STREAM, 3, b"hi"), cancel(3)];
    socket.write([beacon.concat(), cancel(1)].concat()).unwrap();
    assert_eq!(at_origin.rest().unwrap(), b"");
    drop((at_origin, socket));
    assert_eq!(proxy.wait_for("url", "/page")["status"], 499);
    answer(arrivals.expect("/beacon"));
    assert_eq!(proxy.wait_for("url", "/beacon")["status"], 499);
    assert_eq!(proxy.metric("requests_total{class=\"4xx\"}"), Some(2));
}

#[test]
fn an_upload_that_is_answered_early_is_not_reset() {
    let proxy = Proxy::start(
        &Origin::ok(),
        "site.url = 'https://example.test'\nsite.aliases = ['www.example.test']",
    );
    let mut socket = proxy.connect();
    socket.write([PREFACE, &request(1, "POST", "/", Some(2))].concat()).unwrap();
    let mut frames = frames_until(&mut socket, |it| *it == [HEADERS, 4 | END_STREAM, 1]);
    socket.write([frame(DATA, END_STREAM, 1, b"hi"), frame(PING, 0, 0, &[0; 8])].concat()).unwrap();
    frames.extend(frames_until(&mut socket, |it| it[0] == PING));
    assert!(frames.iter().all(|it| it[0] != RST_STREAM), "{frames:?}");
    assert_eq!(proxy.wait_for("method", "POST")["status"], 308);
}

#[test]
fn only_the_stalled_stream_ends() {
    let (origin, arrivals) = Arrivals::origin();
    let proxy = Proxy::start(&origin, "limits.body_timeout = '200ms'");
    let mut socket = proxy.connect();
    socket.write([PREFACE, &request(1, "POST", "/slow", None)].concat()).unwrap();
    let mut slow = arrivals.expect("/slow");
    socket.write(request(3, "GET", "/large", None)).unwrap();
    let mut large = arrivals.expect("/large");
    std::thread::spawn(move || large.write(reply(200, "", vec![0; 1 << 20])));
    assert_eq!(frames_until(&mut socket, |it| it[0] == RST_STREAM).last().unwrap()[2], 3);
    slow.write(reply(204, "", "")).unwrap();
    frames_until(&mut socket, |it| *it == [HEADERS, 4 | END_STREAM, 1]);
}

#[tokio::test]
async fn an_error_in_answer_to_head_has_hsts_and_no_body() {
    let (proxy, authority) = start(&Origin::raw(|_| Ok(())), "hsts = {}");
    let mut client = http2(&authority, proxy.address("https")).await;
    for (url, status) in [(SITE, 502), ("https://other.test/", 421)] {
        let request = Request::head(url).body(Full::default()).unwrap();
        let response = client.send_request(request).await.unwrap();
        assert_eq!(response.status(), status);
        assert!(response.headers().contains_key("strict-transport-security"));
        assert_eq!(response.collect().await.unwrap().to_bytes(), "");
    }
}

#[test]
fn the_scheme_of_a_request_without_tls_counts_only_from_a_trusted_peer() {
    let proxy = Proxy::start(&Origin::ok(), "");
    for (path, status) in [("/trusted", 200), ("/stranger", 301)] {
        let mut socket = proxy.connect();
        socket.write([PREFACE, &request(1, "GET", path, None)].concat()).unwrap();
        assert_eq!(proxy.wait_for("url", path)["status"], status);
        proxy.reload("server.trusted_proxies = []");
    }
}

#[test]
fn several_stalled_uploads_cannot_use_up_the_connections_window() {
    const SETTINGS: u8 = 4;
    const WINDOW_UPDATE: u8 = 8;
    const INITIAL_WINDOW_SIZE: [u8; 2] = [0, 4];
    let proxy = Proxy::start(&Origin::ok(), "");
    let mut socket = proxy.connect();
    socket.write(PREFACE).unwrap();
    let number = |bytes: &[u8]| u32::from_be_bytes(bytes.try_into().unwrap());
    let settings = next_frame(&mut socket, SETTINGS);
    let setting = settings.chunks(6).find(|it| it.starts_with(&INITIAL_WINDOW_SIZE)).unwrap();
    let of_connection = 65_535 + number(&next_frame(&mut socket, WINDOW_UPDATE));
    // Browsers send up to six files at once.
    assert!(of_connection > 6 * number(&setting[2..]));
}

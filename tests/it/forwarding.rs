//! What the origin is told, and what becomes of its answer.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use crate::support::{HOST, Origin, Proxy, Socket, reply};

const PLAIN_SITE: &str = "site.url = 'http://www.example.test'";

#[test]
fn an_untrusted_peer_cannot_forge_where_it_comes_from() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, &format!("{PLAIN_SITE}\nserver.trusted_proxies = []"));
    let forged = "Forwarded: for=9.9.9.9\nX-Forwarded-For: 9.9.9.9\nX-Forwarded-Host: 9.9.9.9\nX-Forwarded-Port: 9.9.9.9\n\
                  X-Real-IP: 9.9.9.9\nX_Forwarded_For: 9.9.9.9\nProxy: 9.9.9.9\nConnection: x-forwarded-for, host";
    assert_eq!(proxy.request("GET", "/", forged).status(), 200);
    let request = origin.only_request();
    assert!(request.fields.iter().all(|(_, value)| !value.contains("9.9.9.9")), "{request:?}");
    let told = ["host", "x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "via"]
        .map(|name| request.field(name).unwrap());
    assert_eq!(told, [HOST, "127.0.0.1", "http", HOST, "1.1 canonry"]);
}

#[test]
fn a_trusted_peer_names_scheme_and_client_in_either_form() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, "server.trusted_proxies = ['127.0.0.0/8', '10.0.0.0/8']");
    for (path, fields, chain, client) in [
        (
            "/a",
            "X-Forwarded-Proto: HTTPS, http\r\nX-Forwarded-For: 9.9.9.9, 192.0.2.1, 10.0.0.1",
            "9.9.9.9, 192.0.2.1, 10.0.0.1, 127.0.0.1",
            "192.0.2.1",
        ),
        (
            "/b",
            "Forwarded: host=\"a;proto=http\";for=\"[2001:db8::1]:47\";Proto=\"https\"",
            "2001:db8::1, 127.0.0.1",
            "2001:db8::1",
        ),
    ] {
        assert_eq!(
            proxy
                .connect()
                .ask(format!("GET {path} HTTP/1.1\r\nHost: {HOST}\r\n{fields}\r\n\r\n"))
                .status(),
            200
        );
        let request = origin.only_request();
        assert_eq!(
            (request.field("x-forwarded-for"), request.field("x-forwarded-proto")),
            (Some(chain), Some("https"))
        );
        assert_eq!(proxy.wait_for("url", &format!("{HOST}{path}"))["client"], client);
    }
}

#[test]
fn hop_by_hop_fields_stop_here_in_both_directions() {
    let origin = Origin::new(|_| {
        reply(
            200,
            "connection: x-inner\nx-inner: 1\nkeep-alive: timeout=5\nupgrade: h2\nset-cookie: a=1\nset-cookie: b=2",
            "",
        )
    });
    let proxy = Proxy::start(&origin, "");
    let response = proxy.request("GET", "/", "Connection: x-outer, upgrade\nX-Outer: 1\nKeep-Alive: 5\nUpgrade: h2c\nProxy-Authorization: x\nX-Kept: 1");
    let request = origin.only_request();
    for name in ["connection", "x-inner", "x-outer", "keep-alive", "upgrade", "proxy-authorization"]
    {
        assert_eq!((request.field(name), response.field(name)), (None, None), "{name}");
    }
    assert_eq!(request.field("x-kept"), Some("1"));
    assert_eq!(response.all("set-cookie"), ["a=1", "b=2"]);
}

#[test]
fn malformed_requests_never_reach_the_origin() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, PLAIN_SITE);
    let hosts = [
        "",
        "a b",
        "www.example.test:abc",
        "www.example.test:99999",
        "u@www.example.test",
        "www.example.test/x",
        "a..b",
        "[::1",
    ];
    let heads = [
        "GET / HTTP/1.1".to_owned(),
        format!("GET / HTTP/1.1\r\nHost: {HOST}\r\nHost: {HOST}"),
        format!("GET nowhere HTTP/1.1\r\nHost: {HOST}"),
        format!("GET * HTTP/1.1\r\nHost: {HOST}"),
        format!("GET ftp://{HOST}/ HTTP/1.1\r\nHost: {HOST}"),
        format!("POST / HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: 1\r\nContent-Length: 2"),
        format!("POST / HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: +1"),
        format!("POST / HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: gzip, chunked"),
        format!(
            "POST / HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: chunked"
        ),
        format!("POST / HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: identity"),
    ];
    for head in heads.into_iter().chain(hosts.map(|host| format!("GET / HTTP/1.1\r\nHost: {host}")))
    {
        let mut socket = proxy.connect();
        assert_eq!(socket.ask(format!("{head}\r\n\r\n")).status(), 400, "{head}");
        assert_eq!(socket.rest().unwrap(), b"");
    }
    assert_eq!(
        proxy.connect().ask(format!("CONNECT {HOST}:80 HTTP/1.1\r\nHost: {HOST}\r\n\r\n")).status(),
        405
    );
    assert_eq!(origin.connections(), 0);
}

#[test]
fn the_origin_gets_one_framing_whatever_the_client_declared() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, "");
    for (method, fields, body, framing) in [
        (
            "POST",
            "Content-Length: 3\nTransfer-Encoding: chunked",
            "2\r\nhi\r\n0\r\n\r\n",
            (None, Some("chunked")),
        ),
        ("GET", "Transfer-Encoding: chunked", "2\r\nhi\r\n0\r\n\r\n", (None, Some("chunked"))),
        ("GET", "Content-Length: 2\nConnection: content-length", "hi", (Some("2"), None)),
        ("POST", "Content-Length: 2\nContent-Length: 2", "hi", (Some("2"), None)),
    ] {
        assert_eq!(proxy.connect().ask(Proxy::head(method, "/", fields) + body).status(), 200);
        let request = origin.only_request();
        assert_eq!(
            (
                (request.field("content-length"), request.field("transfer-encoding")),
                &*request.text()
            ),
            (framing, "hi")
        );
    }
}

#[test]
fn an_answer_that_comes_before_the_body_announces_the_close() {
    let origin = Origin::raw(|mut socket| {
        let mut request = socket.head()?;
        if request.target() == "/reads" {
            socket.body(&mut request)?;
        }
        socket.write("HTTP/1.0 200 OK\r\n\r\n")
    });
    let proxy = Proxy::start(&origin, "limits.buffer_body = 0");
    for (url, body, connection) in [
        ("http://example.test/", "", Some("close")),
        ("/early", "", Some("close")),
        ("/reads", "a=1", None),
    ] {
        let response = proxy.connect().ask(Proxy::head("POST", url, "Content-Length: 3") + body);
        assert_eq!(response.field("connection"), connection, "{url}");
    }
}

#[test]
fn other_forms_of_request_are_understood() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, PLAIN_SITE);
    for (head, target) in [
        ("GET /old HTTP/1.0".to_owned(), "/old"),
        (format!("GET http://{HOST}/a?b HTTP/1.1\r\nHost: other.test"), "/a?b"),
        (format!("GET http://{HOST}?b HTTP/1.1\r\nHost: {HOST}"), "/?b"),
        (format!("OPTIONS * HTTP/1.1\r\nHost: {HOST}"), "*"),
    ] {
        assert_eq!(proxy.connect().ask(format!("{head}\r\n\r\n")).text(), "ok", "{head}");
        let request = origin.only_request();
        assert_eq!((request.target(), request.field("host")), (target, Some(HOST)));
    }
    let mut half_closed = Socket::tcp(proxy.address("http"));
    std::io::Write::write_all(
        &mut half_closed,
        Proxy::head("GET", "http://www.example.test/", "").as_bytes(),
    )
    .unwrap();
    half_closed.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(Socket::new(half_closed).message().unwrap().text(), "ok");
}

#[test]
fn an_http_10_origin_does_not_cost_the_client_its_connection() {
    let origin = Origin::raw(|mut socket| {
        socket
            .message()
            .and_then(|_| socket.write("HTTP/1.0 200 OK\r\nx-folded: a\r\n b\r\n\r\nold"))
    });
    let proxy = Proxy::start(&origin, "");
    let mut socket = proxy.connect();
    for _ in 0..2 {
        let response = socket.ask(Proxy::head("GET", "/", ""));
        assert_eq!((&*response.line, &*response.text()), ("HTTP/1.1 200 OK", "old"));
    }
}

#[test]
fn origin_connections_are_reused() {
    let origin = Origin::new(|request| {
        match request.target() {
        "/chunked" => b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n".to_vec(),
        "/both" => b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\ncontent-length: 1\r\n\r\n2\r\nok\r\n0\r\n\r\n".to_vec(),
        _ => reply(200, "", "ok"),
    }
    });
    let proxy = Proxy::start(&origin, "origin.idle_timeout = '1m'");
    for (method, path, body) in [
        ("GET", "/", "ok"),
        ("GET", "/chunked", "ok"),
        ("HEAD", "/", ""),
        ("POST", "/", "ok"),
        ("GET", "/", "ok"),
    ] {
        assert_eq!(proxy.request(method, path, "").text(), body);
    }
    assert_eq!(origin.connections(), 1);
    assert_eq!([proxy.get("/both").text(), proxy.get("/").text()], ["ok", "ok"]);
    assert_eq!(origin.connections(), 2, "one with two framings is not");
}

#[test]
fn a_stale_connection_is_retried_only_when_that_is_safe() {
    static POSTS: AtomicUsize = AtomicUsize::new(0);
    // Answers one request on each connection, and hangs up on the second.
    let origin = Origin::raw(|mut socket| {
        socket.message()?;
        socket.write(reply(200, "", "ok"))?;
        POSTS.fetch_add((socket.message()?.method() == "POST").into(), Ordering::SeqCst);
        Ok(())
    });
    let proxy = Proxy::start(&origin, "origin.idle_timeout = '1m'");
    let statuses = ["GET", "GET", "POST"].map(|method| proxy.request(method, "/", "").status());
    assert_eq!(
        (statuses, origin.connections(), POSTS.load(Ordering::SeqCst)),
        ([200, 200, 502], 2, 1)
    );
}

#[test]
fn a_failing_origin_gives_502_or_504_and_a_logged_cause() {
    let origin = Origin::raw(|mut socket| match socket.message()?.target() {
        "/garbage" => socket.write("nonsense\r\n\r\n"),
        "/coding" => {
            socket.write("HTTP/1.1 200 OK\r\ntransfer-encoding: gzip, chunked\r\n\r\n0\r\n\r\n")
        }
        "/switch" => socket.write("HTTP/1.1 101 X\r\nupgrade: x\r\nconnection: upgrade\r\n\r\n"),
        _ => socket.rest().map(drop),
    });
    let proxy =
        Proxy::start(&origin, "rule = [{ paths = ['/slow'], origin.response_timeout = '100ms' }]");
    for (path, status, cause) in [
        ("/garbage", 502, "is broken"),
        ("/coding", 502, "transfer coding"),
        ("/switch", 502, "unasked"),
        ("/slow", 504, "within 100ms"),
    ] {
        assert_eq!(proxy.get(path).status(), status);
        assert_eq!(proxy.wait_for("message", cause)["url"], format!("https://{HOST}{path}"));
    }
    proxy.reload("origin.url = 'unix:absent.sock'");
    let response = proxy.get("/");
    assert_eq!((response.status(), response.text().contains("absent")), (502, false));
    proxy.wait_for("message", "cannot connect to unix:absent.sock");
}

#[test]
fn a_body_that_is_cut_short_never_looks_whole() {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let origin = Origin::raw(move |mut socket| {
        let start = if socket.message()?.target() == "/length" {
            "content-length: 9\r\n\r\npart"
        } else {
            "transfer-encoding: chunked\r\n\r\n4\r\npart\r\n"
        };
        socket.write(format!("HTTP/1.1 200 OK\r\n{start}"))?;
        released.lock().unwrap().recv().map_err(std::io::Error::other)
    });
    let proxy = Proxy::start(&origin, "");
    for (path, version) in
        [("/length", "HTTP/1.1"), ("/chunked", "HTTP/1.1"), ("/chunked", "HTTP/1.0")]
    {
        let mut socket = proxy.connect();
        socket.write(Proxy::head("GET", path, "").replace("HTTP/1.1", version)).unwrap();
        let mut response = socket.head().unwrap();
        release.send(()).unwrap();
        let error = socket.body(&mut response).expect_err(version);
        assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "{path} {version} hangs");
    }
}

#[test]
fn a_unix_socket_can_be_the_origin() {
    let folder = tempfile::tempdir().unwrap();
    let listener = std::os::unix::net::UnixListener::bind(folder.path().join("site.sock")).unwrap();
    std::thread::spawn(move || {
        let mut socket = Socket::new(listener.accept().unwrap().0);
        socket.message().and_then(|_| socket.write(reply(200, "", "by socket")))
    });
    assert_eq!(Proxy::start_in(folder, "unix:site.sock", "").get("/").text(), "by socket");
}

#[test]
fn the_proxy_protocol_names_the_client() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, &format!("{PLAIN_SITE}\nserver.proxy_protocol = true"));
    let version_2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc0\0\x02\x09\x7f\0\0\x01\0\x01\0\x50";
    let request = Proxy::head("GET", "/", "X-Forwarded-For: 9.9.9.9");
    for (header, client) in
        [(&b"PROXY TCP6 2001:db8::7 ::1 1 80\r\n"[..], "2001:db8::7"), (version_2, "192.0.2.9")]
    {
        assert_eq!(proxy.connect().ask([header, request.as_bytes()].concat()).status(), 200);
        assert_eq!(origin.only_request().field("x-forwarded-for"), Some(client));
    }
    let mut without = proxy.connect();
    assert!(without.write(&request).and_then(|()| without.head()).is_err());
    proxy.wait_for("message", "without the PROXY header");

    proxy.reload(&format!(
        "{PLAIN_SITE}\nserver = {{ proxy_protocol = true, trusted_proxies = ['192.0.2.1'] }}"
    ));
    assert_eq!(
        proxy.connect().ask(format!("PROXY TCP4 9.9.9.9 127.0.0.1 1 80\r\n{request}")).status(),
        400
    );
}

#[test]
fn a_url_with_bytes_that_browsers_escape_is_served_and_a_refused_head_is_logged() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, PLAIN_SITE);
    let mut socket = proxy.connect();
    for (sent, forwarded) in
        [(&br#"/?q={"a":1}"#[..], "/?q={%22a%22:1}"), (b"/?q=caf\xE9", "/?q=caf%E9")]
    {
        let rest = format!(" HTTP/1.1\r\nHost: {HOST}\r\n\r\n");
        assert_eq!(socket.ask([b"GET ", sent, rest.as_bytes()].concat()).status(), 200);
        assert_eq!(origin.only_request().target(), forwarded);
    }
    assert_eq!(socket.ask("GET /a b HTTP/1.1\r\n\r\n").status(), 400);
    assert_eq!(proxy.wait_for("action", "reject")["status"], 400);
}

#[test]
fn max_forwards_counts_down_for_options_and_trace() {
    let origin = Origin::ok();
    let proxy = Proxy::start(&origin, "");
    for (method, sent, status, forwarded) in [
        ("OPTIONS", "0", 200, None),
        ("TRACE", "0", 405, None),
        ("OPTIONS", "3", 200, Some("2")),
        ("GET", "0", 200, Some("0")),
    ] {
        assert_eq!(proxy.request(method, "/", &format!("Max-Forwards: {sent}")).status(), status);
        assert_eq!(origin.requests().first().and_then(|it| it.field("max-forwards")), forwarded);
    }
}

#[test]
fn a_connection_that_ntlm_has_logged_in_is_never_shared() {
    let origin = Origin::raw(|mut socket| {
        let (mut is_challenged, mut user) = (false, "nobody");
        loop {
            let request = socket.message()?;
            match request.field("authorization") {
                Some("NTLM hello") => is_challenged = true,
                Some("NTLM proof") if is_challenged => user = "first",
                Some("negotiate ticket") => user = "second",
                _ => is_challenged = false,
            }
            socket.write(reply(if user == "nobody" { 401 } else { 200 }, "", user))?;
        }
    });
    let proxy = Proxy::start(&origin, "");
    let ask = |socket: &mut Socket, fields| socket.ask(Proxy::head("GET", "/", fields)).text();
    let (mut first, mut other) = (proxy.connect(), proxy.connect());
    assert_eq!(ask(&mut first, "Authorization: NTLM hello"), "nobody");
    assert_eq!(ask(&mut other, "Authorization: NTLM proof"), "nobody");
    assert_eq!(ask(&mut first, "Authorization: NTLM proof"), "first");
    assert_eq!([ask(&mut other, ""), ask(&mut first, "")], ["nobody"; 2]);
    assert_eq!(ask(&mut other, "Authorization: negotiate ticket"), "second");
    assert_eq!([ask(&mut first, ""), ask(&mut other, "")], ["nobody"; 2]);
}

#[test]
fn an_http_10_origin_gets_a_length_instead_of_chunks() {
    let origin = Origin::new(|_| "HTTP/1.0 200 OK\r\ncontent-length: 0\r\n\r\n");
    let proxy = Proxy::start(&origin, "limits.buffer_body = 8");
    let post = |chunks: &str| {
        proxy
            .connect()
            .ask(Proxy::head("POST", "/", "Transfer-Encoding: chunked") + chunks)
            .status()
    };
    proxy.get("/");
    origin.requests();
    assert_eq!(post("4\r\npart\r\n4\r\nrest\r\n0\r\n\r\n"), 200);
    let request = origin.only_request();
    assert_eq!(
        (request.field("content-length"), request.field("transfer-encoding")),
        (Some("8"), None)
    );
    assert_eq!(request.text(), "partrest");
    assert_eq!(post("9\r\ntoo large\r\n0\r\n\r\n"), 411);
    assert!(origin.requests().is_empty());
}

#[test]
fn a_426_keeps_the_protocol_that_it_asks_for() {
    let origin = Origin::new(|_| reply(426, "upgrade: TLS/1.2\nconnection: upgrade", ""));
    let response = Proxy::start(&origin, "").get("/");
    assert_eq!(
        (response.status(), response.field("upgrade"), response.field("connection")),
        (426, Some("TLS/1.2"), Some("upgrade"))
    );
}

//! Reload, drain, logs, many sites and the admin listener.

use std::fs;
use std::sync::{Arc, Barrier};

use crate::support::{Origin, Proxy, Socket, reply};

const ADMIN: &str = "admin.listen = '127.0.0.1:0'";
const BROKEN_PAGE: &str = "<!doctype html><title>t</title><img id=pixel><link rel=canonical href=https://www.example.test/><body>";

/// An origin that holds each request between two waits on the barrier.
fn held_origin() -> (Origin, Arc<Barrier>) {
    let barrier = Arc::new(Barrier::new(2));
    let held = Arc::clone(&barrier);
    let origin = Origin::new(move |_| {
        held.wait();
        held.wait();
        reply(200, "", "late")
    });
    (origin, barrier)
}

#[test]
fn a_reload_applies_to_open_connections_and_a_bad_file_changes_nothing() {
    let proxy = Proxy::start(&Origin::ok(), "");
    let mut socket = proxy.connect();
    let mut status = || socket.ask(Proxy::head("GET", "/a", "")).status();
    assert_eq!(status(), 200);
    assert_eq!(
        proxy.reload("path.trailing_slash = 'add'\nserver.workers = 3")["message"],
        "reloaded"
    );
    assert_eq!(status(), 301);
    proxy.wait_for("message", "server.workers has changed");
    let failure = proxy.reload("path.trailing_slsh = 'keep'");
    assert!(
        failure["cause"].as_str().unwrap().contains("path.trailing_slsh: unknown key"),
        "{failure}"
    );
    assert_eq!(status(), 301);
}

#[test]
fn sigterm_finishes_open_requests_and_takes_no_new_ones() {
    let (origin, barrier) = held_origin();
    let mut proxy = Proxy::start(&origin, ADMIN);
    let (mut busy, mut silent) = (proxy.connect(), proxy.connect());
    busy.write(Proxy::head("GET", "/", "")).unwrap();
    barrier.wait();
    proxy.signal("TERM");
    proxy.wait_for("message", "draining");
    assert_eq!(
        (proxy.admin("/readyz", "").status(), proxy.admin("/healthz", "").status()),
        (503, 200)
    );
    assert!(std::net::TcpStream::connect(proxy.address("http")).is_err());
    barrier.wait();
    let response = busy.message().unwrap();
    assert_eq!((&*response.text(), response.field("connection")), ("late", Some("close")));
    assert_eq!(silent.rest().unwrap(), b"");
    proxy.wait();
    assert_eq!(proxy.wait_for("message", "stopped")["cut_off"], 0);
}

#[test]
fn a_drain_ends_at_its_deadline() {
    let (origin, barrier) = held_origin();
    let mut proxy = Proxy::start(&origin, "server.drain_timeout = '100ms'");
    let mut socket = proxy.connect();
    socket.write(Proxy::head("GET", "/", "")).unwrap();
    barrier.wait();
    proxy.stop();
    assert_eq!(proxy.wait_for("message", "stopped")["cut_off"], 1);
}

#[test]
fn the_access_log_says_why_and_can_be_rotated() {
    let policy = "log = { access = 'access.log' }\npath.trailing_slash = 'add'";
    let mut proxy = Proxy::start(&Origin::ok(), policy);
    fs::rename(proxy.folder().join("access.log"), proxy.folder().join("access.log.1")).unwrap();
    proxy.reload(policy);
    proxy.request(
        "GET",
        "http://example.test/a?token=hush",
        "User-Agent: \"x\\\nReferer: https://other.test/?email=hush",
    );
    proxy.stop();
    let text = fs::read_to_string(proxy.folder().join("access.log")).unwrap();
    let line: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (line["status"].as_u64(), line["reason"].as_str()),
        (Some(301), Some("scheme,host,trailing_slash"))
    );
    assert_eq!(line["location"], "https://www.example.test/a/?token=***");
    assert_eq!(line["user_agent"], "\"x\\");
    assert!(!text.contains("hush"));
}

#[test]
fn a_log_that_takes_nothing_costs_lines_not_requests() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(folder.path().join("pipe"))
            .status()
            .unwrap()
            .success()
    );
    let proxy =
        Proxy::start_in(folder, &Origin::ok().url(), &format!("{ADMIN}\nlog.access = 'pipe'"));
    let (mut socket, request) =
        (proxy.connect(), Proxy::head("GET", "/", &format!("User-Agent: {}", "a".repeat(50_000))));
    for _ in 0..100 {
        assert_eq!(socket.ask(&request).status(), 200);
    }
    let metrics = proxy.admin("/metrics", "").text();
    assert!(
        metrics.contains("\ncanonry_log_lines_dropped_total ")
            && !metrics.contains("canonry_log_lines_dropped_total 0")
    );
}

#[test]
fn a_finding_is_logged_once_per_page_and_never_for_a_private_request() {
    let origin = Origin::new(|_| reply(200, "content-type: text/html", BROKEN_PAGE));
    let mut proxy = Proxy::start(&origin, "site.login_cookies = ['login_*']");
    for (url, fields) in
        [("/", ""), ("/", ""), ("/?utm_source=x", ""), ("/mine", "Cookie: login_1=x")]
    {
        assert_eq!(proxy.request("GET", url, fields).text(), BROKEN_PAGE);
    }
    proxy.stop();
    assert_eq!(proxy.wait_for("message", "pixel")["page"], "https://www.example.test/");
    assert_eq!(proxy.count("rule", "META-OUTSIDE-HEAD"), 1);
}

#[test]
fn included_sites_each_have_their_own_policy_and_origin() {
    let (main, other) = (Origin::ok(), Origin::new(|_| reply(200, "", "other")));
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sites")).unwrap();
    for name in ["a", "b"] {
        let site = format!(
            "site = {{ url = 'https://{name}.test', aliases = ['*.{name}.test'] }}\norigin.url = '{}'",
            other.url()
        );
        fs::write(folder.path().join(format!("sites/{name}.toml")), site).unwrap();
    }
    let proxy = Proxy::start_in(folder, &main.url(), "include = ['sites/*.toml']");
    assert_eq!(
        (proxy.get("/").text(), proxy.get("https://B.test:443/").text()),
        ("ok".into(), "other".into())
    );
    assert_eq!(proxy.get("http://x.y.a.test/").outcome(), (301, Some("https://a.test/")));
    assert_eq!(proxy.get("https://c.test/").status(), 421);
}

#[test]
fn metrics_count_what_happened_without_any_url() {
    let origin = Origin::new(|request| match request.target() {
        "/secret-broken" => b"nonsense\r\n\r\n".to_vec(),
        _ => reply(200, "content-type: text/html", BROKEN_PAGE),
    });
    let proxy = Proxy::start(&origin, &format!("{ADMIN}\nhtml.mode = 'repair'"));
    for url in ["/secret-page", "http://www.example.test/secret", "/secret-broken"] {
        proxy.get(url);
    }
    let metrics = proxy.admin("/metrics", "").text();
    for line in [
        "canonry_requests_total{class=\"2xx\"} 1",
        "canonry_redirects_total{reason=\"scheme\"} 1",
        "canonry_redirects_total{reason=\"host\"} 0",
        "canonry_findings_total{rule=\"META-OUTSIDE-HEAD\"} 1",
        "canonry_repairs_total{rule=\"META-OUTSIDE-HEAD\"} 1",
        "canonry_origin_errors_total{kind=\"response\"} 1",
        "canonry_request_duration_seconds_count 3",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in {metrics}");
    }
    assert!(!metrics.contains("secret"));
}

#[test]
fn the_admin_listener_checks_host_and_token() {
    let proxy = Proxy::start(&Origin::ok(), &format!("{ADMIN}\nadmin.token = 'sixteen-letters!'"));
    assert_eq!(
        Socket::connect(proxy.address("admin"))
            .ask(Proxy::head("GET", "http://rebound.test/healthz", ""))
            .status(),
        403
    );
    for (path, fields, status) in [
        ("/healthz", "", 200),
        ("/readyz", "", 200),
        ("/metrics", "", 401),
        ("/", "Authorization: Bearer sixteen-letters", 401),
        ("/metrics", "Authorization: Bearer sixteen-letters!", 200),
        ("/metrics", "Authorization: Basic dTpzaXh0ZWVuLWxldHRlcnMh", 200),
    ] {
        assert_eq!(proxy.admin(path, fields).status(), status, "{path} {fields}");
    }
}

//! Edited pages over real connections. The layer's own tests hold the details.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::support::{Origin, Proxy, SITE, reply};

const INJECT: &str = "html.mode = 'inject'";
const HTML: &str = "content-type: text/html";
const BARE: &str = "<!DOCTYPE html><head></head><body>text";

fn tagged() -> String {
    BARE.replace("</head>", &format!("<link rel=\"canonical\" href=\"{SITE}/a/\"></head>"))
}

#[test]
fn edited_pages_are_framed_so_that_the_connection_stays_usable() {
    let origin = Origin::new(|request| match request.field("accept-encoding") {
        Some("gzip") => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(BARE.as_bytes()).unwrap();
            reply(200, &format!("{HTML}\ncontent-encoding: gzip"), encoder.finish().unwrap())
        }
        _ => reply(200, HTML, BARE),
    });
    let (proxy, url) = (Proxy::start(&origin, INJECT), format!("{SITE}/a/"));
    let mut socket = proxy.connect();
    for _ in 0..2 {
        let plain = socket.ask(Proxy::head("GET", &url, ""));
        assert_eq!(
            (plain.text(), plain.field("content-length")),
            (tagged(), Some(&*tagged().len().to_string()))
        );
        let (packed, mut text) =
            (socket.ask(Proxy::head("GET", &url, "accept-encoding: gzip, dcb")), String::new());
        GzDecoder::new(&packed.body[..]).read_to_string(&mut text).unwrap();
        assert_eq!(text, tagged());
    }
    assert_eq!(proxy.wait_for("rule", "CANONICAL-MISSING")["repaired"], true);
    assert_eq!(proxy.request("HEAD", &url, "").field("content-length"), None);
}

#[test]
fn a_cached_page_is_current_until_the_policy_changes() {
    let origin = Origin::new(|request| match request.field("if-none-match") {
        Some("\"v1\"") => b"HTTP/1.1 304 Not Modified\r\netag: \"v1\"\r\n\r\n".to_vec(),
        _ => reply(200, &format!("{HTML}\netag: \"v1\""), BARE),
    });
    let (proxy, url) = (Proxy::start(&origin, ""), format!("{SITE}/a/"));
    let revalidate = |tag: &str| proxy.request("GET", &url, &format!("if-none-match: {tag}"));
    assert_eq!(revalidate("\"v1\"").status(), 304);

    proxy.reload(INJECT);
    let edited = revalidate("\"v1\"");
    let tag = edited.field("etag").unwrap();
    assert_eq!((edited.status(), edited.text()), (200, tagged()));
    assert_eq!((revalidate(tag).status(), revalidate(tag).field("etag")), (304, Some(tag)));

    proxy.reload("");
    assert_eq!(revalidate(tag).text(), BARE);
}

#[test]
fn a_stalled_head_goes_out_untouched_after_hold_time() {
    let origin = Origin::raw(|mut socket| {
        socket.message()?;
        socket.write(format!(
            "HTTP/1.1 200 OK\r\n{HTML}\r\ntransfer-encoding: chunked\r\n\r\n6\r\n<head>\r\n"
        ))?;
        socket.rest().map(drop)
    });
    let proxy = Proxy::start(&origin, &format!("{INJECT}\nhtml.hold_time = '20ms'"));
    let mut socket = proxy.connect();
    socket.write(Proxy::head("GET", &format!("{SITE}/a/"), "")).unwrap();
    assert_eq!(
        (socket.head().unwrap().status(), socket.chunk().unwrap()),
        (200, b"<head>".to_vec())
    );
    proxy.wait_for("rule", "PAGE-UNCHECKED");
}

#[test]
fn an_edited_page_that_the_origin_cut_short_does_not_end() {
    let origin = Origin::raw(|mut socket| {
        socket.message()?;
        socket.write(format!(
            "HTTP/1.1 200 OK\r\n{HTML}\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{BARE}\r\n",
            BARE.len()
        ))
    });
    let proxy = Proxy::start(&origin, INJECT);
    let mut socket = proxy.connect();
    socket.write(Proxy::head("GET", &format!("{SITE}/a/"), "")).unwrap();
    assert!(socket.message().is_err());
}

#[test]
fn the_proxy_and_audit_judge_unavailable_after_by_the_clock() {
    use crate::support::site::{configured, findings, run};
    for (year, expected) in [(2020, &["/ SITE-NOINDEX"][..]), (2999, &[])] {
        let fields = format!("{HTML}\nx-robots-tag: unavailable_after: {year}-01-01");
        let origin = Origin::new(move |_| reply(200, &fields, tagged().replace("/a/", "/")));
        let line = format!("audit -c canonry.toml --format json {SITE}/");
        assert_eq!(findings(&run(configured(&origin, "").path(), &line)), expected);
        if !expected.is_empty() {
            let proxy = Proxy::start(&origin, "");
            proxy.get("/");
            proxy.wait_for("rule", "SITE-NOINDEX");
        }
    }
}

//! Rewriting, and the sitemaps, feeds and robots.txt that pass through.

use super::*;
use crate::engine::finding::{Resource, Severity};
use crate::engine::markup::coding::Coding;
use crate::engine::markup::coding::tests::{CODINGS, compress, compress_parts, decompress};

const ALL: &str = "html.rewrite = ['meta', 'links', 'assets', 'sitemaps', 'feeds']\n";
const OLD: &str = "http://example.test/b";
const NEW: &str = "https://www.example.test/b/";
const XML: (&str, &str) = ("content-type", "application/xml; charset=UTF-8");

fn sitemap(url: &str) -> String {
    format!(
        "<?xml version='1.0'?>\n<urlset><url><loc>{url}</loc></url><url><loc>https://other.test/</loc></url></urlset>"
    )
}

fn feed(url: &str) -> String {
    format!("<rss><channel><item><link>{url}</link><guid>{OLD}</guid></item></channel></rss>")
}

fn linking(html: &str, url: &str) -> String {
    format!("{html}<a href=\"{url}\">")
}

#[test]
fn only_a_link_for_people_gets_the_fragment_of_a_map_row() {
    let head = "<link rel=alternate hreflang=es href=\"PAGE\"><link rel=next href=PAGE>\
        <meta property=og:url content=PAGE><meta name=twitter:url content=PAGE>";
    let html = format!("<!DOCTYPE html><head>{OWN}{head}</head><body><a href=LINK>");
    for (target, kind, template) in [
        ("/a/", "text/html", html),
        (
            "/sitemap.xml",
            "text/xml",
            sitemap("PAGE").replacen("</url>", "<xhtml:link href='PAGE'/></url>", 1),
        ),
        ("/feed/", "application/rss+xml", feed("LINK")),
        ("/robots.txt", "text/plain", "Sitemap: PAGE".to_owned()),
    ] {
        let fill = |page, link| template.replace("PAGE", page).replace("LINK", link);
        let (old, new) = ("https://www.example.test/prices/", "https://www.example.test/shop/");
        let with_fragment = format!("{new}#prices");
        for mode in ["inject", "repair"] {
            let proxy = Proxy::new(mode, ALL).with_map(&[MapRow::new("/prices/", "/shop/#prices")]);
            let response = page(&[("content-type", kind)], [data(fill(old, old))]);
            assert_eq!(proxy.send(get(target, &[]), response).text(), fill(new, &with_fragment));
        }
    }
}

#[test]
fn every_document_is_rewritten_in_every_coding() {
    for (target, kind, before, after) in [
        ("/a/", "text/html", linking(BARE, OLD), linking(&tagged(), NEW)),
        ("/wp-sitemap.xml", "text/xml", sitemap(OLD), sitemap(NEW)),
        ("/feed/", "application/rss+xml", feed(OLD), feed(NEW)),
        ("/robots.txt", "text/plain", format!("Sitemap: {OLD}"), format!("Sitemap: {NEW}")),
    ] {
        for ((name, coding), size) in CODINGS.into_iter().flat_map(|it| [(it, 1), (it, 999)]) {
            let encoded = compress(coding, before.as_bytes());
            let length = encoded.len().to_string();
            let fields = [
                ("content-type", kind),
                ("content-encoding", name),
                ("content-length", &length),
                ("etag", "\"v1\""),
            ];
            let outcome = Proxy::new("inject", ALL)
                .send(get(target, &[]), page(&fields, encoded.chunks(size).map(data)));
            assert_eq!(
                decompress(coding, &outcome.body),
                (after.clone().into_bytes(), true),
                "{target} {name}"
            );
            assert!(outcome.ended && outcome.header("etag").unwrap().starts_with("W/\"v1-canonry"));
        }
    }
    let archive = page(
        &[("content-type", "application/gzip")],
        [data(compress(Coding::Gzip, sitemap(OLD).as_bytes()))],
    );
    let outcome = Proxy::new("inject", ALL).send(get("/sitemap.xml.gz", &[]), archive);
    assert_eq!(decompress(Coding::Gzip, &outcome.body).0, sitemap(NEW).as_bytes());
}

#[test]
fn some_responses_are_never_rewritten() {
    let (html, other) = (linking(&tagged(), OLD), format!("<catalog><link>{OLD}</link></catalog>"));
    let (fragment, warned) = (linking("<p>", OLD), format!("Warning: x\n{}", sitemap(OLD)));
    let no_transform = ("cache-control", "no-transform");
    for (more, request, fields, body) in [
        (ALL, &[("authorization", "Basic YTpi")][..], &[][..], &html),
        (ALL, &[no_transform], &[], &html),
        (ALL, &[], &[no_transform], &html),
        (&*format!("{ALL}redirect.dry_run = true"), &[], &[], &html),
        ("html.rewrite = ['sitemaps']", &[], &[], &html),
        ("html.rewrite = ['sitemaps']", &[], &[XML], &feed(OLD)),
        ("html.rewrite = ['feeds']", &[], &[XML], &sitemap(OLD)),
        (ALL, &[], &[XML], &other),
        (ALL, &[], &[XML], &warned),
        (ALL, &[], &[], &fragment),
    ] {
        let fields = [fields, &[("etag", "\"v1\"")]].concat();
        let outcome =
            Proxy::new("repair", more).send(get("/a/", request), page(&fields, [data(body)]));
        assert_eq!((outcome.text(), outcome.header("etag")), (&**body, Some("\"v1\"")), "{more}");
    }
}

#[test]
fn validators_ranges_and_head_are_as_for_an_injected_tag() {
    let (proxy, fields) =
        (Proxy::new("inject", ALL), [XML, ("etag", "\"v1\""), ("accept-ranges", "bytes")]);
    let response = || page(&fields, [data(sitemap(OLD))]);
    let first = proxy.send(get("/sitemap.xml", &[("range", "bytes=5-")]), response());
    assert!(first.asked.is_empty() && first.header("accept-ranges").is_none());
    let tag = ("if-none-match", first.header("etag").unwrap());
    assert_eq!(
        proxy.send(get("/sitemap.xml", &[tag]), response()).asked["if-none-match"],
        "\"v1\""
    );
    // Someone who has since logged in must not keep the rewritten copy.
    let private = proxy.send(get("/sitemap.xml", &[tag, ("authorization", "a")]), response());
    assert_eq!((private.asked.get("if-none-match"), private.text()), (None, &*sitemap(OLD)));
    let head = proxy.send(Request::head("/sitemap.xml").body(()).unwrap(), page(&fields, []));
    assert_eq!(head.headers, header_map(&[XML]));
}

#[test]
fn a_rewritten_page_streams_and_never_ends_as_if_whole() {
    for (name, coding) in CODINGS {
        let parts = compress_parts(coding, 6, &[linking(BARE, OLD).as_bytes(), b"never sent"]);
        let fetch = |last| {
            Proxy::new("inject", ALL)
                .fetch(page(&[("content-encoding", name)], [data(&parts[0]), last]))
        };
        assert_eq!(
            decompress(coding, &fetch(Step::Stall).body).0,
            linking(&tagged(), NEW).as_bytes(),
            "{name}"
        );
        assert!(fetch(Step::Break).error.is_some());
        assert_eq!(fetch(data([0xff; 99])).error.is_some(), coding != Coding::Identity, "{name}");
    }
}

#[test]
fn a_sitemap_is_reported_with_the_pages_that_it_lists() {
    for (mode, more, delivered) in [("verify", "", OLD), ("repair", ALL, NEW)] {
        let mut outcome =
            Proxy::new(mode, more).send(get("/map/", &[]), page(&[XML], [data(sitemap(OLD))]));
        let report = outcome.reports.remove(0);
        assert_eq!(
            (report.kind, report.page(), report.findings()),
            (Resource::Sitemap, "https://www.example.test/map/", &[][..])
        );
        let listed: Vec<_> = report
            .listed
            .iter()
            .map(|it| (&*it.url, it.redirect.as_deref(), it.delivered()))
            .collect();
        assert_eq!(listed, [(OLD, Some(NEW), delivered)]);
    }
    for steps in [vec![data(feed(OLD))], vec![data(&sitemap(OLD)[..50]), Step::Break]] {
        assert!(Proxy::new("verify", "").fetch(page(&[XML], steps)).reports.is_empty());
    }
}

#[test]
fn stray_output_makes_a_sitemap_invalid_whatever_its_type() {
    let warning = "<br />\n<b>Warning</b>: Oops in <b>/srv/wp-content/plugins/seo/a.php</b> on line <b>3</b><br />\n";
    for (body, expected) in [
        (
            format!("{warning}{}", sitemap(NEW)),
            Some((Severity::High, "line 1 has the PHP message \"Warning: Oops in")),
        ),
        (warning.to_owned(), Some((Severity::High, "Oops"))),
        (
            format!("{}Array", sitemap(NEW)),
            Some((Severity::High, "line 2 has the stray output \"Array\"")),
        ),
        (sitemap("/?a&b"), Some((Severity::High, "\"&b\""))),
        (format!("\n{}", sitemap(NEW)), Some((Severity::Low, "whitespace"))),
        (format!("\u{feff}{}<!-- cached -->\n", sitemap(NEW)), None),
        (BARE.to_owned(), None),
    ] {
        let outcome =
            Proxy::new("verify", "").send(get("/sitemap_index.xml", &[]), page(&[], [data(&body)]));
        let found = outcome.reports.iter().flat_map(|it| it.findings()).next();
        assert_eq!(
            found.map(|it| (it.rule().name(), it.severity())),
            expected.map(|it| ("SITEMAP-INVALID", it.0)),
            "{body}"
        );
        assert!(
            found.zip(expected).is_none_or(|(it, (_, quote))| it.message().contains(quote)),
            "{found:?}"
        );
        assert_eq!(outcome.text(), body);
    }
}

#[test]
fn robots_txt_is_judged_as_it_passes() {
    for (rule, rules) in [("/", &["SITE-NOINDEX"][..]), ("/wp-admin/", &[])] {
        let response = page(
            &[("content-type", "text/plain")],
            [data("User-agent: *\nDisallow: "), data(rule)],
        );
        let outcome = Proxy::new("verify", "").send(get("/robots.txt", &[]), response);
        assert_eq!((outcome.reports[0].kind, &outcome.rules()[..]), (Resource::Robots, rules));
    }
}

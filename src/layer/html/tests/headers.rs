//! HTTP around an edit.

use super::*;
use crate::engine::markup::coding::Coding;
use crate::engine::markup::coding::tests::{compress, decompress};

const MONDAY: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
const TUESDAY: &str = "Tue, 02 Jan 2024 00:00:00 GMT";
const DESCRIBED: Fields<'static> = &[
    ("etag", "\"v1\""),
    ("last-modified", TUESDAY),
    ("accept-ranges", "bytes"),
    ("content-digest", "sha-256=:YQ==:"),
    ("repr-digest", "sha-256=:YQ==:"),
    ("content-md5", "YQ=="),
    ("cache-control", "max-age=60"),
];

fn not_modified(fields: Fields<'_>) -> Response<Script> {
    let mut response = page(fields, []);
    response.headers_mut().remove("content-type");
    *response.status_mut() = http::StatusCode::NOT_MODIFIED;
    response
}

#[test]
fn an_edit_leaves_no_header_untrue() {
    let length = BARE.len().to_string();
    let fields = [DESCRIBED, &[("content-length", &length)]].concat();
    let outcome = Proxy::new("inject", "").fetch(page(&fields, [data(BARE)]));
    let mut names: Vec<_> = outcome.headers.keys().map(|name| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["cache-control", "content-length", "content-type", "etag"]);
    assert_eq!(outcome.header("content-length"), Some(&*tagged().len().to_string()));
    assert_eq!((outcome.text(), outcome.size_hint), (&*tagged(), Some(tagged().len() as u64)));
    assert!(outcome.header("etag").unwrap().starts_with("W/\"v1-"));
}

#[test]
fn a_page_with_no_edit_keeps_its_headers() {
    let outcome = Proxy::new("repair", "").fetch(page(DESCRIBED, [data(tagged())]));
    assert_eq!(outcome.headers, *page(DESCRIBED, []).headers());
}

#[test]
fn a_recoded_page_varies_by_coding_and_has_no_stale_length() {
    let encoded = compress(Coding::Gzip, BARE.as_bytes());
    for (vary, expected) in [
        ("Cookie", &["Cookie", "Accept-Encoding"][..]),
        ("a, accept-encoding", &["a, accept-encoding"]),
    ] {
        let fields = [
            ("content-encoding", "gzip"),
            ("content-length", &encoded.len().to_string()),
            ("vary", vary),
        ];
        let outcome = Proxy::new("inject", "").fetch(page(&fields, [data(&encoded)]));
        assert_eq!((outcome.header("content-length"), outcome.size_hint), (None, None));
        assert_eq!(outcome.headers.get_all("vary").iter().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn an_edited_page_revalidates_against_the_origins_own_validator() {
    let proxy = Proxy::new("inject", "");
    for (validator, condition) in [
        (("etag", "\"v1\""), "if-none-match"),
        (("etag", "W/\"v,1\""), "if-none-match"),
        (("last-modified", MONDAY), "if-modified-since"),
    ] {
        let first = proxy.fetch(page(&[validator], [data(BARE)]));
        let tag = first.header("etag").unwrap();
        let request = get(
            "/a/",
            &[("if-none-match", &format!("\"other\", {tag}")), ("if-modified-since", TUESDAY)],
        );
        let second = proxy.send(request, not_modified(&[validator, ("content-length", "70")]));
        assert_eq!(second.asked, header_map(&[(condition, validator.1)]));
        assert_eq!((second.status, &second.headers), (304, &header_map(&[("etag", tag)])));
    }
}

#[test]
fn a_304_never_hides_a_change_of_policy() {
    let earlier = Proxy::new("inject", "query.sort = true").fetch(page(DESCRIBED, [data(BARE)]));
    let earlier = earlier.header("etag").unwrap();
    for condition in
        [("if-none-match", earlier), ("if-none-match", "\"v1\""), ("if-modified-since", TUESDAY)]
    {
        let outcome =
            Proxy::new("inject", "").send(get("/a/", &[condition]), page(DESCRIBED, [data(BARE)]));
        assert!(outcome.asked.is_empty(), "{condition:?}");
        assert_eq!((outcome.status, outcome.text()), (200, &*tagged()));
        assert_ne!(outcome.header("etag"), Some(earlier));
    }
}

#[test]
fn conditions_kept_back_still_give_a_304() {
    for (conditions, status) in [
        (&[("if-none-match", "\"v0\", W/\"v1\"")][..], 304),
        (&[("if-modified-since", TUESDAY)], 304),
        (&[("if-modified-since", MONDAY)], 200),
        (&[("if-modified-since", "yesterday")], 200),
        (&[("if-none-match", "\"v0\""), ("if-modified-since", TUESDAY)], 200),
    ] {
        for kind in ["text/html", "application/json"] {
            let fields = [DESCRIBED, &[("content-type", kind)]].concat();
            let outcome = Proxy::new("inject", "")
                .send(get("/a/", conditions), page(&fields, [data(tagged())]));
            assert_eq!(
                (outcome.status, outcome.body.is_empty()),
                (status, status == 304),
                "{conditions:?}"
            );
            assert_eq!(
                (outcome.header("etag"), outcome.header("cache-control")),
                (Some("\"v1\""), Some("max-age=60"))
            );
        }
    }
}

#[test]
fn only_requests_for_pages_that_may_be_edited_are_changed() {
    let browser = ("accept", "text/html,*/*;q=0.8");
    let (tag, range) = (("if-none-match", "\"v1\""), ("range", "bytes=5-"));
    for (mode, target, fields, kept) in [
        ("verify", "/a/", &[tag, range][..], true),
        ("inject", "/a/", &[("if-none-match", "*")], true),
        ("inject", "/style.css", &[browser, tag, range], true),
        ("inject", "/image/7", &[("sec-fetch-dest", "image"), tag, range], true),
        ("inject", "/api/7", &[("accept", "application/json"), tag], true),
        ("inject", "/video/7", &[("accept", "*/*"), range], true),
        ("inject", "/a/", &[range, ("if-range", "\"v1\"")], true),
        ("inject", "/a/", &[range], false),
        ("inject", "/a.HTML", &[range], false),
        ("inject", "/release-1.2", &[browser, range], false),
        ("inject", "/index.php", &[tag], false),
        ("inject", "/a", &[range, ("if-range", "W/\"v1-canonry0s\"")], false),
    ] {
        let mut asked = Proxy::new(mode, "").send(get(target, fields), page(&[], [])).asked;
        if kept {
            assert_eq!(asked, header_map(fields), "{target}");
        } else {
            asked.remove("accept");
            assert!(asked.is_empty(), "{target}: {asked:?}");
        }
    }
}

#[test]
fn the_origin_is_offered_only_readable_codings_for_pages() {
    for (more, target, offered) in [
        ("", "/a/", "br"),
        ("", "/app.js", "br, dcb"),
        ("redirect.dry_run = true", "/a/", "br, dcb"),
    ] {
        let outcome = Proxy::new("verify", more)
            .send(get(target, &[("accept-encoding", "br, dcb")]), page(&[], []));
        assert_eq!(outcome.asked["accept-encoding"], offered);
    }
}

#[test]
fn head_says_nothing_that_an_edit_would_change() {
    let fields = [DESCRIBED, &[("content-length", "70")]].concat();
    let head =
        |mode| Proxy::new(mode, "").send(Request::head("/a/").body(()).unwrap(), page(&fields, []));
    assert_eq!(head("verify").headers, *page(&fields, []).headers());
    assert_eq!(head("inject").headers, *page(&[("cache-control", "max-age=60")], []).headers());
    assert!(head("verify").reports.is_empty() && head("inject").reports.is_empty());
}

#[test]
fn trailers_follow_the_body_without_stale_digests() {
    let trailers =
        header_map(&[("server-timing", "db;dur=5"), ("content-digest", "sha-256=:YQ==:")]);
    for (html, count) in [(BARE, 1), ("<html><head>", 1), (&tagged(), 2)] {
        let steps =
            [data(compress(Coding::Brotli, html.as_bytes())), Step::Trailers(trailers.clone())];
        let outcome = Proxy::new("inject", "").fetch(page(&[("content-encoding", "br")], steps));
        assert!(decompress(Coding::Brotli, &outcome.body).1);
        assert_eq!(
            outcome.trailers.map(|it| (it.len(), it.contains_key("server-timing"))),
            Some((count, true))
        );
    }
}

#[test]
fn files_get_a_link_header_where_a_rule_asks() {
    let rule = "html.inject_on = 'known'\n[[rule]]\npaths = ['/files/**']\nhtml.link_header = true";
    let link = |name| format!("<https://www.example.test/files/{name}>; rel=\"canonical\"");
    let (pdf, theirs) = (("content-type", "application/pdf"), "</other>; rel=canonical");
    for (more, target, fields, expected) in [
        ("", "/files/A%20b.pdf", &[pdf][..], &[&*link("A%20b.pdf")][..]),
        ("", "/files/a.pdf?utm_source=x", &[pdf], &[&*link("a.pdf")]),
        ("", "/files/a.pdf?junk=1", &[pdf], &[]),
        ("", "/files/a.pdf", &[pdf, ("link", theirs)], &[theirs]),
        ("", "/files/a.pdf", &[pdf, ("x-robots-tag", "noindex")], &[]),
        ("", "/files/", &[], &[]),
        ("", "/other.pdf", &[pdf], &[]),
        ("redirect.dry_run = true\n", "/files/a.pdf", &[pdf], &[]),
    ] {
        let outcome =
            Proxy::new("off", &format!("{more}{rule}")).send(get(target, &[]), page(fields, []));
        assert_eq!(
            outcome.headers.get_all("link").iter().collect::<Vec<_>>(),
            expected,
            "{target}"
        );
    }
}

#[test]
fn head_answers_a_condition_as_get_does() {
    for (html, tag, status) in
        [(&*tagged(), "\"v1\"", 304), (&tagged(), "\"v0\"", 200), (BARE, "\"v1\"", 200)]
    {
        let request = Request::head("/a/").header("if-none-match", tag).body(()).unwrap();
        let outcome = Proxy::new("inject", "").send(request, page(DESCRIBED, [data(html)]));
        assert_eq!((outcome.status, outcome.body.len()), (status, 0), "{tag}");
    }
}

use http::header::{CONTENT_TYPE, LINK};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use url::Url;

use super::headers::HtmlType;
use super::{Audit, Place, link, read_whole};
use crate::engine::finding::{PageReport, RuleId};
use crate::engine::markup::coding::Coding;
use crate::engine::markup::coding::tests::compress;
use crate::engine::matching::Fingerprint;

fn headers(name: HeaderName, values: &[&str]) -> HeaderMap {
    values
        .iter()
        .map(|value| (name.clone(), HeaderValue::from_bytes(value.as_bytes()).unwrap()))
        .collect()
}

#[test]
fn content_types_are_read_as_browsers_read_them() {
    for (values, expected) in [
        (&["text/html"][..], Some(None)),
        (&["TEXT/HTML ; Charset=\"Shift_JIS\""], Some(Some("Shift_JIS"))),
        (&["text/html;a=\"\\\";charset=koi8-r\";b;charset=latin1"], Some(Some("windows-1252"))),
        (&["text/html; charset=nonsense"], Some(None)),
        (&["text/plain", "text/html"], Some(None)),
        (&["text/html-sandboxed"], None),
        (&["application/xhtml+xml"], None),
        (&[], None),
    ] {
        let headers = headers(CONTENT_TYPE, values);
        let found = HtmlType::of(&headers).map(|it| it.charset().map(|charset| charset.name()));
        assert_eq!(found, expected, "{values:?}");
    }
}

#[test]
fn canonical_links_are_found_among_others() {
    for (values, expected) in [
        (&["</a,b;c>; rel=canonical"][..], &["/a,b;c"][..]),
        (&["</x>; rel=\"shortlink\", </ñ> ;title=\"a, <b>\"; REL = \"me Canonical\""], &["/ñ"]),
        (&["</a>;rel=canonical,</b>;rel=canonical", "</c>;rel=canonical"], &["/a", "/b", "/c"]),
        (&["</x>; title=\"</y>; rel=canonical\""], &[]),
        (&["</x>; rel=next; rel=canonical"], &[]),
        (&["</x>; rel=canonical; anchor=\"/other\""], &[]),
        (&["</x>; rel=canonical-ish", "</x", "rel=canonical", "</x>; rel=\""], &[]),
    ] {
        assert_eq!(link::parse(&headers(LINK, values)).canonicals, expected, "{values:?}");
    }
}

#[test]
fn a_fetched_page_gives_its_links_and_places() {
    let html = "<!doctype html>\r\n<base href=/docs/>\r<title>é</title><p>\n\
        <link rel=canonical href='https://example.test/'><body>\
        <a href='one#top'></a><a rel='Nofollow' href=/two></a><a href=mailto:a@b></a><a name=x></a>\
        <template><a href=/no></template><area href=//other.test>";
    let mut fields = headers(CONTENT_TYPE, &["text/html"]);
    fields.insert("content-encoding", HeaderValue::from_static("br"));
    let url = Url::parse("https://example.test/page#part").unwrap();
    assert!(Audit::response(&url, StatusCode::NOT_FOUND, &fields, None).is_none());

    let mut audit = Audit::response(&url, StatusCode::OK, &fields, None).unwrap().with_links();
    compress(Coding::Brotli, html.as_bytes()).chunks(5).for_each(|chunk| audit.push(chunk));
    assert!(audit.wants_more());
    let audited = audit.finish();

    let links: Vec<_> = audited.links.iter().map(|it| (it.url.as_str(), it.nofollow)).collect();
    assert_eq!(
        links,
        [
            ("https://example.test/docs/one", false),
            ("https://example.test/two", true),
            ("https://other.test/", false)
        ]
    );
    assert_eq!(audited.report.page(), "https://example.test/page");
    assert_eq!(
        audited.places[0],
        Place { rule: RuleId::META_OUTSIDE_HEAD, line: 3, column: 17, offset: 53 }
    );
    assert_eq!(audited.canonical, None);
}

#[test]
fn a_fingerprint_stands_for_what_a_page_shows() {
    let text = "Some words. ".repeat(20);
    let fingerprint = |head: &str, body: &str| {
        let mut audit = Audit::file(None, None, None).with_links();
        format!("<head>{head}<body>{body}")
            .as_bytes()
            .chunks(7)
            .for_each(|chunk| audit.push(chunk));
        audit.finish().report.fingerprint
    };
    let plain = fingerprint("", &format!("{text}<img src=a>"));
    let noisy = format!("<p id=n1>\n{text}<script>nonce</script><!-- 0.2 s --><img src=a?t=1>");
    assert!(plain.is_some() && fingerprint("<title>t</title>", &noisy) == plain);
    assert_ne!(fingerprint("", &format!("{text}<img src=b>")), plain);
    assert_ne!(fingerprint("", &format!("{text}!<img src=a>")), plain);
    assert_eq!(fingerprint("", "<div id=app>Loading</div>"), None);
}

fn report_on(links: &[&str], html: &str) -> PageReport {
    let mut fields = headers(LINK, links);
    fields.insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    fields.insert("content-encoding", HeaderValue::from_static("gzip"));
    let body = compress(Coding::Gzip, format!("<!doctype html>{html}").as_bytes());
    read_whole(&Url::parse("https://a.test/p/").unwrap(), &fields, &body, None).unwrap()
}

#[test]
fn an_identity_comes_from_the_headers_or_else_the_head() {
    let links = [
        "<https://a.test/wp-json/>; rel=\"https://api.w.org/\"",
        "<https://a.test/wp-json/wp/v2/pages/5>; rel=\"alternate\"; title=\"JSON\"; type=\"application/json\"",
        "<https://a.test/?p=5>; rel=shortlink",
    ];
    let head = "<link rel=alternate type=application/json href=https://a.test/feed.json>\
        <link rel=\"alternate\" title=\"JSON\" type=\"application/json\" href=\"https://a.test/wp-json/wp/v2/pages/6\" />\
        <link rel='shortlink' href='https://a.test/?lang=es&#038;p=6' />";
    let found = |links, html| report_on(links, html).identity.map(|it| [it.rest, it.shortlink]);
    let both = |rest: &str, shortlink: &str| {
        Some([rest, shortlink].map(|it| Some(format!("https://a.test/{it}"))))
    };
    assert_eq!(found(&links[..], head), both("wp-json/wp/v2/pages/5", "?p=5"));
    assert_eq!(found(&links[..1], head), both("wp-json/wp/v2/pages/6", "?lang=es&p=6"));
    assert_eq!(found(&links[..1], &format!("<body>{head}")), None);
}

#[test]
fn a_title_is_one_short_line() {
    let title = |html: &str| report_on(&[], html).title;
    assert_eq!(
        title("<title>\n Año  &#8211; A&amp;B </title><title>2</title>").unwrap(),
        "Año – A&B"
    );
    assert_eq!(
        title(&format!("<title>{}</title>", "é".repeat(999))).unwrap(),
        "é".repeat(200) + "…"
    );
    assert_eq!([title("<title> </title>"), title("<svg><title>Icon</title></svg>")], [None, None]);
}

#[test]
fn a_text_fingerprint_stands_for_the_main_text() {
    let of = |menu: &str, text: &str| {
        let report = report_on(&[], &format!("<body><nav>{menu}</nav><main>{text}</main>"));
        Fingerprint::from_bytes(&report.text_fingerprint.unwrap())
    };
    let text = "Our plans start at nine euros a month, and every plan includes backups.";
    assert_eq!(of("Home", text).similarity(&of("Start here", text)), 1.0);
    assert_eq!(of("Home", text).similarity(&of("Home", "We are a small team in Lisbon.")), 0.0);
}

//! What is edited and reported, and what is left alone.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::engine::markup::coding::tests::{CODINGS, compress, decompress};
use crate::engine::markup::html::tests::documents::{chunk_sizes, chunks, seeded, soup, untidy};
use crate::engine::markup::html::tests::oracle::Verdict;
use crate::engine::markup::html::{Scope, Tracker};
use crate::layer::OtherSite;

/// The source without anything that an edit may add, move or rewrite.
fn without_metadata(html: &str) -> String {
    let mut tracker = Tracker::new(Scope::Everything, None);
    tracker.push(html.as_bytes());
    tracker.finish();
    let mut rest = html.to_owned();
    tracker
        .document()
        .entries()
        .iter()
        .rev()
        .for_each(|entry| rest.replace_range(entry.span.clone(), ""));
    rest
}

/// All metadata but the canonicals, wherever it is.
fn other_metadata(verdict: &Verdict) -> Vec<(&str, &str)> {
    let others = verdict.metadata.iter().filter(|it| it.0 != "canonical");
    let mut others: Vec<_> =
        others.map(|it| (it.0, it.1.trim_start_matches("https://www.example.test"))).collect();
    others.sort_unstable();
    others
}

/// The URLs that the head's canonical tags name, whatever their other attributes.
fn named_in_head(verdict: &Verdict) -> BTreeSet<String> {
    let base = url::Url::parse("https://www.example.test/a/").unwrap();
    let hrefs = verdict.in_head("canonical").into_iter().filter(|href| !href.is_empty());
    hrefs.filter_map(|href| Some(base.join(href).ok()?.into())).collect()
}

fn document() -> impl Strategy<Value = String> {
    (prop_oneof![3 => untidy(), 1 => soup()], select(&["", "</head>", "<body>x"][..]))
        .prop_map(|(start, end)| start + end)
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn edits_mend_the_head_and_nothing_else(
        html in document(),
        mode in select(&["inject", "repair"][..]),
        sizes in chunk_sizes(),
        moved in select(&["/unused", "/unused", "/a", "/b"][..]),
    ) {
        let new = || Proxy::new(mode, "").with_map(&[MapRow::new(moved, "/new")]);
        let proxy = new();
        let whole = proxy.fetch(page(&[], [data(&html)]));
        let chunked = new().fetch(page(&[], chunks(html.as_bytes(), &sizes).map(data)));
        prop_assert_eq!((chunked.text(), &chunked.reports), (whole.text(), &whole.reports));

        let edited = whole.text();
        let second_pass = proxy.fetch(page(&[], [data(edited)]));
        prop_assert_eq!(second_pass.text(), edited);
        if edited == html {
            return Ok(());
        }
        let (before, after) = (Verdict::of(&html), Verdict::of(edited));
        prop_assert_eq!((&after.body, &after.quirks), (&before.body, &before.quirks));
        prop_assert_eq!(without_metadata(edited), without_metadata(&html));
        prop_assert_eq!(other_metadata(&after), other_metadata(&before));
        let (named, named_before) = (named_in_head(&after), named_in_head(&before));
        prop_assert!(named.len() <= named_before.len().max(1), "{:?}", named);
        for url in named.difference(&named_before) {
            let decision = proxy.layer.settings.policy.decide(&http::Method::GET, url);
            prop_assert!(!url.contains("example.test") || decision.location().is_none(), "{}", url);
        }
        prop_assert_eq!(after.in_head("robots"), before.in_head("robots"));
        let canonicals = after.in_head("canonical");
        if mode == "inject" {
            prop_assert_eq!(canonicals.len(), before.in_head("canonical").len() + 1);
        }
        if let Some(declared) = whole.reports[0].canonical() {
            let base = url::Url::parse("https://www.example.test/a/").unwrap();
            let names_it = |href: &&str| base.join(href).is_ok_and(|url| url.as_str() == declared);
            prop_assert!(canonicals.iter().any(names_it), "{}", declared);
        }
    }
}

#[test]
fn every_coding_is_edited_in_kind_or_sent_as_it_came() {
    for (name, coding) in CODINGS {
        for (mode, html, size) in [
            ("inject", BARE, 1),
            ("inject", BARE, 999),
            ("verify", BARE, 3),
            ("repair", &tagged(), 3),
        ] {
            let encoded = compress(coding, html.as_bytes());
            let fields =
                [("content-encoding", name), ("content-length", &encoded.len().to_string())];
            let outcome = Proxy::new(mode, "").fetch(page(&fields, encoded.chunks(size).map(data)));
            assert!(outcome.ended, "{name} {mode}");
            assert_eq!(outcome.header("content-encoding"), Some(name));
            if mode == "inject" {
                assert_eq!(
                    decompress(coding, &outcome.body),
                    (tagged().into_bytes(), true),
                    "{name}"
                );
                assert!(outcome.reports[0].findings()[0].repaired());
                assert_eq!(outcome.reports[0].canonical(), Some("https://www.example.test/a/"));
            } else {
                assert_eq!(
                    (&outcome.body, outcome.header("content-length")),
                    (&encoded, Some(fields[1].1))
                );
            }
            assert_eq!(
                outcome.rules(),
                if html == BARE { &["CANONICAL-MISSING"][..] } else { &[] },
                "{name} {mode}"
            );
        }
    }
}

#[test]
fn legacy_charsets_keep_every_other_byte() {
    for (charset, text) in
        [("iso-8859-1", &b"\xf1\x81\xff"[..]), ("shift_jis", b"\x93\xfa\x87\x90\x95\x5c")]
    {
        let html = |tag: &str| {
            [b"<head><title>", text, b"</title>", tag.as_bytes(), b"</head><body>", text].concat()
        };
        let fields = [("content-type", &*format!("text/html; charset={charset}"))];
        assert_eq!(Proxy::new("repair", "").fetch(page(&fields, [data(html(""))])).body, html(OWN));
    }
}

#[test]
fn what_is_no_page_passes_with_no_report() {
    let proxy = Proxy::new("repair", "[[rule]]\npaths = ['/off/**']\nhtml.mode = 'off'");
    let post = Request::post("/a/").body(()).unwrap();
    let elsewhere = Request::get("/a/").extension(OtherSite).body(()).unwrap();
    for (request, status, kind, body) in [
        (get("/a/", &[]), 200u16, "text/html", "<div><p>fragment</p></div>"),
        (get("/a/", &[]), 200, "text/html", r#"{"html": "<html><head></head><body>"}"#),
        (get("/a/", &[]), 200, "text/html", ""),
        (get("/a/", &[]), 200, "text/plain", BARE),
        (get("/a/", &[]), 404, "text/html", BARE),
        (get("/a/", &[]), 206, "text/html", BARE),
        (get("/off/a/", &[]), 200, "text/html", BARE),
        (post, 200, "text/html", BARE),
        (elsewhere, 200, "text/html", BARE),
    ] {
        let mut response = page(&[("content-type", kind)], [data(body)]);
        *response.status_mut() = status.try_into().unwrap();
        let outcome = proxy.send(request, response);
        assert_eq!((outcome.text(), outcome.reports.len()), (body, 0), "{status} {kind}");
    }
}

#[test]
fn some_pages_are_checked_but_never_edited() {
    for (policy, target, fields, rules) in [
        ("redirect.dry_run = true", "/a/", &[][..], &["CANONICAL-MISSING"][..]),
        ("html.inject_on = 'known'", "/a/?junk=1", &[], &["CANONICAL-MISSING"]),
        ("", "/a/", &[("cache-control", "public, No-Transform")], &["CANONICAL-MISSING"]),
        ("", "/a/", &[("content-disposition", "attachment; filename=a")], &["CANONICAL-MISSING"]),
        ("", "/a/", &[("x-robots-tag", "googlebot: noindex")], &[]),
        ("", "/a/", &[("link", "<https://www.example.test/a/>; rel=canonical")], &[]),
        ("", "/a/", &[("content-encoding", "compress")], &["PAGE-UNCHECKED"]),
        ("", "/a/", &[("content-encoding", "gzip")], &["PAGE-UNCHECKED"]),
        ("", "/a/", &[("content-type", "text/html; charset=utf-16")], &["PAGE-UNCHECKED"]),
    ] {
        let outcome =
            Proxy::new("repair", policy).send(get(target, &[]), page(fields, [data(BARE)]));
        assert_eq!((outcome.text(), &outcome.rules()[..]), (BARE, rules), "{policy} {fields:?}");
    }
}

#[test]
fn markup_that_troubles_other_tools() {
    let pixel = tagged().replace("<title>", "<noscript><img src=p></noscript><title>");
    for (html, rules) in [
        (format!("{}<select><style></select>the end", tagged()), &[][..]),
        (pixel, &["HEAD-NEEDS-SCRIPTING"]),
        (BARE.replace("<title>", "<meta name=robots content=noindex><title>"), &[]),
    ] {
        let outcome = Proxy::new("repair", "").fetch(page(&[], [data(&html)]));
        assert_eq!((outcome.text(), &outcome.rules()[..]), (&*html, rules));
    }
    let streamed_late = [
        data(BARE),
        Step::Pause,
        data(format!("<select><style></style></select><div hidden>{OWN}")),
    ];
    for mode in ["verify", "inject"] {
        assert_eq!(
            Proxy::new(mode, "").fetch(page(&[], streamed_late.clone())).rules(),
            ["META-OUTSIDE-HEAD"]
        );
    }
}

#[test]
fn private_pages_are_edited_but_reported_only_on_request() {
    let mut proxy = Proxy::new("inject", "site.login_cookies = ['session*']");
    for field in [("authorization", "Basic YTpi"), ("cookie", "a=1; session_id=2")] {
        let outcome = proxy.send(get("/a/", &[field]), page(&[], [data(BARE)]));
        assert_eq!((outcome.text(), outcome.reports.len()), (&*tagged(), 0));
    }
    proxy.layer = proxy.layer.record_private(true);
    let outcome =
        proxy.send(get("/a/", &[("authorization", "Basic YTpi")]), page(&[], [data(BARE)]));
    assert_eq!(outcome.rules(), ["CANONICAL-MISSING"]);
}

#[test]
fn reports_keep_no_secret_and_tags_stay_well_formed() {
    let html = BARE.replace("</head>", "<link rel=canonical href='/b/?token=hush'></head>");
    let outcome = Proxy::new("verify", "").send(get("/a/?key=hush", &[]), page(&[], [data(html)]));
    assert_eq!(outcome.reports[0].page(), "https://www.example.test/a/?key=***");
    assert!(!format!("{:?}", outcome.reports).contains("hush"), "{:?}", outcome.reports);

    let outcome =
        Proxy::new("inject", "").send(get("/\"a'/?b=1&copy='", &[]), page(&[], [data(BARE)]));
    let tags = Verdict::of(outcome.text());
    assert_eq!(tags.in_head("canonical"), ["https://www.example.test/%22a'/?b=1&copy=%27"]);
}

#[test]
fn a_page_whose_late_canonical_disagrees_gets_no_tag_from_then_on() {
    let proxy = Proxy::new("inject", "");
    let late = format!("{BARE}{OWN}");
    let fetch = |html: &str, fields: Fields<'_>| {
        proxy.send(get("/a/?size=m", fields), page(&[("etag", "\"v1\"")], [data(html)]))
    };
    let first = fetch(&late, &[]);
    assert!(first.text().contains("size=m") && first.rules().contains(&"CANONICAL-CONFLICT"));
    // The copy with the wrong tag is not revalidated.
    let second = fetch(&late, &[("if-none-match", first.header("etag").unwrap())]);
    assert_eq!((second.text(), second.rules(), second.asked.len()), (&*late, first.rules(), 0));
    assert_eq!(proxy.fetch(page(&[], [data(&late)])).text(), format!("{}{OWN}", tagged()));

    assert_eq!(fetch(BARE, &[]).text(), BARE);
    assert!(fetch(BARE, &[]).text().contains("size=m"));
}

#[test]
fn a_charset_in_the_header_frees_the_meta_tag_to_move() {
    let links: String = (0..20)
        .map(|at| format!("<link rel=alternate hreflang=en-{at} href=https://other.test/>"))
        .collect();
    let html = format!("<head><img><meta charset=utf-8>{links}<body>");
    for (kind, moved) in [("text/html; charset=utf-8", 20), ("text/html", 0)] {
        let outcome =
            Proxy::new("repair", "").fetch(page(&[("content-type", kind)], [data(&html)]));
        assert_eq!(Verdict::of(outcome.text()).in_head("hreflang").len(), moved);
    }
}

#[test]
fn a_request_can_forbid_edits_too() {
    let request = get("/a/", &[("cache-control", "max-age=0, no-transform")]);
    let outcome = Proxy::new("repair", "").send(request, page(&[], [data(BARE)]));
    assert_eq!((outcome.text(), outcome.reports.len()), (BARE, 0));
}

#[test]
fn a_report_names_the_alternates_as_delivered() {
    let html = tagged().replace("<title>", "<link rel=alternate hreflang=FR href=/fr><title>");
    let fields = [("link", "<https://other.test>; rel=alternate; hreflang=de")];
    for (mode, french) in [("verify", "/fr"), ("repair", "/fr/")] {
        let proxy = Proxy::new(mode, "query.ignore = ['view']");
        let report =
            proxy.send(get("/a/?view=1", &[]), page(&fields, [data(&html)])).reports.remove(0);
        let found: Vec<_> =
            report.alternates.iter().map(|it| (&*it.lang, it.to.delivered())).collect();
        assert_eq!(
            found,
            [("fr", &*format!("https://www.example.test{french}")), ("de", "https://other.test/")]
        );
        assert!(report.is_variant);
    }
}

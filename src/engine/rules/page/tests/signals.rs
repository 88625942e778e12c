//! The rules about `noindex`, the home page, hreflang and `og:url`.

use super::*;
use crate::engine::policy::{Signal, Signals};
use crate::engine::rules::check_robots;

#[test]
fn only_the_home_pages_own_noindex_hides_the_site() {
    let by_header = Context { header_robots: Directives::of("none"), ..context("/") };
    assert_eq!(rules(&page(""), &by_header), ["SITE-NOINDEX"]);
    assert_eq!(rules(&page(NOINDEX), &context("/?utm_source=x")), ["SITE-NOINDEX"]);
    let variant = Context { is_variant: true, ..context("/") };
    for context in [context("/?s=hat"), context("/cart/"), variant] {
        assert_eq!(rules(&page(NOINDEX), &context), [""; 0]);
    }
}

#[test]
fn robots_txt_hides_the_site_if_it_forbids_the_root_to_all_or_to_google() {
    for (text, hides) in [
        ("User-agent: *\nDisallow: /", true),
        ("User-agent: *\nDisallow: /*", true),
        ("User-agent *\nDisallow\t/", true),
        ("User agent: *\nDisalow: /", true),
        ("useragent: Googlebot*\nDissallow: /", true),
        ("User-agents: *\t(all)\nDisallowed: /", true),
        ("User-agent: *\nDiasllow: /\nAlow: /", true),
        ("User agent *\nDisallow: /", false),
        ("User-agent: *\nDisallow / please", false),
        ("User-agent: *\nDisallaw: /\nAllow /", false),
        ("User-agent: *\nAllow: /\nUser-agent: GoogleBot\nDisallow: /", true),
        ("User-agent: *\nDisallow: /wp-admin/\nDisallow:", false),
        ("User-agent: *\nDisallow: /\nAllow: /$", false),
        ("User-agent: GPTBot\nUser-agent: Googlebot-Image\nDisallow: /", false),
    ] {
        assert_eq!(
            check_robots(text).map(|it| it.rule),
            hides.then_some(RuleId::SITE_NOINDEX),
            "{text}"
        );
    }
}

#[test]
fn the_home_page_may_be_named_by_its_own_versions() {
    let html = page(&tag("https://www.example.test/"));
    for path in [
        "/?p=1",
        "/index.php",
        "/Default.aspx",
        "/page/2/",
        "/en/",
        "/pt-br/page/3/",
        "/de/index.html",
    ] {
        assert!(!rules(&html, &context(path)).contains(&"CANONICAL-HOME"), "{path}");
    }
    for path in ["/faq/", "/go/", "/en/about/", "/blog/page/2/", "/blog/index.php"] {
        assert_eq!(rules(&html, &context(path)), ["CANONICAL-HOME"], "{path}");
    }
}

#[test]
fn hreflang_codes_are_those_that_google_accepts() {
    let judge = |code| rules(&page(&(hreflang(code, "/b/") + OWN)), &context("/a/"));
    for code in ["en", "EN-gb", "zh-Hant", "zh-Hans-US", "X-Default", "be"] {
        assert_eq!(judge(code), [""; 0], "{code}");
    }
    for code in ["en-UK", "es_ES", "es-419", "en-EU", "us", "jp", "fil", "", "en-", "de-DE-formal"]
    {
        assert_eq!(judge(code), ["HREFLANG-INVALID"], "{code}");
    }
    let in_header = Context {
        links: HeaderLinks {
            hreflangs: vec![("en_US".into(), "/b/".into())],
            ..HeaderLinks::default()
        },
        ..context("/a/")
    };
    assert_eq!(rules(&page(OWN), &in_header), ["HREFLANG-INVALID"]);
}

#[test]
fn og_url_is_compared_with_the_canonical_as_delivered() {
    let old = "http://example.test/a";
    let rewriting = || Context { rewrite: Signals::of(&[Signal::Meta]), ..context("/a/") };
    let second = tag("https://www.example.test/a/page/2/");
    for (head, context, mode, repaired) in [
        (og_url(old) + &tag(old), context("/a/"), Verify, None),
        (og_url(old) + &tag(old), context("/a/"), Repair, Some(false)),
        (og_url(old) + &tag(old), rewriting(), Repair, None),
        (og_url(old) + OWN, rewriting(), Repair, Some(true)),
        (og_url("/b") + OWN, rewriting(), Repair, Some(false)),
        (og_url("/a/") + &second, context("/a/page/2/"), Verify, None),
        (og_url("/a/") + &tag("/a/seite/2/"), context("/a/seite/2/"), Verify, None),
        (og_url("/a/") + &tag("/a/part/2/"), context("/a/part/2/"), Verify, Some(false)),
        (og_url(old) + &tag(&format!("{old}/page/2")), rewriting(), Repair, None),
    ] {
        let found = run(page(&head), &context, mode).0;
        let found = found.iter().find(|it| it.rule == RuleId::OG_URL_MISMATCH);
        assert_eq!(found.map(|it| it.repaired), repaired, "{head}");
    }
}

#[test]
fn og_url_may_name_the_start_of_its_own_series_only() {
    let policy = POLICY.replace("aliases =", "preset = 'wordpress', aliases =");
    let policy = Policy::from_toml(&policy).unwrap();
    for (path, named, is_mismatch) in [
        ("/tag/ni%c3%b1o/page/3/", "/tag/ni%c3%b1o/", false),
        ("/tag/ni%c3%b1o/page/3/", "/tag/ni%C3%B1o/", false),
        ("/guide/3/", "/guide/", false),
        ("/2024/05/gu%c3%ada/12/", "/2024/05/gu%c3%ada/", false),
        ("/archives/123/2/", "/archives/123/", false),
        ("/guide/comment-page-2/", "/guide/", false),
        ("/news/?query-12-page=3", "/news/", false),
        ("/?p=5&page=2", "/?p=5", false),
        ("/?p=5&page=2", "/?p=6", true),
        ("/guide/3/", "/other/", true),
        ("/guide/3/", "/guide/2/", true),
        ("/news/?query-12-page=3", "/", true),
        ("/archives/123/", "/archives/", true),
        ("/2024/11/", "/2024/", true),
        ("/2024/11/15/", "/2024/11/", true),
        ("/12/", "/", true),
    ] {
        let [url, named] = [path, named].map(|it| format!("https://www.example.test{it}"));
        let html = page(&(og_url(&named) + &tag(&url)));
        let url = Url::parse(&url).unwrap();
        let context = Context::on_site(&policy, Some(url.clone()), url.path(), url.query());
        assert_eq!(rules(&html, &context).contains(&"OG-URL-MISMATCH"), is_mismatch, "{html}");
    }
}

#[test]
fn a_page_is_noindex_once_its_unavailable_after_has_passed() {
    // 2021-01-01T00:00:00Z
    let now = Some(std::time::Duration::from_secs(1_609_459_200));
    for (list, has_passed) in [
        ("unavailable_after: 2020-09-21", true),
        ("unavailable_after: 2021-01-01", false),
        ("UNAVAILABLE_AFTER:2020-12-31T23:59:59.5Z", true),
        ("unavailable_after: 2021-01-01T01:00:00+02:00", true),
        ("unavailable_after: 2020-12-31T23:00-0200", false),
        ("unavailable_after: 2020-12-31 12:00:00", true),
        ("unavailable_after: 20201230", true),
        ("nofollow, unavailable_after: Fri, 25 Jun 2010 15:00:00 GMT, noarchive", true),
        ("unavailable_after: Friday, 25-Jun-10 15:00:00 PST", true),
        ("unavailable_after: Friday, 25-Jun-49 15:00:00 PST", false),
        ("unavailable_after: 31 Dec 2020 17:00:00 PST", false),
        ("unavailable_after: 31-Dec-2020 17:00 EST", true),
        ("unavailable_after: 1 January 2021 00:30 +0100", true),
        ("googlebot: unavailable_after: 25 Jun 2010", true),
        ("otherbot: unavailable_after: 25 Jun 2010", false),
        ("unavailable_after: 2030-01-01, unavailable_after: 2020-01-01", true),
        ("unavailable_after: 2020-02-30", false),
        ("unavailable_after: 2020-02-01T25:00:00Z", false),
        ("unavailable_after: yesterday", false),
        ("unavailable_after: é1é-é-éé éé:é +éé", false),
        ("unavailable_after:", false),
    ] {
        let expected = &["SITE-NOINDEX"][..usize::from(has_passed)];
        let own = tag("https://www.example.test/");
        let in_tag = page(&format!("{own}<meta name=robots content='{list}'>"));
        assert_eq!(rules(&in_tag, &Context { now, ..context("/") }), expected, "{list}");
        let in_header = Context { now, header_robots: Directives::of(list), ..context("/") };
        assert_eq!(rules(&page(&own), &in_header), expected, "{list}");
    }
}

#[test]
fn an_early_end_is_reported_once_by_the_worst_that_it_strands() {
    let finding =
        first(page(&format!("{OWN}<div id=chat></div>{}", "<meta property=og:image>".repeat(2))));
    assert_eq!(
        finding.message,
        "the og:image tag and others land outside the head: <div id=\"chat\"> ends the head early"
    );
    assert_eq!(
        rules(&page(&format!("<img><link rel=icon>{OWN}")), &context("/a/")),
        ["META-OUTSIDE-HEAD"]
    );
    assert_eq!(
        rules(&format!("{}<link rel=icon>", page(&format!("{OWN}<img>"))), &context("/a/")),
        [""; 0]
    );
}

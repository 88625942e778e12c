//! A wrong tag is worse than none, and a sound site has an empty report.

use super::*;
use crate::engine::rules::remedy_for;

const SITE: &str = "https://www.example.test";

fn feed(path: &str) -> String {
    format!(r#"<link rel="alternate" type="application/rss+xml" href="{SITE}{path}feed/">"#)
}

fn own(path: &str) -> String {
    tag(&format!("{SITE}{path}"))
}

/// What both modes add to a head, which must be the same.
fn added(path: &str, head: &str) -> String {
    let [injected, repaired] = [Inject, Repair].map(|mode| run(page(head), &context(path), mode).1);
    assert_eq!(injected, repaired);
    injected
        .strip_prefix(&format!("<!DOCTYPE html><head>{head}"))
        .unwrap()
        .replace("</head><body>", "")
}

#[test]
fn a_page_is_made_canonical_only_if_its_other_signals_agree() {
    let news = [feed("/"), feed("/comments/"), feed("/category/news/")].concat();
    let refresh = |content| format!("<meta http-equiv=Refresh content=\"{content}\">");
    for (path, head, is_tagged) in [
        ("/category/news/", news.clone(), true),
        ("/category/news/page/2/", news.clone(), true),
        ("/2024/05/", news.clone(), true),
        ("/category/anything/news/", news.clone(), false),
        ("/category/anything/news/page/2/", news.clone(), false),
        ("/category/NEWS/", news.clone(), false),
        ("/category/news,sport/", news, false),
        ("/blog/comments/", feed("/comments/"), true),
        ("/a/", og_url("http://example.test/a"), true),
        ("/a/page/2/", og_url(&format!("{SITE}/a/")), true),
        ("/a/?paged=2", og_url(&format!("{SITE}/a/")), true),
        ("/a/?size=m", og_url(&format!("{SITE}/a/")), false),
        ("/x/a/", og_url(&format!("{SITE}/a/")), false),
        ("/a/", og_url("https://partner.test/a/"), false),
        ("/a/?size=m", hreflang("en", &format!("{SITE}/a/")), false),
        ("/a/", refresh("0; URL='/b/'"), false),
        ("/a/", refresh("0,/b/"), false),
        ("/a/", refresh("0"), true),
        ("/a/", refresh("0;url=/a/"), true),
        ("/a/", refresh("900;url=/logout/"), true),
    ] {
        assert_eq!(
            added(path, &head),
            if is_tagged { own(path) } else { String::new() },
            "{path} {head}"
        );
    }
    let by_header = Context { header_refresh: Some("0;url=/b/".into()), ..context("/a/") };
    assert_eq!(run(page(""), &by_header, Inject), (Vec::new(), page("")));
}

#[test]
fn a_url_that_a_visitor_made_up_is_no_fault_of_the_site() {
    let unknown = Context { may_inject: false, ..context("/a/?junk=1") };
    for (head, context, severity) in [
        (String::new(), unknown, Severity::Info),
        (feed("/category/news/"), context("/category/x/news/"), Severity::Info),
        (og_url(SITE), context("/a/"), Severity::Medium),
    ] {
        let found = run(page(&head), &context, Inject).0;
        assert_eq!((found.len(), found[0].severity, found[0].repaired), (1, severity, false));
    }
    for (path, head, expected) in [
        ("/shop/?orderby=price&filter_size=m", own("/shop/"), &[][..]),
        ("/shop/?id=1&sort=up", own("/shop/?id=1"), &[]),
        ("/Hello-World/", own("/hello-world/"), &[]),
        ("/shop/?paged=2", own("/shop/"), &["CANONICAL-OTHER-PAGE"]),
        ("/shop/?id=1", own("/shop/?id=2"), &["CANONICAL-OTHER-PAGE"]),
    ] {
        assert_eq!(rules(&page(&head), &context(path)), expected, "{path}");
    }
}

#[test]
fn an_href_that_nobody_meant_is_invalid_and_mended_only_if_plain() {
    for (href, is_plain) in [
        ("www.example.test/team/", true),
        (" Example.test/team", true),
        ("{{ page.url }}", false),
        ("https://www.example.test/<?php echo $slug ?>", false),
        ("undefined", false),
        ("www.partner.test/team/", false),
        ("https//www.example.test/team/", false),
        ("”https://www.example.test/team/”", false),
        ("https://www.example.test/https://www.example.test/team/", false),
        ("https://www.example.testhttps://www.example.test/team/", false),
    ] {
        let html = page(&tag(href));
        assert_eq!(run(&html, &context("/team/"), Inject).1, html);
        let (found, sent) = run(&html, &context("/team/"), Repair);
        let found: Vec<_> = found.iter().map(|it| (it.rule.name(), it.repaired)).collect();
        assert_eq!(found, [("CANONICAL-INVALID", is_plain)], "{href}");
        assert_eq!(sent, if is_plain { page(&own("/team/")) } else { html });
    }
    for href in ["index.html", "index.php/a", "v1.2/a", "./www.example.test/"] {
        assert!(
            rules(&page(&tag(href)), &context("/a/")).contains(&"CANONICAL-RELATIVE"),
            "{href}"
        );
    }
    assert_eq!(added("/team/", &tag("team/")), "");
}

#[test]
fn a_tag_that_google_ignores_is_copied_or_left_but_never_contradicted() {
    for (attribute, href, is_copied) in [
        ("media=all", "/b/", true),
        ("type=text/html", "/c/", true),
        ("hreflang=en", "/b/", true),
        ("hreflang=es", "/es/b/", false),
        ("media=print", "/print/", false),
        ("media=all", "/b", false),
    ] {
        let head = own(href).replace('>', &format!(" {attribute}>"));
        assert_eq!(
            added("/b/?view=list", &head),
            if is_copied { own(href) } else { String::new() },
            "{head}"
        );
        let found = run(page(&head), &context("/b/?view=list"), Inject).0;
        assert_eq!(
            (found[0].rule, found[0].repaired),
            (RuleId::CANONICAL_IGNORED_ATTRIBUTE, is_copied)
        );
    }
}

#[test]
fn inject_copies_no_url_that_redirects() {
    let stranded = format!("<p>{}", tag("http://example.test/a"));
    assert_eq!(run(page(&stranded), &context("/a/"), Inject).1, page(&format!("{OWN}{stranded}")));
}

#[test]
fn repair_never_splits_the_canonical_from_its_hreflang() {
    let links = |fr: &str, en: &str| hreflang("fr", &format!("{SITE}{fr}")) + &hreflang("en", en);
    let (sent, mended) =
        (links("/fr", "/en?utm_source=x"), links("/fr/", &format!("{SITE}/en/?utm_source=x")));
    for (head, expected) in [
        (own("/fr") + &sent, own("/fr/") + &mended),
        (format!("<p>{}{sent}", own("/fr")), format!("{}{mended}<p>", own("/fr/"))),
        (
            own("/fr") + &own("/b/") + &links("/fr", "//en.test"),
            own("/fr") + &own("/b/") + &links("/fr", "//en.test"),
        ),
    ] {
        assert_eq!(run(page(&head), &context("/fr/"), Repair).1, page(&expected));
    }
}

#[test]
fn a_remedy_fits_the_mode_and_the_culprit() {
    let remedy = |html: &str, mode| {
        let finding = run(html, &Context { mode, ..context("/a/") }, mode).0.remove(0);
        remedy_for(finding.rule, finding.culprit(), finding.repaired)
    };
    assert!(remedy(&page(""), Verify).contains("html.mode"));
    for html in [page(""), page(&og_url(SITE))] {
        assert!(!remedy(&html, Repair).contains("html.mode"));
    }
    for (culprit, advice) in [
        ("<img>", "into the body"),
        ("Warning: x in /a.php on line 3", "display_errors"),
        ("\u{feff}", "byte order mark"),
        ("Array", "prints this text"),
        ("<body>", "inside the head"),
    ] {
        assert!(remedy(&page(&format!("{culprit}{OWN}")), Verify).contains(advice), "{culprit}");
    }
}

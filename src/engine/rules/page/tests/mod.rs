mod blame;
mod harm;
mod names;
mod signals;

use url::Url;

use crate::engine::finding::{Finding, RuleId, Severity};
use crate::engine::markup::html::{Scope, Tracker};
use crate::engine::markup::splice::Splice;
use crate::engine::policy::HtmlMode::{self, Inject, Repair, Verify};
use crate::engine::policy::Policy;
use crate::engine::rules::registry::remedy;
use crate::engine::rules::{Context, Directives, HeaderLinks, Subject, check, plan};

const POLICY: &str = r#"
site = { url = "https://www.example.test", aliases = ["example.test"] }
path.trailing_slash = "add"
html.allowed_hosts = ["partner.test"]
"#;
const OWN: &str = r#"<link rel="canonical" href="https://www.example.test/a/">"#;
const NOINDEX: &str = "<meta name=robots content=noindex>";

fn tag(href: &str) -> String {
    format!(r#"<link rel="canonical" href="{href}">"#)
}

fn hreflang(code: &str, href: &str) -> String {
    format!(r#"<link rel="alternate" hreflang="{code}" href="{href}">"#)
}

fn og_url(url: &str) -> String {
    format!(r#"<meta property="og:url" content="{url}">"#)
}

fn page(head: &str) -> String {
    format!("<!DOCTYPE html><head>{head}</head><body>")
}

fn context(path: &str) -> Context {
    let policy = Policy::from_toml(POLICY).unwrap();
    let url = Url::parse(&format!("https://www.example.test{path}")).unwrap();
    Context::on_site(&policy, Some(url.clone()), url.path(), url.query())
}

fn with_link(href: &str) -> Context {
    Context {
        links: HeaderLinks { canonicals: vec![href.to_owned()], ..HeaderLinks::default() },
        ..context("/a/")
    }
}

/// The findings, and the page as `mode` would send it.
fn run(html: impl AsRef<[u8]>, context: &Context, mode: HtmlMode) -> (Vec<Finding>, String) {
    let mut tracker = Tracker::new(Scope::Everything, None);
    tracker.push(html.as_ref());
    tracker.finish();
    let subject = Subject::new(tracker.document(), context, None);
    let plan = plan(&subject, mode);
    let found = check(&subject, &plan).into_iter().map(|it| it.finding).collect();
    (found, String::from_utf8_lossy(&Splice::apply(plan.edits, html.as_ref())).into_owned())
}

fn rules(html: &str, context: &Context) -> Vec<&'static str> {
    run(html, context, Verify).0.iter().map(|it| it.rule.name()).collect()
}

fn first(html: impl AsRef<[u8]>) -> Finding {
    run(html, &context("/a/"), Verify).0.remove(0)
}

#[test]
#[rustfmt::skip]
fn each_rule_fires_alone_and_spares_its_near_miss() {
    let (pixel, partner) = ("<noscript><img src=p></noscript>", tag("https://partner.test/"));
    let own_with = |more: &str| tag(&format!("https://www.example.test/a/{more}"));
    for (rule, firing, near_miss) in [
        ("META-OUTSIDE-HEAD", format!("<img>{OWN}"), format!("{OWN}<img>")),
        ("CANONICAL-CONFLICT", format!("{OWN}{partner}"), format!("{OWN}<!--{partner}-->")),
        ("CANONICAL-INVALID", tag("mailto:a@example.test"), own_with("\n")),
        ("CANONICAL-INVALID", tag(" "), tag("HTTPS://WWW.example.test:443/a/")),
        ("CANONICAL-INVALID", "<link rel=canonical>".into(), format!("{OWN}<link rel=icon>")),
        ("CANONICAL-INVALID", tag("https://"), OWN.into()),
        ("CANONICAL-IGNORED-ATTRIBUTE", OWN.replace('>', " media=a>"), OWN.replace('>', " id=a>")),
        ("CANONICAL-REDIRECTS", tag("http://www.example.test/a/"), own_with("?utm_source=x")),
        ("CANONICAL-REDIRECTS", tag("https://example.test/a"), OWN.into()),
        ("CANONICAL-OTHER-HOST", tag("https://staging.example.test/a/"), partner.clone()),
        ("CANONICAL-MISSING", "<title>t</title>".into(), NOINDEX.into()),
        ("CANONICAL-NOINDEX", format!("{NOINDEX}{partner}"), format!("{NOINDEX}{OWN}")),
        ("CANONICAL-RELATIVE", tag("/a/"), OWN.into()),
        ("CANONICAL-RELATIVE", tag("//www.example.test/a/"), OWN.into()),
        ("CANONICAL-RELATIVE", tag("./") + "<base href=/a/b>", format!("<base href=/b/>{OWN}")),
        ("CANONICAL-FRAGMENT", own_with("#top"), tag("https://partner.test/%23top")),
        ("CANONICAL-DUPLICATE", OWN.replace('"', "'") + OWN, format!("{OWN}<template>{OWN}")),
        ("HEAD-NEEDS-SCRIPTING", format!("{pixel}{OWN}"), format!("{OWN}{pixel}")),
        ("PAGE-UNCHECKED", "<meta charset=iso-2022-jp>".into(), format!("<meta charset=gbk>{OWN}")),
        ("CANONICAL-OTHER-PAGE", own_with("b/"), OWN.into()),
        ("CANONICAL-HOME", tag("https://www.example.test"), OWN.into()),
        ("HREFLANG-INVALID", hreflang("en-UK", "/b/") + OWN, hreflang("en-gb", "/b/") + OWN),
        ("HREFLANG-INVALID", hreflang("es", "/b/") + &hreflang("ES", "/c/") + OWN, hreflang("es", "/b/").repeat(2) + OWN),
        ("OG-URL-MISMATCH", og_url("http://example.test/a") + OWN, og_url("HTTPS://www.example.test/%61/") + OWN),
        ("HEAD-CLOSED-EARLY", format!("{OWN}<img><link rel=icon>"), format!("{OWN}<img><link rel=stylesheet><meta itemprop=a>")),
    ] {
        assert_eq!(rules(&page(&firing), &context("/a/?gclid=1")), [rule], "{firing}");
        assert_eq!(rules(&page(&near_miss), &context("/a/?gclid=1")), [""; 0], "{near_miss}");
    }
}

#[test]
fn paths_are_plain_unless_they_have_capitals_or_escaped_ascii() {
    for (path, href, expected) in [
        ("/About/", "/About/", &["URL-NOT-PLAIN"][..]),
        ("/a%20b/", "/a%20b/", &["URL-NOT-PLAIN"]),
        ("/%C3%B1B/", "/%C3%B1B/", &["URL-NOT-PLAIN"]),
        ("/a/?Q=%20", "/a/?Q=%20", &[]),
        ("/ni%C3%B1o/", "/ni%c3%b1o/", &[]),
        ("/ni%c3%b1o/", "/niño/", &[]),
    ] {
        let html = page(&tag(&format!("https://www.example.test{href}")));
        assert_eq!(rules(&html, &context(path)), expected, "{path}");
        assert_eq!(run(&html, &context(path), Repair).1, html);
    }
}

#[test]
fn headers_count_as_declarations() {
    assert_eq!(rules(&page(""), &with_link("https://www.example.test/a/")), [""; 0]);
    assert_eq!(rules(&page(OWN), &with_link("https://www.example.test/a/")), [""; 0]);
    assert_eq!(rules(&page(OWN), &with_link("https://partner.test/")), ["CANONICAL-CONFLICT"]);
    assert_eq!(rules(&page(""), &with_link("/a/")), ["CANONICAL-RELATIVE"]);
    let noindex = Context { header_robots: Directives::of("noindex"), ..context("/a/") };
    assert_eq!(rules(&page(""), &noindex), [""; 0]);
}

#[test]
fn a_file_with_no_address_is_judged_on_what_can_be_known() {
    for (head, expected) in [
        (tag("https://anywhere.test/"), &[][..]),
        (format!("{NOINDEX}{}", tag("https://anywhere.test/")), &[]),
        (format!("{OWN}{}", tag("/a/")), &["CANONICAL-RELATIVE"]),
        (format!("{OWN}{}", tag("/b/")), &["CANONICAL-CONFLICT", "CANONICAL-RELATIVE"]),
        (format!("{OWN}{}", tag("/")), &["CANONICAL-CONFLICT", "CANONICAL-RELATIVE"]),
    ] {
        assert_eq!(rules(&page(&head), &Context::default()), expected, "{head}");
    }
    let no_policy = Context { policy: None, ..context("/a/") };
    assert_eq!(rules(&page(&tag("https://partner.test/")), &no_policy), ["CANONICAL-OTHER-HOST"]);
}

#[test]
fn robots_directives_are_read_as_google_reads_them() {
    for (list, noindex, nofollow) in [
        ("index, follow", false, false),
        (" NONE ", true, true),
        ("noarchive noindex", true, false),
        ("max-image-preview:none", false, false),
        ("max-image-preview: none, nofollow", false, true),
        ("max-snippet:5 noindex", true, false),
        ("unavailable_after: Friday, 25-Jun-30 15:00:00 PST, noindex", true, false),
        ("otherbot: nofollow, noindex", false, false),
        ("otherbot: nofollow, Googlebot: noindex", true, false),
        ("noindexing", false, false),
    ] {
        let read = Directives::of(list);
        assert_eq!((read.noindex, read.nofollow), (noindex, nofollow), "{list}");
    }
}

#[test]
fn the_culprit_is_quoted_and_is_alike_across_pages() {
    let warning = "<br />\n<b>Warning</b>:  Undefined variable $id in <b>/srv/a.php</b> on line <b>37</b><br />\n";
    let php = "Warning: Undefined variable $id in /srv/a.php on line 37";
    for (source, quoted, culprit) in [
        ("<div class=c id=\"banner\">", "<div id=\"banner\">", "<div id=\"banner\">"),
        (
            "<IMG SRC='/p.gif?id=4&amp;token=s3'>",
            "<img src=\"/p.gif?id=4&token=***\">",
            "<img src=\"/p.gif\">",
        ),
        ("<div id=ad-7-5f3a9c1-h2>", "<div id=\"ad-7-5f3a9c1-h2\">", "<div id=\"ad-*\">"),
        ("<span id=''>", "<span>", "<span>"),
        ("</BR>", "</br>", "</br>"),
        ("\nArray \nmore", "the text \"Array\"", "Array"),
        ("\x1b[J\u{202e}", "the text \"<U+001B>[J<U+202E>\"", "<U+001B>[J<U+202E>"),
        ("\u{feff}", "byte order mark", "a stray byte order mark (BOM, U+FEFF)"),
        (warning, php, php),
        ("\nWarning: Undefined variable $id in /srv/a.php on line 37\n", php, php),
    ] {
        let finding = first(page(&format!("{source}{OWN}")));
        assert!(finding.message.contains(quoted), "{}", finding.message);
        assert_eq!(finding.culprit(), Some(culprit));
    }
}

#[test]
fn the_message_lists_what_was_lost() {
    let finding = first(page(&format!("<p><title>t</title>{NOINDEX}{OWN}")));
    assert_eq!(
        finding.message,
        "the canonical, robots and title tags land outside the head: <p> ends the head early"
    );
    let late = first(format!("{}<div hidden>{OWN}", page("<img>")));
    assert_eq!(
        late.message,
        "the canonical tag lands outside the head: the source has it after the <body> tag"
    );
    assert_eq!((late.severity, late.culprit()), (Severity::High, Some("canonical after <body>")));
    assert_eq!(
        first(format!("{}<title>b</title>", page(&format!("<title>a</title>{OWN}")))).severity,
        Severity::Low
    );
    assert_eq!(first(format!("{}<title>b</title>", page(OWN))).severity, Severity::High);
    let legacy = first(
        [&b"<head><meta charset=windows-1251><div id=\xec\xe8\xf0>"[..], OWN.as_bytes(), b"<body>"]
            .concat(),
    );
    assert!(legacy.message.contains("<div id=\"мир\">"), "{}", legacy.message);
}

#[test]
fn excerpts_are_short_and_keep_no_secret() {
    for len in [500, 5000] {
        let (before, after) =
            (format!("<link href='/s?token={}'>", "s".repeat(len)), "é".repeat(5000));
        let finding = first(page(&format!(
            "{before}<meta a=b><img src=/p?key=sss><a href=/?sig=sss>{after}\n{OWN}"
        )));
        let excerpt = finding.excerpt.unwrap();
        assert!(
            excerpt.before.ends_with("<meta a=b>") && !excerpt.before.contains("sss"),
            "{excerpt:?}"
        );
        assert_eq!(excerpt.marked, "<img src=/p?key=***>");
        assert!(
            excerpt.after.starts_with("<a href=/?sig=***>éé")
                && excerpt.after.chars().count() == 121
        );
    }
}

#[test]
fn an_excerpt_shows_the_line_above_only_if_it_is_a_comment() {
    for (above, shown) in [
        ("  <!-- Chat plugin -->", "<!-- Chat plugin -->\n"),
        ("<!--a--><meta name=csrf><!--b-->", ""),
    ] {
        assert_eq!(
            first(page(&format!("\n{above}\r\n  <div>{OWN}"))).excerpt.unwrap().before,
            shown
        );
    }
}

#[test]
fn inject_adds_one_tag_where_none_counts() {
    let other = tag("https://partner.test/?a=1&amp;b=2");
    for (head, expected) in [
        ("<title>t</title>".to_owned(), format!("<title>t</title>{OWN}")),
        (format!("<img>{other}{other}"), format!("{other}<img>{other}{other}")),
        (
            format!("<base href=/a/x><p>{}", tag("./")),
            format!("<base href=/a/x>{OWN}<p>{}", tag("./")),
        ),
        (tag(""), format!("{}{OWN}", tag(""))),
        (OWN.replace('>', " lang=en>"), format!("{}{OWN}", OWN.replace('>', " lang=en>"))),
    ] {
        assert_eq!(run(page(&head), &context("/a/?utm_source=x"), Inject).1, page(&expected));
    }
    let pasted = format!("{}{other}", page(""));
    assert_eq!(run(&pasted, &context("/a/"), Repair).1, format!("{}{other}", page(OWN)));
    assert_eq!(
        run(page(""), &context("/a/?b=1&c='"), Inject).1,
        page(&tag("https://www.example.test/a/?b=1&amp;c=%27"))
    );
}

#[test]
fn repair_moves_drops_and_rewrites() {
    let (title, spanish) = ("<title>é</title>", "<link rel=alternate hreflang=es href=//es.test/>");
    for (head, expected) in [
        (
            format!("<p>{title}{spanish}{OWN}<title>2</title>"),
            format!("{OWN}{title}{spanish}<p><title>2</title>"),
        ),
        (format!("{OWN}\n{OWN}<p>{}", tag("/a")), format!("{OWN}\n<p>")),
        (
            "<link href=/a#x rel=canonical>".into(),
            "<link href=\"https://www.example.test/a/\" rel=canonical>".into(),
        ),
        (
            format!("<p>{}", tag("http://example.test/b")),
            format!("{}<p>", tag("https://www.example.test/b/")),
        ),
        (format!("<p>&am{}p;", tag("/a")), format!("{OWN}<p>&am{OWN}p;")),
        (format!("<p>{NOINDEX}{title}{OWN}"), format!("{title}<p>{NOINDEX}{OWN}")),
    ] {
        assert_eq!(run(page(&head), &context("/a/"), Repair).1, page(&expected));
    }
}

#[test]
fn nothing_is_guessed_at() {
    for (head, context) in [
        (tag("https://partner.test/story"), context("/a/")),
        (tag("//partner.test/story"), context("/a/")),
        (tag("https://www.example.test/b/"), context("/a/")),
        (format!("{}{}", tag("/b/"), tag("/a/")), context("/a/")),
        (format!("<p>{}{OWN}", tag("/b/")), context("/a/")),
        (NOINDEX.into(), context("/a/")),
        (format!("<p>{NOINDEX}"), context("/a/")),
        (String::new(), Context { header_robots: Directives::of("none"), ..context("/a/") }),
        (String::new(), with_link("https://www.example.test/a/")),
        (tag("/a/"), with_link("https://www.example.test/b/")),
        (String::new(), Context { may_inject: false, ..context("/a/") }),
    ] {
        for mode in [Inject, Repair] {
            assert_eq!(run(page(&head), &context, mode).1, page(&head));
        }
    }
}

#[test]
fn an_edit_keeps_the_charset_within_reach() {
    let ending_at = |end: usize| {
        let rest = "<!DOCTYPE html><title>t</title><meta charset=utf-8>";
        format!("{}{rest}<body>", "x".repeat(end - rest.len()))
    };
    let edited = |end| run(ending_at(end), &context("/a/"), Repair).1;
    assert!(edited(1024 - OWN.len()).starts_with(&format!("{OWN}<title>")));
    assert_eq!(edited(1025 - OWN.len()), ending_at(1025 - OWN.len()));
    assert_eq!(edited(1024), ending_at(1024));
    assert!(edited(1025).starts_with(OWN));
    let long_title =
        format!("x<head><meta charset=utf-8><title>{}</title><body>", "t".repeat(1024));
    assert_eq!(run(&long_title, &context("/a/"), Repair).1, format!("{OWN}{long_title}"));
}

#[test]
fn mended_findings_are_reported_as_repaired() {
    let harmless = "<meta name=robots content=max-snippet:5>";
    for (head, mode, repaired) in [
        (String::new(), Verify, false),
        (String::new(), Inject, true),
        (format!("<p>{OWN}"), Inject, true),
        (format!("<p><title>t</title>{OWN}"), Inject, false),
        (format!("<p><title>t</title>{harmless}{OWN}"), Repair, true),
        (format!("<p><title>t</title>{NOINDEX}"), Repair, false),
        (format!("{OWN}<p>{harmless}"), Repair, false),
        (tag("/a"), Inject, false),
        (tag("/a#top"), Repair, true),
        (format!("{OWN}{OWN}"), Repair, true),
        (format!("{OWN}{}", tag("http://example.test/a/")), Repair, true),
    ] {
        let found = run(page(&head), &context("/a/"), mode).0;
        assert!(
            !found.is_empty() && found.iter().all(|it| it.repaired == repaired),
            "{head}: {found:#?}"
        );
    }
}

#[test]
fn every_rule_has_a_remedy() {
    assert!(RuleId::ALL.iter().all(|&rule| remedy(rule).ends_with('.')));
}

//! What a crawl says of hreflang, sitemaps, robots.txt and equal content.

use crate::support::site::{clean, configured, findings, links, not_found, page, run};
use crate::support::{Message, Origin, Run, SITE, redirect, reply};

fn audit(origin: &Origin, keys: &str, flags: &str) -> Run {
    run(configured(origin, keys).path(), &format!("audit -c canonry.toml --format json {flags}"))
}

fn sitemap(before: &str, paths: &str) -> Vec<u8> {
    let entries: String =
        paths.split_whitespace().map(|it| format!("<url><loc>{SITE}{it}</loc></url>")).collect();
    let xml = format!("{before}<?xml version=\"1.0\"?><urlset>{entries}</urlset>");
    reply(200, "content-type: application/xml", xml)
}

/// A page at `path` whose alternates are pairs such as "en=/a/".
fn translated(path: &str, alternates: &str) -> Vec<u8> {
    let pairs = alternates.split_whitespace().filter_map(|it| it.split_once('='));
    let tag = |(code, to)| format!("<link rel=alternate hreflang={code} href='{SITE}{to}'>");
    page(&pairs.map(tag).collect::<String>(), &format!("{SITE}{path}"), "")
}

fn noindex() -> Vec<u8> {
    page("<meta name=robots content=noindex>", "", "")
}

fn bilingual(request: &Message) -> Vec<u8> {
    match request.target() {
        "/" => clean("/", &links("/sound/ /lonely/ /stale/ /lost/ /tracked/")),
        path @ ("/sound/" | "/es/sound/") => {
            translated(path, "en=/sound/ es=/es/sound/ x-default=/choose/")
        }
        "/choose/" => redirect(302, "/sound/"),
        "/lonely/" => translated("/lonely/", "en=/lonely/ es=/es/lonely/"),
        "/es/lonely/" => translated("/es/lonely/", "es=/es/lonely/"),
        "/stale/" => translated("/stale/", "en=/stale/ es=/es/old/"),
        "/es/old/" => redirect(301, "/es/sound/"),
        "/lost/" => translated("/lost/", "en=/lost/ es=/es/lost/"),
        "/tracked/" => translated("/tracked/", "en=/tracked/ es=/es/sound/?utm_source=x"),
        "/es/sound/?utm_source=x" => clean("/es/sound/", ""),
        _ => not_found(),
    }
}

#[test]
fn alternates_are_fetched_and_judged_in_each_page_s_one_object() {
    let origin = Origin::new(bilingual);
    let crawl = audit(&origin, "", "--crawl");
    let expected = [
        "/lonely/ HREFLANG-NO-RETURN",
        "/lost/ HREFLANG-TARGET",
        "/stale/ HREFLANG-TARGET",
        "/tracked/ HREFLANG-TARGET",
    ];
    assert_eq!((findings(&crawl), crawl.code), (expected.map(String::from).into(), 1));
    assert_eq!(crawl.json().iter().filter(|it| it["page"] == format!("{SITE}/lonely/")).count(), 1);
    assert_eq!(findings(&audit(&origin, "", &format!("{SITE}/lonely/"))), expected[..1]);
}

#[test]
fn a_listed_url_must_be_its_own_indexable_canonical() {
    let origin = Origin::new(|request| match request.target() {
        "/sitemap.xml" => sitemap("", "/ /hidden/ /copy/ /?utm_source=x"),
        "/hidden/" => noindex(),
        "/" | "/copy/" | "/?utm_source=x" => clean("/", ""),
        _ => not_found(),
    });
    let mut found = findings(&audit(&origin, "", "--sitemap"));
    found.retain(|it| it.contains("SITEMAP"));
    let expected = ["/?utm_source=x", "/copy/", "/hidden/"];
    assert_eq!(found, expected.map(|path| format!("{path} SITEMAP-NOT-CANONICAL")));
}

#[test]
fn equal_content_is_reported_on_each_indexable_url() {
    let origin = Origin::new(|request| {
        let text =
            "The same long paragraph about rye bread, which has more than enough words. ".repeat(3);
        match request.target() {
            "/" => clean("/", &links("/rye/ /bread/rye/ /print/ /wheat/")),
            path @ ("/rye/" | "/bread/rye/") => clean(path, &text),
            "/print/" => clean("/rye/", &text),
            "/wheat/" => clean("/wheat/", &text.replace("rye", "wheat")),
            _ => not_found(),
        }
    });
    let mut found = findings(&audit(&origin, "", "--crawl"));
    found.retain(|it| it.contains("DUPLICATE"));
    assert_eq!(found, ["/bread/rye/ DUPLICATE-CONTENT", "/rye/ DUPLICATE-CONTENT"]);
}

#[test]
fn a_sitemap_after_a_php_warning_is_a_finding_and_is_still_read() {
    let origin = Origin::new(|request| match request.target() {
        "/wp-sitemap.xml" => {
            sitemap("<br />\n<b>Warning</b>: oops in <b>/a.php</b> on line <b>3</b><br />\n", "/a/")
        }
        "/a/" => page("", "", ""),
        _ => not_found(),
    });
    let crawl = audit(&origin, "", "--sitemap");
    assert_eq!(findings(&crawl), ["/a/ CANONICAL-MISSING", "/wp-sitemap.xml SITEMAP-INVALID"]);
    assert!(crawl.code == 1 && crawl.stdout.contains("oops"), "{}", crawl.stdout);
}

#[test]
fn a_feed_is_a_sitemap_and_one_without_urls_is_a_failure() {
    let origin = Origin::new(|request| match request.target() {
        "/robots.txt" => reply(200, "", format!("Sitemap: {SITE}/feed\nSitemap: {SITE}/empty.xml")),
        "/feed" => reply(
            200,
            "",
            format!("<rss><channel><item><link>{SITE}/a/</link></item></channel></rss>"),
        ),
        "/empty.xml" => sitemap("", ""),
        "/index.xml" => reply(
            200,
            "",
            format!("<sitemapindex><sitemap><loc>{SITE}/empty.xml</loc></sitemap></sitemapindex>"),
        ),
        "/away.xml" => reply(200, "", "https://other.test/a\n"),
        path => clean(path, ""),
    });
    let found = audit(&origin, "", "--sitemap");
    assert_eq!((found.code, found.json().len()), (0, 1), "{}", found.stderr);
    for (path, cause) in [("empty", "no URL"), ("index", "no URL"), ("away", "another site")] {
        let crawl = audit(&origin, "", &format!("--sitemap {SITE}/feed {SITE}/{path}.xml"));
        assert!(crawl.code == 2 && crawl.stderr.contains(cause), "{path}: {}", crawl.stderr);
    }
}

#[test]
fn a_robots_file_on_another_site_is_no_consent() {
    let origin = Origin::new(|request| match request.target() {
        "/robots.txt" => redirect(301, "https://other.test/robots.txt"),
        path => clean(path, ""),
    });
    let crawl = audit(&origin, "", "--crawl");
    assert!(crawl.code == 2 && crawl.stderr.contains("another site"), "{}", crawl.stderr);
    assert_eq!(origin.requests().len(), 1);
    let forced = audit(&origin, "", "--crawl --ignore-robots");
    assert!(forced.code == 0 && forced.stderr.contains("not read"), "{}", forced.stderr);
}

#[test]
fn a_robots_file_that_shuts_google_out_is_a_finding() {
    let origin = Origin::new(|request| match request.target() {
        "/robots.txt" => reply(200, "", "User-agent: Googlebot\nDisallow: /"),
        path => clean(path, ""),
    });
    assert_eq!(findings(&audit(&origin, "", "--crawl")), ["/robots.txt SITE-NOINDEX"]);
}

#[test]
fn a_refresh_and_a_raw_location_are_followed_and_the_cdn_s_links_are_not() {
    let origin = Origin::new(|request| match request.target() {
        "/" => page("<meta http-equiv=refresh content='0; url=/en/'>", "", ""),
        "/en/" => clean("/en/", &links("/ /child /cdn-cgi/l/email-protection#4a")),
        "/child" => {
            b"HTTP/1.1 302 Found\r\nlocation: /ni\xF1o/\r\ncontent-length: 0\r\n\r\n".into()
        }
        path @ "/ni%F1o/" => clean(path, ""),
        _ => not_found(),
    });
    let public = format!("audit --crawl --format json {}/child", origin.url());
    let raw = run(tempfile::tempdir().unwrap().path(), &public);
    assert!(raw.stderr.contains("/ni%F1o/"), "{}", raw.stderr);
    let crawl = audit(&origin, "", "--crawl");
    assert_eq!(findings(&crawl), ["/ LINK-REDIRECTS", "/child LINK-REDIRECTS"]);
    assert!(crawl.stdout.contains(&format!("a refresh to {SITE}/en/")), "{}", crawl.stdout);
}

#[test]
fn a_shop_s_account_pages_are_judged_only_when_asked_for() {
    let origin = Origin::new(|request| match request.target() {
        "/" => clean("/", &links("/my-account/lost-password/")),
        "/robots.txt" => not_found(),
        _ => page("<meta name=robots content=noindex>", &format!("{SITE}/my-account/"), ""),
    });
    let audit = |flags: &str| findings(&audit(&origin, "site.preset = 'wordpress'", flags));
    assert_eq!(audit("--crawl"), [""; 0]);
    assert_ne!(audit(&format!("{SITE}/my-account/lost-password/")), [""; 0]);
}

#[test]
fn an_ignored_finding_is_left_out_of_the_output_and_the_exit_status() {
    let ignore = "ignore = [{ rules = ['HREFLANG-TARGET'] }, { paths = ['/lonely/'] }]";
    let crawl = audit(&Origin::new(bilingual), ignore, "--crawl");
    assert_eq!((findings(&crawl), crawl.code), (vec![], 0));
}

#[test]
fn the_html_format_is_the_proxy_s_report() {
    let origin = Origin::new(|request| match request.target() {
        "/" => clean("/", &links("/a/ /gone/")),
        "/a/" => page("<div id='</title><script>'></div>", &format!("{SITE}/a/"), ""),
        _ => not_found(),
    });
    let report = run(configured(&origin, "").path(), "audit -c canonry.toml --crawl --format html");
    assert_eq!(report.code, 1);
    for text in
        ["<!doctype html>", "META-OUTSIDE-HEAD", "LINK-BROKEN", "/gone/", "www.example.test"]
    {
        assert!(report.stdout.contains(text), "{text}");
    }
    assert!(!report.stdout.contains("<script>"));
}

#[test]
fn a_hidden_section_that_the_sitemap_lists_is_one_high_entry() {
    let origin = Origin::new(|request| match request.target() {
        "/sitemap.xml" => {
            sitemap("", &(0..36).map(|n| format!("/product/{n}/ /es/ ")).collect::<String>())
        }
        "/es/" => translated("/es/", "es=/es/ en=/product/1/"),
        "/robots.txt" => not_found(),
        _ => noindex(),
    });
    let table =
        run(configured(&origin, "").path(), "audit -c canonry.toml --sitemap --fail-on high");
    assert_eq!(
        (table.code, &*table.stderr),
        (1, "Checked 37 pages: 1 high.\n"),
        "{}",
        table.stdout
    );
    for text in
        ["high[SITEMAP-NOT-CANONICAL]", "36 pages under /product/", "also causes HREFLANG-TARGET"]
    {
        assert_eq!(table.stdout.matches(text).count(), 1, "{text}: {}", table.stdout);
    }
    assert_eq!(audit(&origin, "", "--sitemap").json()[0]["findings"][0]["severity"], "high");
}

#[test]
fn the_rules_about_the_map_and_robots_txt_apply_to_a_crawl() {
    let origin = Origin::new(|request| match request.target() {
        "/robots.txt" => reply(200, "", "User-agent: *\nDisallow: /shop/"),
        "/sitemap.xml" => sitemap("", "/ /shop/hat/ /back/"),
        "/" => clean("/", &links("/old/ /moved/ /shop/cart/")),
        "/moved/" => redirect(302, "/nowhere/"),
        _ => not_found(),
    });
    let folder = configured(&origin, "redirect.maps = ['moves.csv']");
    std::fs::write(folder.path().join("moves.csv"), "/old/,/gone/\n/back/,/\n").unwrap();
    let table = run(folder.path(), "audit -c canonry.toml --crawl --sitemap").stdout;
    let mut heads = Vec::from_iter(table.lines().filter_map(|it| Some(it.split_once("]: ")?.0)));
    heads.sort_unstable();
    let expected = [
        "high[MAP-TARGET-BROKEN",
        "low[LINK-REDIRECTS",
        "medium[LINK-BROKEN",
        "medium[MAP-HIDES-PAGE",
        "medium[ROBOTS-BLOCKED",
    ];
    assert_eq!(heads, expected, "{table}");
}

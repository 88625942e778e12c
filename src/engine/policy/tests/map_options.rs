//! A row's optional columns, and which of several spellings and rows wins.

use http::Method;

use super::SITE;
use super::links::assert_links;
use super::map::{PRESET, SLASH, answer, assert_map, try_map};
use crate::engine::policy::{Respell, Target};

/// Each answer is for a URL that the origin does not have; empty if its 404 stands.
#[track_caller]
fn assert_if_missing(keys: &str, rows: &str, cases: &[(&str, &str)]) {
    let policy = try_map(keys, rows).unwrap();
    for (path, expected) in cases {
        assert_eq!(answer(&policy, Method::GET, path), "", "{path}");
        let found = policy.if_missing(Target::parse(&format!("{SITE}{path}")).unwrap());
        let found =
            found.map(|it| format!("{} {}", it.status.as_u16(), it.location.unwrap_or_default()));
        assert_eq!(found.unwrap_or_default().replace(SITE, "").trim(), *expected, "{path}");
    }
}

#[test]
fn rows_for_missing_pages_wait_for_the_origin() {
    let rows = "/shop/keep/* -\n/shop/* /shop 302 | missing\n/old /via | missing\n/via /new\n\
        /x/* - 410 | missing\n/* / | missing\n/ /en/";
    let cases = [
        ("/shop/a/?q=1", "302 /shop/?q=1"),
        ("/shop/", ""),
        ("/shop/keep/a/", ""),
        ("/old/", "301 /new/"),
        ("/x/a/", "410"),
        ("/other/", "301 /en/"),
        ("/en/", ""),
        ("/wp-content/uploads/a.jpg", ""),
    ];
    assert_if_missing(PRESET, rows, &cases);
    let policy = try_map(SLASH, rows).unwrap();
    assert_links(&policy, "@/", Respell::Final, &[("/old/", ""), ("/via/", "/new/")]);
    let (_, trace) = policy.explain(&Method::GET, &format!("{SITE}/shop/a"));
    assert!(trace.steps().last().unwrap().detail().starts_with("m:2: may follow"));
}

#[test]
fn missing_targets_never_send_a_visitor_on_without_end() {
    let cases = [("/a/", "301 /en/a/"), ("/en/a/", ""), ("/", "301 /en/"), ("/en/", "")];
    assert_if_missing(SLASH, "/* /en/* | missing", &cases);
    let cases = [("/a", "301 /a.html"), ("/a.html", "")];
    assert_if_missing("", "^/(.+)$ /$1.html | missing", &cases);
    assert_if_missing("", "^/(.+)/[^/]+$ /$1 | missing", &[("/a/b/c", "301 /a/b"), ("/a", "")]);
    assert_if_missing("", "/a/* /b/* | missing\n/b/* /a/* | missing", &[("/a/x", "")]);
    assert_if_missing("", "/a /b\n/b /a | missing", &[("/b", "")]);
}

#[test]
fn the_query_column() {
    let rows = r"/k /t?a=1
        /m /t?a=1 | ,merge
        /d /t?a=1 | ,drop
        /e?id=7 /t | ,exact
        /e /plain | ,exact
        ^/r\.php\?id=(\d+)$ /item/$1 | ,regex
        ^/old/(.*)$ /new/$1 | ,regex
        ^/s\?q=([^&]*) /find?s=$1 | ,regex
        /jobs mailto:jobs@example.test";
    let cases = [
        ("/k?a=2&b", "/t?a=1&a=2&b"),
        ("/m?a=2&b", "/t?a=1&b"),
        ("/d?a=2&b", "/t?a=1"),
        ("/e?id=7", "/t"),
        ("/e?id=7&b", ""),
        ("/e", "/plain"),
        ("/e?sid=1", "/plain"),
        ("/r.php?id=12", "/item/12"),
        ("/r.php?id=12&b", ""),
        ("/old/a%26b?x=%7e+1&y[]=%2f", "/new/a%26b?x=%7e+1&y[]=%2f"),
        ("/s?q=a%26b+c&z", "/find?s=a%26b+c"),
        ("/jobs?bcc=x", "mailto:jobs@example.test"),
    ];
    assert_map("[query]\nremove = ['sid']", rows, &cases);
    assert!(try_map("", "/a /b | ,regex").is_err() && try_map("", "/{a}/x mailto:{a}").is_err());
}

#[test]
fn the_match_column() {
    let rows = "/Any /1 | ,,nocase\n/Own /2\n/Dir/* /3/* | ,,nocase\n^/Ü/(.+)$ /4/$1\n\
        /s/ /5 | ,,slash\n/p/* /6/* | ,,slash\n^/r$ /7 | ,,slash\n/t/{x} /8 | ,,slash";
    let cases = [
        ("/aNY", "/1"),
        ("/Own", "/2"),
        ("/own", ""),
        ("/dIR/A", "/3/A"),
        ("/%C3%9C/a", "/4/a"),
        ("/s/", "/5"),
        ("/s", ""),
        ("/p/", "/6/"),
        ("/p", ""),
        ("/r/", ""),
        ("/t/a", "/8"),
        ("/t/a/", ""),
    ];
    assert_map("", rows, &cases);
    let cases = [("/Up/", "/a/"), ("/up/", ""), ("/s", "/b/")];
    assert_map(PRESET, "/Up /a | ,,case\n/s/ /b | ,,slash", &cases);
    let rows = "^/a/x /1\n/a/x /2 | ,,ordered\n/a/y /3 | ,,ordered\n/a/y?q /4 | ,,ordered\n/a/* /5";
    assert_map("", rows, &[("/a/x", "/1"), ("/a/y?q", "/3?q")]);
}

#[test]
fn a_dash_leaves_urls_to_the_origin() {
    let rows = "^/shop/help/ - | ,,slash\n/shop/cart -\n^/shop/(.+)$ /store/$1 308";
    let cases =
        [("/shop/help/a/", ""), ("/shop/cart", "/shop/cart/"), ("/shop/help", "308 /store/help/")];
    assert_map(SLASH, rows, &cases);
    assert_eq!(answer(&try_map(SLASH, rows).unwrap(), Method::POST, "/shop/cart/"), "");
}

#[test]
fn a_row_for_the_home_page_leaves_other_pages_alone() {
    for rows in ["/ /en/", "^/$ /en/", r"^/(index\.php)?$ /en/", r"^/(\?.*)?$ /en/$1 | ,regex"] {
        let cases =
            [("/", "/en/"), ("/?gclid=1", "/en/?gclid=1"), ("/?s=", ""), ("/?page_id=2", "")];
        assert_map(PRESET, rows, &cases);
    }
    assert_map(PRESET, "/?p=7 /seven/", &[("/?p=7&page=2", "/seven/?page=2")]);
    assert_map(PRESET, "/* https://new.test/*", &[("/?p=7", "https://new.test/?p=7")]);
}

#[test]
fn punctuation_and_accents_match_in_either_form() {
    let rows = "/q&a /1\n/c++ /2\n/a%40b /3\n/r&d/* /4/*\n/x%2By/{n} /5/{n}\n^/m;n/(.+),(.+)$ /6/$2/$1\n\
        /u\u{308}ber /7\n/\u{30AB}\u{3099}/* /8/*\n^/n\u{303}/(.+)$ /9/$1\n/é /10\n/a/b /11";
    let cases = [
        ("/q%26a", "/1"),
        ("/c%2B%2b", "/2"),
        ("/a@b", "/3"),
        ("/r%26d/a%2Bb+c", "/4/a%2Bb+c"),
        ("/x+y/a%3Db", "/5/a%3Db"),
        ("/m%3Bn/%26a%2Cb%40", "/6/b%40/%26a"),
        ("/%C3%BCber", "/7"),
        ("/u%CC%88ber", "/7"),
        ("/%E3%82%AC/a", "/8/a"),
        ("/%C3%B1/e%CC%81", "/9/e%CC%81"),
        ("/n%CC%83/a", "/9/a"),
        ("/e%CC%81", "/10"),
        ("/a%2Fb", ""),
    ];
    assert_map("", rows, &cases);
}

#[test]
fn the_pattern_that_fits_as_sent_wins() {
    let rows =
        "^/v/(\\d+)$ /video/$1\n^/v/(\\d+)/$ /list/$1\n/t/{a} /1\n/t/{b}/ /2\n/u/{a} /3\n/u/* /4";
    let cases = [
        ("/v/5/", "/list/5"),
        ("/v/5", "/video/5"),
        ("/t/x/", "/2"),
        ("/t/x", "/1"),
        ("/u/x/", "/3"),
    ];
    assert_map("", rows, &cases);
    let rows = "/US/{x} /america/{x}\n/us/{x} /about/{x}\n^/A/(.+) /1\n^/a/(.+) /2\n/B/* /3\n/b/* /4\n\
        /Shop/Hats/ /shop/hats/\n/Shop/Keep /Shop/Keep\n/shop/* /store/*";
    let cases = [
        ("/us/team/", "/about/team/"),
        ("/US/team/", "/america/team/"),
        ("/Us/team/", "/america/team/"),
        ("/a/x/", "/2/"),
        ("/b/x/", "/4/"),
        ("/shop/hats/", "/store/hats/"),
        ("/Shop/Hats/", "/store/hats/"),
        ("/Shop/Keep/", ""),
    ];
    assert_map(PRESET, rows, &cases);
    assert_eq!(try_map(PRESET, rows).unwrap().warnings(), [""; 0]);
}

#[test]
fn a_name_may_take_only_digits_and_doubtful_rows_draw_a_warning() {
    let rows = "/{year:digits}/{month:digits}/{slug}/ /{slug}/?y={year}";
    assert_map("", rows, &[("/2019/05/a/", "/a/?y=2019"), ("/shop/page/2/", "")]);
    for (rows, count) in [
        (rows, 0),
        ("/{year}/{month}/{slug}/ /{slug}/", 1),
        ("/{year}/{month}/{slug}/ /{slug}/ | missing", 0),
        ("/event/([0-9]+) /events/$1", 1),
        ("/tag/(.*) /", 1),
        ("/wiki/Rust_(language) /rust", 0),
    ] {
        assert_eq!(try_map("", rows).unwrap().warnings().len(), count, "{rows}");
    }
}

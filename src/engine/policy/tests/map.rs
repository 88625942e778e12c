use http::{Method, StatusCode};

use super::links::assert_links;
use super::{SITE, policy};
use crate::engine::policy::{MapRow, Policy, PolicyError, Respell, RowOptions, Target};

pub(super) const SLASH: &str = "[path]\ntrailing_slash = 'add'\nindex_files = ['index.php']\n";
pub(super) const PRESET: &str = "preset = 'wordpress'\n";

/// One row a line: from, to and perhaps a status, with spaces between. After ` | ` come the cells
/// `when`, `query` and `match`, with commas between.
pub(super) fn try_map(keys: &str, rows: &str) -> Result<Policy, PolicyError> {
    let rows = rows.lines().map(|line| {
        let (line, options) = line.split_once(" | ").unwrap_or((line, ""));
        let (cells, mut options) = (Vec::from_iter(line.split_whitespace()), options.split(','));
        let options = RowOptions::parse([(); 3].map(|()| options.next().unwrap_or("")));
        let row = MapRow::new(cells[0], cells[1]).options(options.unwrap());
        cells.get(2).map_or(row.clone(), |status| row.status(status.parse::<StatusCode>().unwrap()))
    });
    policy(keys).with_map("m", rows)
}

pub(super) fn answer(policy: &Policy, method: Method, url: &str) -> String {
    let url = if url.starts_with('/') { format!("{SITE}{url}") } else { url.to_owned() };
    let decision = policy.decide(&method, &url);
    let status = decision.status().filter(|&it| it != 301).map(|it| format!("{} ", it.as_u16()));
    let location = decision.location().unwrap_or_default().replace(SITE, "");
    (status.unwrap_or_default() + &location).trim().to_owned()
}

/// Each answer is the status unless 301, and the target; empty for a URL that is passed on.
#[track_caller]
pub(super) fn assert_map(keys: &str, rows: &str, cases: &[(&str, &str)]) {
    let policy = try_map(keys, rows).unwrap();
    for (url, expected) in cases {
        assert_eq!(answer(&policy, Method::GET, url), *expected, "{url}");
    }
}

#[test]
fn five_kinds_of_row() {
    let rows = r"/a*(b):c /literal*$1{x}
        /item.php?id=7&c=a+b /seven
        /blog/* /news/*
        /{year}/{month}/{id}-{slug}.html /{slug}/?id={id}
        /{lang}/docs/* https://docs.test/{lang}/*
        ^/p/(\d+)(?<rest>/x)?$ /post/$1a${rest}$$";
    let cases = [
        ("/a*(b):c", "/literal*$1%7Bx%7D"),
        ("/ax(b):c", ""),
        ("/item.php?x=%7e&c=a%20b&id=8&id=%37&y", "/seven?x=%7e&y"),
        ("/item.php?id=7", ""),
        ("/blog", "/news"),
        ("/blog/", "/news/"),
        ("//blog//A/b%2Fc/", "/news/A/b%2Fc/"),
        ("/blogs", ""),
        ("/2019/05/1&2-a-b.html", "/a-b/?id=1%262"),
        ("/2019/05/x/1-a.html", ""),
        ("/es/docs", "https://docs.test/es"),
        ("/es/docs/a/", "https://docs.test/es/a/"),
        ("/p/12/", "/post/12a$"),
        ("/p//12/x", "/post/12a/x$"),
        ("/p/x", ""),
    ];
    assert_map("", rows, &cases);
}

#[test]
fn spelling() {
    let rows = "/año /year\n/old /one\n/old/ /two\n/x/index.php /three\n/y/ /four\n^/caf%c3%a9/(\\w+)$ /c/$1";
    let cases = [
        ("/a%c3%b1o/", "/year/"),
        ("/A%C3%91O/", ""),
        ("/old", "/one/"),
        ("/old/", "/two/"),
        ("/%6Fld//", "/one/"),
        ("/x/index.php", "/three/"),
        ("/y/index.php", "/four/"),
        ("/caf%C3%A9/ni%C3%B1o", "/c/ni%C3%B1o/"),
    ];
    assert_map(SLASH, rows, &cases);
    for keys in [PRESET, "[path]\nlowercase = true\ntrailing_slash = 'add'"] {
        let rows = "/año /year\n/Dup /a\n/dup /b\n/Blog/* /n/*\n/t/{x} /u/{x}\n/Up /up";
        let cases = [
            ("/A%C3%91O", "/year/"),
            ("/Dup", "/a/"),
            ("/dup", "/b/"),
            ("/bLOG/a", "/n/a/"),
            ("/T/a", "/u/a/"),
            ("/UP/", "/up/"),
            ("/up/", ""),
        ];
        assert_map(keys, rows, &cases);
    }
}

#[test]
fn hosts() {
    let rows = "http://www.example.test/own /o\nhttps://example.test/bare /b\n/keep /everywhere\n\
        http://a.old.test/keep /keep2\nhttps://a.old.test/* /a/* 302\n/via http://example.test/bare\n/cdn //cdn.old.test/x";
    let cases = [
        ("http://example.test/own", "/o"),
        ("http://example.test/bare", "/b"),
        ("/bare", ""),
        ("/keep", "/everywhere"),
        ("http://www.a.old.test/keep", "/keep2"),
        ("http://a.old.test/x?q", "302 /a/x?q"),
        ("http://b.old.test/x", "/x"),
        ("/via", "/b"),
        ("/cdn", "https://cdn.old.test/x"),
    ];
    assert_map("", rows, &cases);
    let cases = [("http://a.old.test/x", "302 /x"), ("http://a.old.test/y", "302 /z")];
    assert_map("", "http://a.old.test/* /* 302\n/y/ /z\nhttp://a.old.test/y /y 302", &cases);
}

#[test]
fn order() {
    let rows = "^/a/(b|c)$ /regex\n/a/* /prefix\n/a/b /literal\n/a/b?x=1 /one\n/a/b?y=2&x=1 /two\n/a/keep /a/keep";
    let cases = [
        ("/a/b?y=2", "/literal?y=2"),
        ("/a/b?x=1", "/one"),
        ("/a/b?x=1&z&y=2", "/two?z"),
        ("/a/c", "/regex"),
        ("/a/d", "/prefix"),
        ("/a/keep", ""),
    ];
    assert_map("", rows, &cases);
    assert_map("", "^/(.+)/$ /$1\n/a/* /b/*", &[("/x/", "/x"), ("/a/x", "/b/x")]);
}

#[test]
fn a_chain_is_one_hop() {
    let rows = "/a /b?x=1#one\n/b /c\n/t /u 307\n/u /a\n/v /t 308\n/g /h\n/h - 410\n/e /f#own\n/f https://other.test/é?k 302";
    let keys = format!("{SLASH}[query]\nremove = ['sid']");
    let cases = [
        ("http://example.test/a?sid=1&b=%2f", "/c/?x=1&b=%2f#one"),
        ("/v", "307 /c/?x=1#one"),
        ("/g", "410"),
        ("/e?q", "302 https://other.test/%C3%A9?k&q#own"),
    ];
    assert_map(&keys, rows, &cases);
    assert_map("[redirect]\nstatus = 302", "/a /b\n/c /d 301", &[("/a", "302 /b"), ("/c", "/d")]);
    let decision = try_map(&keys, rows).unwrap().decide(&Method::GET, &format!("{SITE}/b?gclid=1"));
    assert_eq!(decision.canonical(), Some(&*format!("{SITE}/c/")));
}

#[test]
fn a_request_that_is_already_the_target_stays() {
    let rows = "/same /same 302\n/slash/ /slash\n/q /q?page=1\n/f /f#top\n/shop/* /shop/";
    let cases = [
        ("/same/", ""),
        ("/same", "/same/"),
        ("/slash/", ""),
        ("/q/", "/q/?page=1"),
        ("/q/?a&page=1", ""),
        ("/f/", ""),
        ("/shop/x", "/shop/"),
        ("/shop/", ""),
    ];
    assert_map(SLASH, rows, &cases);
    let policy = try_map("", "/a /a?utm_source=x").unwrap();
    assert!(!policy.may_inject("/a", Some("utm_source=x")) && policy.may_inject("/b", None));
}

#[test]
fn captured_text_cannot_leave_its_place() {
    let rows =
        "/go/* /*\n^/r(.*)$ /$1\n/out/{a}.html https://other.test/dir/{a}/x\n/s/* /search?q=*";
    let cases = [
        ("/go//evil.test/", "/evil.test/"),
        ("/go/%5Cevil.test", "/%5Cevil.test"),
        ("/r/evil.test", "/evil.test"),
        ("/out/...html", ""),
        ("/out/a%3Fb%23%0D%0A.html", "https://other.test/dir/a%3Fb%23%0D%0A/x"),
        ("/s/a+b&c", "/search?q=a%2Bb%26c"),
    ];
    assert_map("", rows, &cases);
}

#[test]
fn scope() {
    let rows = "/blog/* /news/*\n/wp-content/uploads/a.pdf /wp-content/uploads/B.pdf\n/wp-content/old/* /wp-content/new/*\n\
        /form /new-form 308\n/.well-known/acme-challenge/x /y\n/gone - 404";
    let cases = [
        ("/blog/wp-admin/", ""),
        ("/blog/a?preview=true", ""),
        ("/wp-content/uploads/a.pdf?v=1", "/wp-content/uploads/B.pdf?v=1"),
        ("/wp-content/old/a", "/wp-content/new/a"),
        ("/.well-known/acme-challenge/x", ""),
    ];
    assert_map(PRESET, rows, &cases);
    let policy = try_map(&format!("{PRESET}[redirect]\nstatus = 308"), rows).unwrap();
    assert_eq!(
        ["/blog/a", "/form", "/gone"].map(|url| answer(&policy, Method::POST, url)),
        ["", "308 /new-form", ""]
    );
    assert_eq!(answer(&policy, Method::HEAD, "/gone"), "404");

    let dry = try_map("[redirect]\ndry_run = true", "/a /b\n/b - 410").unwrap();
    let (decision, trace) = dry.explain(&Method::GET, &format!("{SITE}/a"));
    let steps: Vec<_> = trace.steps().iter().map(ToString::to_string).collect();
    assert_eq!(
        steps,
        ["map: m:1: /a -> /b", "map: m:2: /b -> 410 Gone", "dry_run: would answer 410"]
    );
    assert_eq!(decision.status(), None);
}

#[test]
fn what_the_origin_names_goes_through_permanent_rows_within_the_site() {
    let rows = "/a /b#s\n/c /go\n/go /d 302\n/out https://other.test/\n/gone - 410";
    let policy = try_map(SLASH, rows).unwrap();
    for (path, expected) in
        [("/a", "/b/#s"), ("/c", "/go/"), ("/go", "/go/"), ("/out/", ""), ("/gone/", "")]
    {
        let led = policy.leads_to(Target::parse(&format!("{SITE}{path}")).unwrap());
        assert_eq!(led.unwrap_or_default().replace(SITE, ""), expected, "{path}");
    }
    let own = policy.own(&format!("{SITE}/a/?gclid=1").parse().unwrap()).unwrap();
    assert_eq!(own.canonical, format!("{SITE}/b/"));
    let links = [("/a?é#x", "/b/?é#s"), ("/c", ""), ("/go", ""), ("/out", ""), ("/gone", "")];
    assert_links(&policy, "@/", Respell::Final, &links);
    assert_ne!(policy.fingerprint(), try_map(SLASH, "/a /c").unwrap().fingerprint());
}

#[test]
fn faults_are_refused_with_their_lines() {
    let long_chain: String = (0..101).map(|n| format!("/{n} /{}\n", n + 1)).collect();
    for (rows, expected) in [
        ("/x /a\n/a /b\n/b/ /a/", "line 2: m: these rows form a redirect loop: m:2, m:3;"),
        ("/a?x=1 /b?x=1\n/b?y=1 /a?y=1", "line 1: m: these rows form a redirect loop"),
        ("/a /a\n/a/ /b 308\n/b /b\n/b/ /a 308", "line 2: m: these rows form a redirect loop"),
        ("/blog/* /blog/old/*", "line 1: m: this row is a redirect loop"),
        ("^/(.*)$ /en/$1", "line 1: m: this row is a redirect loop"),
        ("/{a}/{b} /{b}/{a}", "line 1: m: this row is a redirect loop"),
        (&long_chain, "line 1: m: a redirect loop, or a chain of over 100 rows"),
        (
            "/a?x=1&y /b\n/%61?y&x=1 /c",
            "line 2: m: the same `from` has another target or status at m:1",
        ),
        ("/a/* /b\n/a/* /b 302", "line 2: m: the same `from`"),
        (
            "https://other.test/a /b",
            "line 1: m: other.test is neither the site's host nor an alias; add \"other.test\" to `site.aliases`",
        ),
        (
            "/{x} https://{x}.test/",
            "line 1: m: \"https://{x}.test/\" would let a request choose the host",
        ),
        ("^(.*) https://a.test$1", "line 1: m: \"https://a.test$1\" would let"),
        (
            "/a javascript:alert(1)",
            "line 1: m: \"javascript:alert(1)\" does not start with a slash",
        ),
        ("/a https://me:pw@a.test/", "line 1: m: the URL has a user name"),
        ("/a //b/c", "line 1: m: \"//b/c\" would be read as a host"),
        ("a /b", "line 1: m: \"a\" does not start with a slash"),
        ("/{a} /x/{b}", "line 1: m: `from` captures no {b}"),
        ("^/(a) /$2", "line 1: m: `from` captures no $2"),
        ("^/(?!a) /b", "line 1: m: the pattern `^/(?!a)` is not usable: look-around"),
        ("^/(\\w{99}){99} /b", "line 1: m: the pattern"),
        ("/a /b 300", "line 1: m: 300 is not a status for a map"),
    ] {
        let message = try_map("", rows).map(|_| rows).unwrap_err().to_string();
        assert!(message.starts_with(expected) && !message.contains('\n'), "{rows}: {message}");
    }
    assert!(try_map("[[rule]]\nparams = ['x']\npath.lowercase = true", "/a /b\n/b /A").is_err());
    assert_eq!(try_map("", &"a b\n".repeat(500)).unwrap_err().to_string().lines().count(), 101);
}

#[test]
fn rows_that_can_never_match_draw_a_warning() {
    for rows in [
        "/a#b /c",
        "/reset/*** /c",
        "^/a\\?id=1 /b",
        "^https://a.test/ /b",
        "/.well-known/acme-challenge/* /b",
        "/a/* /b\n/a/c/* /d",
    ] {
        let policy = try_map("", rows).unwrap();
        assert!(matches!(policy.warnings(), [only] if only.contains("can never match")), "{rows}");
    }
    assert_eq!(
        try_map(SLASH, "/a /b\n/a /b/\n/c/d/* /e\n/c/* /f\n/s /s").unwrap().warnings(),
        [""; 0]
    );
}

#[test]
fn a_loop_that_only_a_request_reveals_passes_it_on() {
    let policy = try_map(SLASH, "^/(ok|a)/$ /to-$1/\n^/to-(no|a)/$ /$1/").unwrap();
    let (decision, trace) = policy.explain(&Method::GET, &format!("{SITE}/a"));
    assert_eq!(
        (decision.status(), answer(&policy, Method::GET, "/ok/")),
        (None, "/to-ok/".to_owned())
    );
    assert!(trace.steps().last().unwrap().detail().contains("m:1 starts a redirect loop"));
}

#[test]
fn many_rows_are_all_found() {
    let literal =
        (0..30_000).map(|n| format!("/a-rather-long-old-path-{n} /new/{n}\n/?p={n} /post/{n}\n"));
    let patterns = (0..50).map(|n| format!("^/(?:x|y)/(?i)sku-{n}-([a-z]+)$ /{n}/$1\n"));
    let rows: String = literal.chain(patterns).collect();
    let cases = [
        ("/a-rather-long-old-path-29999", "/new/29999"),
        ("/?a&p=20000", "/post/20000?a"),
        ("/y/SKU-49-b", "/49/b"),
        ("/?p=x", ""),
    ];
    assert_map("", &rows, &cases);
}

#[test]
fn each_of_many_rows_that_differ_only_in_their_parameters_is_found() {
    for (from, path) in [("/view", "/view"), ("/shop/*", "/shop/a"), ("/forum/{x}", "/forum/a")] {
        for query in ["a=1&bN", "id=N", "id=N&id=x"] {
            let query = |n: u32| query.replace('N', &n.to_string());
            let rows = String::from_iter((0..1100).map(|n| format!("{from}?{} /{n}\n", query(n))));
            let policy = try_map("", &rows).unwrap();
            for n in 0..1100 {
                let url = format!("{path}?z=1&{}&b", query(n));
                assert_eq!(answer(&policy, Method::GET, &url), format!("/{n}?z=1&b"), "{url}");
            }
            assert_eq!(answer(&policy, Method::GET, &format!("{path}?{}", query(1100))), "");
        }
    }
}

#[test]
fn see_other_is_temporary_and_moves_only_get() {
    let policy = try_map("", "/first /term\n/term /term.html 303").unwrap();
    assert_eq!(answer(&policy, Method::GET, "/term"), "303 /term.html");
    assert_eq!(answer(&policy, Method::GET, "/first"), "303 /term.html");
    assert_eq!(answer(&policy, Method::POST, "/term"), "");
}

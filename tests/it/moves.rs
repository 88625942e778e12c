//! The redirect map: its files, `check`, `explain`, and the proxy.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Origin, Proxy, Run, SITE, canonry, redirect, reply};

const POLICY: &str = "path.trailing_slash = 'add'\nredirect.maps = ['moves.csv']\n";

pub(crate) fn folder(map: impl AsRef<[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let site = format!(
        "site.url = '{SITE}'\norigin.url = 'http://127.0.0.1:1'\nserver.trusted_proxies = ['::1']"
    );
    fs::write(folder.path().join("canonry.toml"), format!("{site}\n{POLICY}")).unwrap();
    fs::write(folder.path().join("moves.csv"), map).unwrap();
    folder
}

fn explain(map: impl AsRef<[u8]>, urls: &[&str]) -> Run {
    canonry(folder(map).path(), &[&["explain", "--format", "json"], urls].concat(), "")
}

/// The status and target for each URL.
pub(crate) fn answers(map: impl AsRef<[u8]>, urls: &[&str]) -> Vec<String> {
    let run = explain(map, urls);
    assert_eq!(run.code, 0, "{}", run.stderr);
    let answer =
        |row: &Value| format!("{} {}", row["status"], row["location"].as_str().unwrap_or_default());
    run.json().iter().map(|row| answer(row).replace(SITE, "").trim().to_owned()).collect()
}

#[test]
fn a_map_works_however_it_was_saved() {
    let clean = "from,to,status\n/año,/year,\n\"/a,b\",/c,302\n/gone,,410\n";
    let utf16: Vec<u8> =
        format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean,
        &format!("\u{FEFF}{}", clean.replace('\n', "\r\n")),
        &clean.replace('\n', "\r"),
        "/año,/year\n\"/a,b\",/c,302\n/gone,410",
        "sep=;\nMoves of May, from the old shop to https://www.example.test/;;\n\nOld URL;New URL;Status\n/año;/year;\n;;\n/a,b;/c;302\n/gone;;410\n",
        "# a \"comment\nNew URL\tOld title\tOLD_URL\tCode\n/year\tx\t/año\n/c\ty\t/a,b\t302.0\n\tz\t/gone\t410 Gone",
        "#,Redirect from,Redirect to,Type,Notes\n1, /año , /year ,,\"two\nlines\"\n2,\"/a,b\",/c,Temporary,\n3,/gone,-,410,",
        "Source|Target|Hits|HTTP status\nhttps://www.example.test/año|https://www.example.test/year|404|\nSource|Target|Hits|HTTP status\nwww.example.test/a,b|/c|301|302\n/gone||7|410",
        "from,to,type\n/año,/year\n\"/a,b\",/c,3.02E+02\n/gone,,4.10E+02",
        "Vanha;Uusi;Koodi\n/año;/year\n/a,b;/c;302\n/gone;;410",
        "/año    /year\n/a,b   /c  302\n/gone 410",
    ];
    for map in texts.map(Vec::from).into_iter().chain([utf16]) {
        let expected = ["301 /year/", "302 /c/", "410"];
        assert_eq!(
            answers(&map, &["/año", "/a,b", "/gone"]),
            expected,
            "{}",
            String::from_utf8_lossy(&map)
        );
    }
}

#[test]
fn the_redirection_plugins_export_works_as_it_is() {
    let export = r#"source,target,regex,code,type,hits,title,status
"/a","/first",0,301,"url",404,"A ""title""","active"
"/a","/second",0,301,"url",0,"","active"
"/off","/b",0,301,"url",0,"","disabled"
"/login","/unknown",0,301,"url",0,"","active"
"/pass","/b",0,301,"pass",0,"","active"
"/see","/b",0,304,"url",0,"","active"
"^/look(?!around)","/b",1,301,"url",0,"","active"
"/gone","",0,410,"error",0,"","active"
"/star/*","/b",0,302,"url",0,"","active"
"/old/(.*)","/new/$1",1,307,"url",0,"","active"
"^(/x/.*)","https://other.test$1",1,301,"url",0,"","active"
"#;
    let urls =
        ["/a/", "/off/", "/login/", "/pass/", "/gone/", "/star/a/", "/star/*", "/old/a/", "/x/a"];
    let expected = [
        "301 /first/",
        "null",
        "null",
        "null",
        "410",
        "null",
        "302 /b/",
        "307 /new/a/",
        "301 https://other.test/x/a",
    ];
    assert_eq!(answers(export, &urls), expected);
    let warnings = canonry(folder(export).path(), &["check"], "").stderr;
    let lines: Vec<_> = warnings
        .lines()
        .filter_map(|line| line.split_once("--> moves.csv:"))
        .map(|it| it.1)
        .collect();
    assert_eq!(lines, ["3", "5", "6", "7", "8"], "{warnings}");
}

#[test]
fn an_export_gives_the_same_answers_through_import() {
    let redirection =
        "source,target,regex,code\n^/a/(.*),/b/\\1,1,302\n/a/x,/c,0,301\n/bad,nowhere,0,301";
    let json =
        r#"{"redirects": [{"url": "/a/x", "action_code": 302, "action_data": {"url": "/b/x"}}]}"#;
    let rank_math =
        "source;matching;destination;type\n^a/(.*);regex;https://www.example.test/b/$1;302";
    let yoast = "Origin,Target,Type,Format\n/a/(.*),/b/$1,302,regex";
    let nginx = "map $uri $to { ~^/a/(.*) /b/$1; }\nif ($to) { return 302 $to; }";
    for (tool, export, code) in [
        ("redirection", redirection, 1),
        ("redirection", json, 0),
        ("rank-math", rank_math, 0),
        ("yoast", yoast, 0),
        ("nginx", nginx, 0),
    ] {
        let folder = folder(export);
        let run = canonry(folder.path(), &["import", "moves.csv"], "");
        assert_eq!(run.code, code, "{tool}: {}", run.stderr);
        let told = canonry(folder.path(), &["import", "moves.csv", "--from", tool], "");
        assert_eq!(told.stdout, run.stdout);
        for map in [export, &run.stdout] {
            assert_eq!(answers(map, &["/a/x", "/bad/"]), ["302 /b/x/", "null"], "{map}");
        }
    }
}

#[test]
fn check_names_every_fault_with_its_file_and_line() {
    let map = "Moves\r\n\r\nfrom,to,status,note\r\n/a,/b,,\"two\r\nlines\"\r\n\r\n/b,/a\r\n/c,/d,30l\r\n/e,\r\n/f#x,/g\r\nhttps://old.test/h,/i\r\n/a,/z\r\n/j,/k,,\"open\r\n/l,/m\r\n";
    let run = canonry(folder(map).path(), &["check"], "");
    assert_eq!(run.code, 2);
    insta::assert_snapshot!(run.stderr);
}

#[test]
fn a_file_that_is_no_map_is_told_why() {
    for (map, cause) in [
        (&b"PK\x03\x04\x14\0\x06\0"[..], "save it as CSV"),
        (b"/\0a\0,\0/\0b\0", "UTF-16 without a byte order mark"),
        (b"/a\xf1o,/b", "`from` is not UTF-8"),
        (b"from,to\nold-page,new-page\n", "does not start with a slash"),
        (b"about,team\n", "does not start with a slash"),
        (b"old-page,/new-page\n", "does not start with a slash"),
        (b"from,to,type\n/a,/b,3O2\n", "is not a status"),
        (b"from,to,when\n/a,/b,never\n", "use always or missing"),
        (b"from,to\n/a,/b,c\n", "put quotes around a URL that has a comma"),
    ] {
        let run = canonry(folder(map).path(), &["check"], "");
        assert_eq!((run.code, run.stderr.contains(cause)), (2, true), "{}", run.stderr);
    }
    let folder = folder("");
    let run = canonry(folder.path(), &["check"], "");
    assert!(run.stdout.ends_with(", 0 map rows\n") && run.stderr.contains("has no rows"));
    fs::remove_file(folder.path().join("moves.csv")).unwrap();
    assert!(canonry(folder.path(), &["check"], "").stderr.contains("cannot read this map"));
}

#[test]
fn explain_shows_the_row() {
    let rows = explain("from,to\n/a,/b\n\n/b,410", &["/a/"]).json();
    let steps = [
        "map: moves.csv:2: /a/ -> /b",
        "trailing_slash: /b -> /b/",
        "map: moves.csv:4: /b -> 410 Gone",
    ];
    assert_eq!(
        rows[0],
        json!({"url": "/a/", "action": "gone", "status": 410, "location": null, "canonical": null, "steps": ([&["browser: asks for https://www.example.test/a/"][..], &steps].concat())})
    );
}

#[test]
fn the_proxy_moves_pages_and_answers_for_gone_ones_on_an_open_connection() {
    let origin = Origin::ok();
    let proxy = Proxy::start_in(folder("/old.html,/new#s\n/gone,,410"), &origin.url(), POLICY);
    let moved = proxy.get("http://example.test/old.html?a=%7e");
    assert_eq!(moved.outcome(), (301, Some("https://www.example.test/new/?a=%7e#s")));
    let mut socket = proxy.connect();
    for _ in 0..2 {
        let gone = socket.ask(Proxy::head("GET", "/gone", ""));
        assert_eq!((gone.status(), gone.text().contains("This page is gone")), (410, true));
    }
    assert_eq!(proxy.wait_for("action", "gone")["status"], 410);
    assert!(origin.requests().is_empty());
    assert_eq!(proxy.request("POST", "/gone", "Content-Length: 0").status(), 200);

    proxy.reload(&format!("{POLICY}redirect.dry_run = true"));
    assert_eq!(["/old.html", "/gone"].map(|url| proxy.get(url).status()), [200, 200]);
    proxy.wait_for("action", "would-be-gone");
}

#[test]
fn a_reload_takes_a_good_map_and_keeps_the_running_one_over_a_bad_one() {
    let origin = Origin::ok();
    let proxy = Proxy::start_in(folder("/a,/one"), &origin.url(), POLICY);
    for (map, outcome) in [("/a,/two", "reloaded"), ("/a,/three\n/three,/a", "reload failed")] {
        fs::write(proxy.folder().join("moves.csv"), map).unwrap();
        assert!(proxy.reload(POLICY)["message"].as_str().unwrap().starts_with(outcome));
        assert_eq!(proxy.get("/a").outcome(), (301, Some("https://www.example.test/two/")));
    }
    proxy.wait_for("cause", "moves.csv:1");
}

#[test]
fn the_origins_redirects_go_through_the_map_and_cannot_loop_with_it() {
    let origin = Origin::new(|request| match request.target() {
        "/hop/" => redirect(302, "/a#top"),
        "/b/" => redirect(301, "/c/"),
        "/new/" => redirect(301, "/old/"),
        "/temporary/" => redirect(301, "/t/"),
        "/via-u/" => redirect(301, "/u/"),
        "/u/" => redirect(301, "/stale/"),
        target => reply(200, "", target),
    });
    let map = "/a,/b\n/c,/d#own\n/old,/new\n/t,/temporary,302\n^/(ok|x)/$,/to-$1/\n^/to-(no|x)/$,/$1/\n/u,/sale,302";
    let proxy =
        Proxy::start_in(folder(map), &origin.url(), &format!("{POLICY}redirect.fold = true"));
    for (url, status, target) in [
        ("/hop/", 302, "/b/#top"),
        ("/a", 301, "/d/#own"),
        ("/old/", 301, "/new/"),
        ("/via-u", 301, "/u/"),
        ("/t/", 302, "/temporary/"),
    ] {
        assert_eq!(proxy.get(url).outcome(), (status, Some(&*format!("{SITE}{target}"))), "{url}");
    }
    assert_eq!(
        ["/new/", "/temporary/", "/x/"].map(|url| proxy.get(url).text().to_owned()),
        ["/old/", "/t/", "/x/"]
    );
    proxy.wait_for("message", "the redirect map moves the origin's target here");
    proxy.wait_for("message", "the redirect map loops from moves.csv:5");
}

#[test]
fn a_row_for_missing_pages_hides_none_and_takes_one_hop() {
    let origin = Origin::new(|request| match request.target() {
        "/shop/" | "/shop/hat/" | "/final/" => reply(200, "", "live"),
        "/renamed/" => redirect(301, "/final/"),
        "/back/" => redirect(301, "/circle/"),
        _ => reply(404, "", "missing"),
    });
    let map = "from,to,status,when\n/shop/*,/shop/,302,missing\n/old,/renamed,,Missing\n\
        /sale,/shop/sale\n/circle,/back,,missing\n/tag/*,,410,missing";
    let policy = format!("{POLICY}redirect.fold = true\n");
    let proxy = Proxy::start_in(folder(map), &origin.url(), &policy);
    for (url, status, target) in [
        ("/shop/hat/", 200, None),
        ("/shop/hat", 301, Some("/shop/hat/")),
        ("/shop/cap/", 302, Some("/shop/")),
        ("http://example.test/shop/cap?gclid=1", 302, Some("/shop/?gclid=1")),
        ("/sale", 302, Some("/shop/")),
        ("/old/", 301, Some("/final/")),
        ("/old", 301, Some("/final/")),
        ("/circle/", 404, None),
        ("/tag/a", 410, None),
        ("/other/", 404, None),
    ] {
        let target = target.map(|it| format!("{SITE}{it}"));
        assert_eq!(proxy.get(url).outcome(), (status, target.as_deref()), "{url}");
    }
    assert_eq!(proxy.get("/old/").field("cache-control"), Some("private, no-store"));
    assert_eq!(proxy.request("POST", "/shop/cap/", "Content-Length: 0").status(), 404);

    proxy.reload(&format!("{policy}redirect.dry_run = true"));
    assert_eq!(proxy.get("/shop/cap/").text(), "missing");
    proxy.wait_for("action", "would-redirect");
}

#[test]
fn repair_points_a_canonical_at_the_pages_new_url() {
    let page = |to: &str| {
        format!("<!doctype html><title>t</title><link rel=\"canonical\" href=\"{SITE}{to}\"><body>")
    };
    let origin = Origin::new(move |request| {
        reply(200, "Content-Type: text/html", page(request.field("to").unwrap()))
    });
    let policy = format!("{POLICY}html.mode = 'repair'");
    let proxy = Proxy::start_in(folder("/old,/new\n/sale,/new,302"), &origin.url(), &policy);
    for (named, repaired) in [("/old/", "/new/"), ("/sale/", "/sale/")] {
        assert_eq!(proxy.request("GET", "/new/", &format!("To: {named}")).text(), page(repaired));
    }
}

#[test]
fn import_prints_a_map_and_names_what_it_cannot_carry_over() {
    let folder = folder("");
    let import = |name: &str, text: &str, flags: &[&str]| {
        fs::write(folder.path().join(name), text).unwrap();
        canonry(folder.path(), &[&["import", name], flags].concat(), "")
    };
    let run = import(".htaccess", "\u{FEFF}Redirect 301 /a,b /c\r\nRedirect 300 /d /e\r\n", &[]);
    assert_eq!((run.code, answers(&run.stdout, &["/a,b/x"])), (1, vec!["301 /c/x/".to_owned()]));
    assert!(run.stderr.starts_with(
        ".htaccess:2: not carried over: a map has no status 300\n    Redirect 300 /d /e\n"
    ));

    let run = import("_redirects", "/a /b 302", &[]);
    assert_eq!(
        (run.code, &*run.stdout, &*run.stderr),
        (0, "from,to,status,when,match\n/a,/b,302,missing,case\n", "")
    );
    assert_eq!(import("rules.txt", "/a /b 302", &["--from", "netlify"]).stdout, run.stdout);
    let run = import("rules.txt", "/a /b 302", &[]);
    assert_eq!((run.code, run.stderr.contains("--from htaccess")), (2, true));
    assert!(
        import("rules.txt", "/a /b", &["--from", "htaccess"]).stderr.contains("has no redirects")
    );
}

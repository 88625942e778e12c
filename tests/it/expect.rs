//! `audit --expect` and `probe` on a redirect map.

use std::fs;

use tempfile::TempDir;

use crate::support::site::{clean, configured, not_found, page, run, short};
use crate::support::{Message, Origin, Run, SITE, redirect, reply};

const KEYS: &str = "path.trailing_slash = 'add'\nredirect.maps = ['moves.csv']";

fn site(request: &Message) -> Vec<u8> {
    match request.target().split('?').next().unwrap() {
        path @ ("/" | "/new/" | "/same/") => clean(path, "All about bread"),
        "/live/" => clean("/live/", "Opening hours"),
        "/twin/" => clean("/new/", ""),
        "/hidden/" | "/cart/" | "/konto/%C3%BCber/" => {
            page("<meta name=robots content=noindex>", "", "")
        }
        "/onward/" => redirect(302, "/new/"),
        "/back/" => redirect(301, "/loop/"),
        "/file.pdf" => reply(200, "content-type: application/pdf", "%PDF"),
        _ => not_found(),
    }
}

fn with_map(origin: &Origin, rows: &str) -> TempDir {
    let folder = configured(origin, KEYS);
    fs::write(folder.path().join("moves.csv"), rows).unwrap();
    folder
}

/// Each row's problem, or "ok", by line.
fn problems(run: &Run) -> Vec<(u64, String)> {
    let problem = |row: &serde_json::Value| {
        assert_eq!(row["ok"], row["problem"].is_null());
        if row["ok"] == true { "ok".to_owned() } else { short(&row["problem"]) }
    };
    run.json().iter().map(|row| (row["line"].as_u64().unwrap(), problem(row))).collect()
}

#[test]
fn each_literal_row_is_asked_for_and_so_is_its_target() {
    let rows = [
        ("/a,/new/", "ok"),
        ("/b,/new,302", "ok"),
        ("/item.php?id=7,/new/?utm_source=old#top", "ok"),
        ("https://example.test/c,/file.pdf", "ok"),
        ("/same/,/same/", "ok"),
        ("/d,,410", "ok"),
        ("/e,/missing/", "its target answers 404"),
        ("/f,/hidden/", "its target is noindex"),
        ("/g,/twin/", "its target names /new/ as its canonical"),
        ("/h,/onward/", "its target redirects (302) to /new/"),
        ("/i,/a", "it redirects (301) to /new/, not straight to /a"),
    ];
    let origin = Origin::new(site);
    let folder = with_map(&origin, &(rows.map(|it| it.0).join("\n") + "\n/blog/*,/new/"));
    let checked = run(folder.path(), "audit -c canonry.toml --expect moves.csv --format json");
    let expected: Vec<_> = (1..).zip(rows.map(|it| it.1.to_owned())).collect();
    assert_eq!((problems(&checked), checked.code), (expected, 1), "{}", checked.stderr);
    assert_eq!(checked.json()[0]["from"], format!("{SITE}/a"));
    let table = run(folder.path(), "audit -c canonry.toml --expect moves.csv");
    assert!(
        table.stdout.starts_with(&format!("moves.csv:7: {SITE}/e: its target")),
        "{}",
        table.stdout
    );
    assert!(table.stderr.contains("Checked 11 rows: 5 failed."), "{}", table.stderr);
}

#[test]
fn a_target_that_is_meant_to_be_noindex_can_be_accepted_alone() {
    let origin = Origin::new(site);
    let folder = with_map(&origin, "/a,/cart/?add=1\n/b,/konto/über/\n/c,/hidden/\n/d,/missing/");
    let audit = |flags: &str| {
        run(folder.path(), &format!("audit -c canonry.toml --expect moves.csv {flags}"))
    };
    for patterns in [["/cart", "/konto/*"], [&format!("{SITE}/cart/"), "/konto/über/"]] {
        let flags =
            [patterns[0], patterns[1], "/missing/"].map(|it| format!("--allow-noindex {it}"));
        let found = problems(&audit(&format!("--format json {}", flags.join(" "))));
        let expected = ["ok", "ok", "its target is noindex", "its target answers 404"];
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.1)), expected);
    }
    assert!(audit("").stderr.contains("--allow-noindex"));
    assert_eq!(audit("--allow-noindex cart").code, 2);
}

#[test]
fn any_server_can_be_checked_and_a_header_stays_on_its_site() {
    let other = Origin::new(|_| page("", "", ""));
    let away = format!("{}/x", other.url());
    let location = away.clone();
    let server = Origin::new(move |request| match request.target() {
        "/a" | "/b" => redirect(301, "/new"),
        "/c" => redirect(301, "/a"),
        "/away" => redirect(301, &location),
        "/new" | "/d" => page("", "", ""),
        _ => not_found(),
    });
    let (folder, url) = (tempfile::tempdir().unwrap(), server.url());
    let rows = format!("{url}/a,/new\n/b,/new,308\n/c,/new\n/d,/new\n/e,,410\n/away,{away}");
    fs::write(folder.path().join("moves.csv"), rows).unwrap();
    let expected = [
        "ok",
        "it redirects with 301, not 308",
        &format!("it redirects (301) to {url}/a, not straight to {url}/new"),
        "it answers 200, and does not redirect",
        "it answers 404, not 410",
        "ok",
    ];
    for target in [url.as_str(), ""] {
        let line = format!("audit --expect moves.csv --format json -H Cookie:secret {target}");
        let found = problems(&run(folder.path(), &line));
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.1)), expected);
    }
    let cookies: Vec<_> = other.requests().iter().map(|it| it.all("cookie").len()).collect();
    assert_eq!(cookies, [0, 0]);
}

#[test]
fn a_map_that_cannot_be_checked_whole_is_a_failure() {
    let origin = Origin::new(site);
    for (rows, flags, cause) in [
        ("/blog/*,/new/", "", "no literal row"),
        ("/a,/new/\n/b,/new/", "--max-pages 1", "1 row went unchecked"),
    ] {
        let line = format!("audit -c canonry.toml --expect moves.csv {flags}");
        let checked = run(with_map(&origin, rows).path(), &line);
        assert!(checked.code == 2 && checked.stderr.contains(cause), "{}", checked.stderr);
    }
}

#[test]
fn the_probe_finds_missing_targets_and_live_sources() {
    let origin = Origin::new(site);
    let rows = "/a/,/new/\n/b/,/missing/\n/d/,,410\n/h/,/onward/\n/loop/,/back/\n/same/,,410\n/twin/,/new/\n^/li.e/$,/new/";
    let probed = run(with_map(&origin, rows).path(), "probe --format json /live/");
    let checks = probed.json().into_iter().filter(|row| row["check"] == "map");
    let verdicts: Vec<_> =
        checks.map(|it| short(&it["url"]) + " " + &short(&it["verdict"])).collect();
    let expected = [
        "/a/ ok",
        "/b/ conflict",
        "/d/ ok",
        "/h/ warning",
        "/live/ different",
        "/loop/ conflict",
        "/same/ different",
        "/twin/ warning",
    ];
    assert_eq!((verdicts, probed.code), (expected.map(String::from).into(), 1));
    assert!(probed.stdout.contains("moves.csv:2: the target"), "{}", probed.stdout);
    assert_eq!(run(with_map(&origin, "/a/,/new/").path(), "probe").code, 0);
}

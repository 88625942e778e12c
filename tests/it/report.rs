//! What traffic leaves in the findings database, and how `report` shows it.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::site::{clean, findings, not_found, page, run, short};
use crate::support::{Origin, Proxy, Run, SITE, redirect};

pub(crate) const STORED: &str = "findings.database = 'canonry.db'\npath.trailing_slash = 'add'";
const MARKUP: &str = "<div id='<script>alert(1)</script>'></div>";

pub(crate) fn origin() -> Origin {
    Origin::new(|request| {
        let path = request.target().split('?').next().unwrap();
        let own = format!("{SITE}{path}");
        match path {
            _ if path.starts_with("/pixel-") => page("<img src=/p.gif>", &own, ""),
            _ if path.starts_with("/cc-") => {
                page(&format!("<div id={}></div>", path.trim_matches('/')), &own, "")
            }
            "/markup/" => page(MARKUP, &own, ""),
            "/formula/" => page("=1+1 \u{1b}[2J", &own, ""),
            "/missing/" => page("", "", ""),
            "/orphan/" => page("", &format!("{SITE}/gone/"), ""),
            "/gone/" => not_found(),
            "/looping/" => redirect(301, "/looping"),
            _ => clean(path, ""),
        }
    })
}

/// A proxy that has served `paths` and stopped.
fn after(policy: &str, paths: &str) -> Proxy {
    let mut proxy = Proxy::start(&origin(), &format!("{STORED}\n{policy}"));
    paths.split_whitespace().for_each(|path| drop(proxy.get(path)));
    proxy.stop();
    proxy
}

fn report(proxy: &Proxy, flags: &str) -> Run {
    run(proxy.folder(), &format!("report {flags}"))
}

/// Returns once everything served so far is stored: the writer logs this page's finding itself.
pub(crate) fn settle(proxy: &Proxy) {
    proxy.get("/gone/");
    proxy.get("/orphan/");
    proxy.wait_for("rule", "CANONICAL-TARGET-BROKEN");
}

#[test]
fn one_culprit_on_many_pages_is_one_entry() {
    let pixels: String = (1..=5).map(|n| format!("/pixel-{n}/ ")).collect();
    let proxy = after("", &format!("{pixels} /pixel-4/ /missing/ /fine/ /fine /fine /looping/"));
    let table = report(&proxy, "");
    assert_eq!(table.code, 1);
    insta::assert_snapshot!(table.stdout);
}

#[test]
fn json_has_the_fixed_fields_and_filters_select_rows() {
    let proxy = after("html.mode = 'inject'", "/pixel-1/ /pixel-1/ /missing/");
    let rows = report(&proxy, "--format json --severity high").json();
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!((short(&row["page"]), short(&row["severity"])), ("/pixel-1/".into(), "high".into()));
    assert_eq!((&row["count"], &row["repaired"]), (&2.into(), &true.into()));
    assert!(short(&row["message"]).contains("<img src="));
    for time in ["first_seen", "last_seen"] {
        humantime::parse_rfc3339(&short(&row[time])).unwrap();
    }
    let cases = [
        ("--rule canonical-missing", 1, 1),
        ("--site WWW.example.test --since 1h", 2, 1),
        ("--since 1ms", 0, 0),
        ("--search P.GIF --fail-on never", 1, 0),
        ("--resolved", 0, 0),
        ("--site other.test", 0, 2),
        ("--rule nonsense", 0, 2),
    ];
    for (flags, rows, code) in cases {
        let run = report(&proxy, &format!("--format json {flags}"));
        assert_eq!((run.json().len(), run.code), (rows, code), "{flags}: {}", run.stderr);
    }
}

#[test]
fn a_finding_is_resolved_once_its_page_is_seen_clean() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = Arc::clone(&mended);
    let origin = Origin::new(move |_| match is_mended.load(Ordering::SeqCst) {
        true => clean("/", ""),
        false => page("", "", ""),
    });
    let mut proxy = Proxy::start(&origin, STORED);
    proxy.get("/");
    mended.store(true, Ordering::SeqCst);
    proxy.get("/");
    proxy.stop();
    assert_eq!(report(&proxy, "").stdout, "No findings; 1 page checked.\n");
    let resolved = report(&proxy, "--format json --all");
    assert_eq!((findings(&resolved), resolved.code), (vec!["/ CANONICAL-MISSING".into()], 0));
}

#[test]
fn findings_can_be_read_while_serving_and_survive_a_kill() {
    let proxy = Proxy::start(&origin(), STORED);
    proxy.get("/missing/");
    settle(&proxy);
    let while_serving = findings(&report(&proxy, "--format json"));
    assert!(while_serving.contains(&"/missing/ CANONICAL-MISSING".to_owned()));
    assert!(while_serving.contains(&"/orphan/ CANONICAL-TARGET-BROKEN".to_owned()));
    proxy.signal("KILL");
    assert_eq!(findings(&report(&proxy, "--format json")), while_serving);
}

#[test]
fn a_locked_database_holds_up_no_request_and_loses_no_finding() {
    let mut proxy = Proxy::start(&origin(), STORED);
    settle(&proxy);
    let lock = rusqlite::Connection::open(proxy.folder().join("canonry.db")).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    proxy.get("/missing/");
    proxy.wait_for("message", "another program has locked it");
    assert_eq!(proxy.get("/pixel-1/").status(), 200);
    drop(lock);
    proxy.stop();
    assert_eq!(report(&proxy, "--format json --search pixel-1").json().len(), 1);
    assert_eq!(report(&proxy, "--format json --search missing").json().len(), 1);
}

#[test]
fn a_corrupt_database_is_named_and_left_alone() {
    let (folder, junk) = (tempfile::tempdir().unwrap(), "precious notes\n".repeat(100));
    fs::write(folder.path().join("canonry.db"), &junk).unwrap();
    let mut proxy = Proxy::start_in(folder, &origin().url(), STORED);
    assert_eq!(proxy.get("/missing/").status(), 200);
    proxy.stop();
    assert_eq!(proxy.count("message", "not a canonry findings database"), 1);
    assert_eq!(fs::read_to_string(proxy.folder().join("canonry.db")).unwrap(), junk);
    let refusal = report(&proxy, "");
    assert!(refusal.code == 2 && refusal.stderr.contains("canonry.db: it is not a canonry"));
}

#[test]
fn junk_stays_within_the_cap() {
    let junk: String = (0..40).map(|n| format!("/missing/?junk={n} ")).collect();
    let proxy = after("findings.max_pages = 10", &format!("/pixel-1/ {junk}"));
    let stored = findings(&report(&proxy, "--format json"));
    assert_eq!((stored.len(), stored[9].as_str()), (10, "/pixel-1/ META-OUTSIDE-HEAD"));
}

#[test]
fn private_requests_and_secrets_are_not_stored() {
    let mut proxy = Proxy::start(&origin(), STORED);
    proxy.request("GET", "/pixel-private/", "Authorization: Basic YTpi");
    proxy.get("/missing/?token=hunter2");
    proxy.request("GET", "/fine?key=hunter2", "Referer: https://other.test/?email=hunter2");
    proxy.stop();
    assert_eq!(
        findings(&report(&proxy, "--format json")),
        ["/missing/?token=*** CANONICAL-MISSING"]
    );
    let database = fs::read(proxy.folder().join("canonry.db")).unwrap();
    assert!(!String::from_utf8_lossy(&database).contains("hunter2"));
}

#[test]
fn a_dry_run_lists_what_it_would_have_done_and_who_links_there() {
    let mut proxy = Proxy::start(&origin(), &format!("{STORED}\nredirect.dry_run = true"));
    proxy.request("GET", "/fine", &format!("Referer: {SITE}/menu/"));
    proxy.get("https://other.test/");
    proxy.stop();
    let table = report(&proxy, "--redirects").stdout.replace(SITE, "");
    for line in ["the dry run would have", "/fine -> /fine/", "linked from /menu/", "refused  (421"]
    {
        assert!(table.contains(line), "{line} in {table}");
    }
    let rows = report(&proxy, "--redirects --format json --search fine").json();
    assert_eq!(
        (&rows[0]["dry_run"], &rows[0]["referrers"][0]["internal"]),
        (&true.into(), &true.into())
    );
}

#[test]
fn a_dry_run_lists_every_url_that_the_origin_did_not_find() {
    let origin = Origin::new(|_| not_found());
    let mut proxy = Proxy::start(&origin, &format!("{STORED}\nredirect.dry_run = true"));
    let lost = ["/bare", "/lost/", "http://example.test/alias/"];
    lost.iter().for_each(|url| assert_eq!(proxy.get(url).status(), 404));
    proxy.stop();
    let rows = report(&proxy, "--not-found --format json").json();
    let mut listed = Vec::from_iter(rows.iter().map(|row| short(&row["url"])));
    listed.sort();
    assert_eq!(listed, lost);
}

#[test]
fn one_post_does_not_change_a_redirects_status() {
    let mut proxy = Proxy::start(&origin(), STORED);
    let statuses = ["POST", "GET", "GET"]
        .map(|method| proxy.request(method, "http://example.test/a/", "").status());
    assert_eq!(statuses, [308, 301, 301]);
    proxy.stop();
    let rows = report(&proxy, "--redirects --format json").json();
    assert_eq!((&rows[0]["status"], &rows[0]["count"]), (&301.into(), &3.into()));
}

#[test]
fn a_report_that_is_read_slowly_does_not_hold_the_database() {
    let proxy = after("", &(0..400).map(|n| format!("/pixel-{n}/ ")).collect::<String>());
    let mut report = Command::new(env!("CARGO_BIN_EXE_canonry"))
        .args(["report", "--format", "json"])
        .current_dir(proxy.folder())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = report.stdout.take().unwrap();
    pipe.read_exact(&mut [0]).unwrap();

    let writer = rusqlite::Connection::open(proxy.folder().join("canonry.db")).unwrap();
    writer.execute_batch("UPDATE findings SET count = count + 1").unwrap();
    let is_held =
        writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    let mut rest = String::new();
    pipe.read_to_string(&mut rest).unwrap();
    assert_eq!((is_held.unwrap(), rest.lines().count()), (false, 400));
    assert_eq!(report.wait().unwrap().code(), Some(1));
}

#[test]
fn replicas_are_merged_and_a_file_named_twice_counts_once() {
    let (one, two) = (after("", "/missing/"), after("", "/missing/ /missing/"));
    let other = two.folder().join("canonry.db");
    let flags =
        format!("--format json -c canonry.toml --database ./canonry.db {}", other.display());
    assert_eq!(report(&one, &flags).json()[0]["count"], 3);
    assert!(
        report(&one, "--database canonry.db nowhere.db")
            .stderr
            .contains("nowhere.db: it does not exist")
    );
}

#[test]
fn text_from_pages_stays_text_in_every_format() {
    let proxy = after("", "/markup/ /formula/");
    assert!(report(&proxy, "--format csv").stdout.contains(",\"'="));
    assert!(!report(&proxy, "").stdout.contains('\u{1b}'));
    let html = report(&proxy, "--format html").stdout;
    assert!(html.contains("alert(1)") && html.contains("default-src 'none'"));
    for outside in ["<script", "<link", "<img", "href=", "url("] {
        assert!(!html.contains(outside), "{outside}");
    }
}

#[test]
fn incidents_have_the_fixed_fields_and_periods_select_them() {
    let proxy = after("", "/pixel-1/ /pixel-2/ /pixel-2/ /missing/");
    let listed = report(&proxy, "--incidents --format json --severity high");
    let [incident] = &listed.json()[..] else { panic!("{}", listed.stdout) };
    let expected = serde_json::json!({
        "site": SITE, "rule": "META-OUTSIDE-HEAD", "severity": "high", "culprit": "<img src=\"/p.gif\">",
        "blame": null, "pages": 2, "examples": [format!("{SITE}/pixel-2/"), format!("{SITE}/pixel-1/")],
        "resolved_at": null,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(incident.get(field), Some(value), "{field}");
    }
    let day = &short(&incident["opened_at"])[..10];
    let cases = [
        (format!("--since {day} --until 9999-12"), 2, 1),
        (format!("--all --severity high --until {day}"), 1, 1),
        ("--all --until 2020-01".to_owned(), 0, 0),
        ("--resolved".to_owned(), 0, 0),
        (format!("--since {day} --until 2020-01-01"), 0, 2),
        ("--since 1.1.2020".to_owned(), 0, 2),
    ];
    for (flags, rows, code) in cases {
        let run = report(&proxy, &format!("--incidents --format json {flags}"));
        assert_eq!((run.json().len(), run.code), (rows, code), "{flags}: {}", run.stderr);
    }
    assert!(report(&proxy, "--incidents").stdout.starts_with("2 incidents, 2 open."));
}

const IGNORE: &str = "[[ignore]]\npaths = ['/pixel-*']\nreason = 'agreed with marketing'";

#[test]
fn an_ignored_finding_is_repaired_but_neither_logged_nor_reported() {
    let mut proxy = Proxy::start(&origin(), &format!("{STORED}\nhtml.mode = 'inject'"));
    proxy.get("/pixel-1/");
    proxy.reload(&format!("{STORED}\nhtml.mode = 'inject'\n{IGNORE}"));
    assert_eq!(proxy.get("/pixel-2/").text().matches("canonical").count(), 2);
    proxy.stop();
    assert_eq!(proxy.count("rule", "META-OUTSIDE-HEAD"), 1);
    for flags in ["", "--all --incidents", "--all --format csv", "--all --format html"] {
        let run = report(&proxy, flags);
        assert!(run.code == 0 && !run.stdout.contains("pixel"), "{flags}: {}", run.stdout);
    }
    for format in ["table", "json", "csv", "html"] {
        let run = report(&proxy, &format!("--ignored --format {format}"));
        let is_listed = ["/pixel-1/", "agreed with marketing"].map(|it| run.stdout.contains(it));
        assert_eq!((is_listed, run.code), ([true; 2], 0), "{format}");
    }
}

/// A site that has moved `/2019/hello-world.html` without a redirect.
fn after_a_move() -> Proxy {
    let origin = Origin::new(|request| match request.target() {
        "/hello-world/" => clean("/hello-world/", ""),
        _ => not_found(),
    });
    let mut proxy = Proxy::start(&origin, STORED);
    proxy.get("/hello-world/");
    (0..3).for_each(|_| drop(proxy.get("/wp-config.bak")));
    let fields = format!("User-Agent: Googlebot/2.1\nReferer: {SITE}/hello-world/");
    proxy.request("GET", "/2019/hello-world.html?utm_source=x", &fields);
    proxy.get("/a,b;=1/hello-world/");
    proxy.get("/confirm/7d1e90b4c2aa4f6e8b35/");
    proxy.stop();
    proxy
}

#[test]
fn what_is_not_found_is_listed_with_suggestions() {
    let proxy = after_a_move();
    let all = report(&proxy, "--not-found --format json");
    let urls = Vec::from_iter(all.json().iter().map(|row| short(&row["url"])));
    assert_eq!(urls[..2], ["/2019/hello-world.html", "/wp-config.bak"]);
    assert!(all.code == 0 && urls.contains(&"/confirm/***/".to_owned()), "{urls:?}");
    assert!(all.json()[1]["suggestion"].is_null());

    let rows = report(&proxy, "--not-found --agent Googlebot --format json").json();
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!((&row["status"], &row["agents"]["googlebot"]), (&404.into(), &1.into()));
    assert_eq!([&row["suggestion"], &row["referrers"][0]["url"]].map(short), ["/hello-world/"; 2]);
    assert!(
        report(&proxy, "--not-found")
            .stdout
            .contains("perhaps https://www.example.test/hello-world/")
    );
    assert!(report(&proxy, "--not-found --format csv").stdout.contains("\"googlebot=1\""));
    for flags in ["--not-found --agent nobody", "--format map", "--agent googlebot"] {
        assert_eq!(report(&proxy, flags).code, 2, "{flags}");
    }
    let map =
        "from,to\n/2019/hello-world.html,/hello-world/\n\"/a,b;=1/hello-world/\",/hello-world/\n";
    assert_eq!(report(&proxy, "--not-found --format map").stdout, map);
}

#[test]
fn a_group_whose_pages_differ_gets_a_message_true_of_all() {
    let origin =
        Origin::new(|request| page("", &format!("https://staging.test{}", request.target()), ""));
    let mut proxy = Proxy::start(&origin, STORED);
    ["/a/", "/b/"].iter().for_each(|path| drop(proxy.get(path)));
    proxy.stop();
    for flags in ["", "--incidents", "--format html"] {
        let shown = report(&proxy, flags).stdout;
        assert!(
            shown.contains("canonical names another site") && !shown.contains("staging.test/"),
            "{shown}"
        );
    }
}

#[test]
fn the_html_report_names_its_filter_and_gives_dates() {
    let proxy = after("", "/pixel-1/ /missing/ /fine");
    let html = |flags: &str| report(&proxy, &format!("--format html {flags}")).stdout;
    let heading =
        |flags| html(flags).split("<h1>").nth(1).unwrap().split('<').next().unwrap().to_owned();
    let cases = [
        ("", ""),
        ("--severity medium --search missing", ": severity medium and worse, matching “missing”"),
        ("--rule canonical-missing --all", ": open and resolved problems, only CANONICAL-MISSING"),
        ("--resolved", ": resolved problems only"),
        ("--redirects", ": redirects only"),
        ("--since 2020-02 --until 2020-02", ": 2020-02-01 to 2020-02-29"),
    ];
    for (flags, limits) in cases {
        assert_eq!(heading(flags), format!("Canonical URL report{limits}"));
    }
    let whole = html("");
    let places = ["Still open", "What to do", "/pixel-1/"].map(|text| whole.find(text).unwrap());
    assert!(places.is_sorted() && !whole.contains("just now") && !whole.contains(" ago"));
    assert!(!html("--redirects --until 2020-02").contains("/fine/"));
    assert!(html("--redirects").contains("/fine/") && !html("--redirects").contains("/pixel-1/"));
    assert!(
        !html("--resolved").contains("/pixel-1/") && !html("--until 2020-02").contains("/pixel-1/")
    );
}

#[test]
fn an_element_with_a_new_id_on_each_page_is_one_incident() {
    let proxy = after("", "/cc-22HSEp/ /cc-xKqPzt/ /cc-9fj3kd/");
    let incidents = report(&proxy, "--incidents --format json --severity high").json();
    assert_eq!((incidents.len(), &incidents[0]["pages"]), (1, &3.into()));
}

#[test]
fn the_remedies_name_each_cause_of_a_rule_and_leave_notes_out() {
    let proxy = after("", "/pixel-1/ /pixel-2/ /markup/ /Capitals/");
    let html = report(&proxy, "--format html").stdout;
    let (front, lists) = html.split_once("id=\"lists\"").unwrap();
    assert!(
        front.contains("2 problems are open")
            && front.contains("p.gif")
            && front.contains("div id=")
    );
    assert!(!front.contains("capitals") && lists.contains("capitals"));
}

//! The rules about several URLs and the lists of a move, on live traffic through `serve`.

use std::collections::HashMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::report::STORED;
use crate::support::site::{clean, findings, not_found, page, run, short};
use crate::support::{Origin, Proxy, SITE, eventually, redirect, reply};

const KEYS: &str = "query.ignore = ['replytocom']\nadmin.listen = '127.0.0.1:0'";
const NOINDEX: &str = "<meta name=robots content=noindex>";

/// A proxy before an origin whose answers the test sets as it goes.
struct Site {
    proxy: Proxy,
    answers: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Site {
    fn new() -> Self {
        let answers = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let known = Arc::clone(&answers);
        let origin = Origin::new(move |request| {
            known.lock().unwrap().get(request.target()).cloned().unwrap_or_else(not_found)
        });
        Self { proxy: Proxy::start(&origin, &format!("{STORED}\n{KEYS}")), answers }
    }

    fn set(&self, path: &str, answer: Vec<u8>) {
        self.answers.lock().unwrap().insert(path.to_owned(), answer);
    }

    fn visit(&self, path: &str, answer: Vec<u8>) {
        self.set(path, answer);
        self.proxy.get(path);
    }

    fn load_map(&self, rows: &str) {
        fs::write(self.proxy.folder().join("moves.csv"), rows).unwrap();
        self.reload("redirect.maps = ['moves.csv']");
    }

    fn reload(&self, keys: &str) {
        assert_eq!(self.proxy.reload(&format!("{STORED}\n{KEYS}\n{keys}"))["message"], "reloaded");
    }

    fn report(&self, flags: &str) -> Vec<Value> {
        run(self.proxy.folder(), &format!("report --format json {flags}")).json()
    }

    /// Waits until exactly these findings of medium severity or worse are open.
    #[track_caller]
    fn expect(&self, expected: &[&str]) {
        let command = "report --format json --severity medium";
        eventually(&expected.join(", "), || {
            findings(&run(self.proxy.folder(), command)) == expected
        });
    }
}

/// A page that names itself, with more in its head.
fn with_head(path: &str, head: &str) -> Vec<u8> {
    page(head, &format!("{SITE}{path}"), "")
}

/// A page whose alternates are these languages' roots.
fn translated(path: &str, languages: &str) -> Vec<u8> {
    let link = |code| format!("<link rel=alternate hreflang={code} href='{SITE}/{code}/'>");
    with_head(path, &languages.split(' ').map(link).collect::<String>())
}

fn sitemap(paths: &str) -> Vec<u8> {
    let urls: String =
        paths.split(' ').map(|it| format!("<url><loc>{SITE}{it}</loc></url>")).collect();
    let xml =
        format!("<urlset xmlns='http://www.sitemaps.org/schemas/sitemap/0.9'>{urls}</urlset>");
    reply(200, "content-type: application/xml", xml)
}

#[test]
fn an_alternate_must_answer_and_name_the_page_back() {
    let site = Site::new();
    site.visit("/en/", translated("/en/", "en es"));
    site.visit("/es/", translated("/es/", "es"));
    site.expect(&["/en/ HREFLANG-NO-RETURN"]);
    site.visit("/es/", redirect(301, "/"));
    site.expect(&["/en/ HREFLANG-TARGET"]);
    site.set("/es/", translated("/es/", "en es"));
    assert_eq!(site.report("--recheck"), [Value::Null; 0]);
}

#[test]
fn a_listed_url_must_be_indexable_and_must_not_redirect() {
    let site = Site::new();
    site.visit("/hidden/", with_head("/hidden/", NOINDEX));
    site.visit("/sitemap.xml", sitemap("/fine/ /hidden/ /copy/ /moved/ /bare"));
    site.visit("/fine/", clean("/fine/", ""));
    site.visit("/copy/", clean("/fine/", ""));
    site.visit("/moved/", redirect(301, "/fine/"));
    site.expect(&[
        "/bare SITEMAP-REDIRECTS",
        "/copy/ SITEMAP-NOT-CANONICAL",
        "/hidden/ SITEMAP-NOT-CANONICAL",
        "/moved/ SITEMAP-REDIRECTS",
    ]);
    site.set("/sitemap.xml", sitemap("/fine/"));
    assert_eq!(site.report("--recheck --severity medium"), [Value::Null; 0]);
}

#[test]
fn a_finding_follows_its_url_to_the_end_of_a_long_sitemap() {
    let site = Site::new();
    site.visit("/hidden/", with_head("/hidden/", NOINDEX));
    site.visit("/sitemap.xml", sitemap("/hidden/"));
    site.expect(&["/hidden/ SITEMAP-NOT-CANONICAL"]);
    let others: String = (0..30_000).map(|n| format!("/an-ordinary-post-{n}/ ")).collect();
    site.visit("/sitemap.xml", sitemap(&format!("{others}/hidden/ /bare")));
    site.expect(&["/bare SITEMAP-REDIRECTS", "/hidden/ SITEMAP-NOT-CANONICAL"]);
    site.visit("/sitemap.xml", sitemap(&format!("{others}/bare")));
    site.expect(&["/bare SITEMAP-REDIRECTS"]);
}

#[test]
fn a_robots_txt_that_keeps_failing_is_reported_until_it_answers() {
    let site = Site::new();
    (0..20).for_each(|_| site.visit("/robots.txt", reply(503, "", "")));
    site.expect(&["/robots.txt SITE-NOINDEX"]);
    assert!(run(site.proxy.folder(), "report").stdout.contains("Make /robots.txt answer 200"));
    site.visit("/robots.txt", reply(200, "content-type: text/plain", "User-agent: *\nDisallow:"));
    site.expect(&[]);
}

#[test]
fn a_sound_page_does_not_resolve_one_that_looks_the_same_when_masked() {
    let site = Site::new();
    let broken = "/ticket/550e8400-e29b-41d4-a716-446655440000/";
    let sound = "/ticket/6ba7b810-9dad-11d1-80b4-00c04fd430c8/";
    site.visit(broken, page("", "", ""));
    site.visit(sound, clean(sound, ""));
    site.visit("/bare/", page("", "", ""));
    site.expect(&["/bare/ CANONICAL-MISSING", "/ticket/***/ CANONICAL-MISSING"]);
    site.visit(broken, clean(broken, ""));
    site.expect(&["/bare/ CANONICAL-MISSING"]);
}

#[test]
fn a_finding_on_a_deleted_page_ends_and_every_report_says_why() {
    let site = Site::new();
    site.visit("/a/", page("", "", ""));
    site.expect(&["/a/ CANONICAL-MISSING"]);
    site.visit("/a/", not_found());
    site.expect(&["/a/ PAGE-LOST"]);
    for flags in ["--all", "--all --incidents"].map(|it| format!("{it} --rule CANONICAL-MISSING")) {
        assert_eq!(site.report(&flags)[0]["ended"], "answers 404");
        for format in ["table", "csv", "html"] {
            let shown =
                run(site.proxy.folder(), &format!("report {flags} --format {format}")).stdout;
            assert!(shown.contains("answers 404") && !shown.contains("fixed <time"), "{shown}");
        }
    }
}

#[test]
fn the_html_report_of_a_past_period_shows_what_was_open_then() {
    let site = Site::new();
    site.visit("/a/", page("", "", ""));
    site.visit("/a/", clean("/a/", ""));
    eventually("the fix", || site.report("--resolved").len() == 1);
    let database = rusqlite::Connection::open(site.proxy.folder().join("canonry.db")).unwrap();
    // It now lasted from 20 days ago until 10 days ago.
    let backdate = "
        UPDATE pages SET first_seen = first_seen - 30 * 86400000;
        UPDATE findings SET first_seen = first_seen - 20 * 86400000, resolved_at = resolved_at - 10 * 86400000;
        UPDATE incidents SET opened_at = opened_at - 20 * 86400000, resolved_at = resolved_at - 10 * 86400000";
    database.execute_batch(backdate).unwrap();
    for (period, verdict, has_remedy) in [
        ("--since 18d --until 15d", "1 problem was open, and none was serious.", true),
        ("--since 25d --until 5d", "1 problem was open during the period", false),
        ("--since 28d --until 25d", "No problem was open during the period.", false),
        ("--since 50d --until 40d", "canonry has no records of this period.", false),
    ] {
        let html = run(site.proxy.folder(), &format!("report --format html {period}")).stdout;
        assert_eq!(
            (html.contains(verdict), html.contains("What to do")),
            (true, has_remedy),
            "{period}"
        );
    }
}

#[test]
fn a_site_that_turns_noindex_is_reported_until_it_turns_back() {
    let site = Site::new();
    let visit_all = |head| ["/", "/a/"].map(|path| site.visit(path, with_head(path, head)));
    let robots = |text| site.visit("/robots.txt", reply(200, "content-type: text/plain", text));
    visit_all("");
    site.visit("/a/?replytocom=1", with_head("/a/", NOINDEX));
    robots("User-agent: *\nDisallow: /");
    site.expect(&["/robots.txt SITE-NOINDEX"]);
    robots("User-agent: *\nDisallow: /cart/");
    visit_all(NOINDEX);
    site.expect(&["/ NOINDEX-APPEARED", "/ SITE-NOINDEX", "/a/ NOINDEX-APPEARED"]);
    visit_all("");
    site.expect(&[]);
    let incidents = site.report("--incidents --resolved --rule SITE-NOINDEX");
    assert!(incidents.len() == 2 && incidents.iter().all(|it| it["lapsed"] == false));
}

#[test]
fn a_page_that_stays_noindex_is_news_for_14_days() {
    let site = Site::new();
    site.visit("/a/", with_head("/a/", ""));
    site.visit("/a/", with_head("/a/", NOINDEX));
    site.expect(&["/a/ NOINDEX-APPEARED"]);
    let database = rusqlite::Connection::open(site.proxy.folder().join("canonry.db")).unwrap();
    database
        .execute_batch("UPDATE pages SET noindex_since = noindex_since - 14 * 86400000")
        .unwrap();
    // A reload brings the hourly upkeep forward.
    site.reload("");
    site.expect(&[]);
    assert_eq!(site.report("--incidents --all")[0]["lapsed"], true);
}

#[test]
fn a_targets_passing_failure_is_no_finding_and_its_404_is_counted() {
    let site = Site::new();
    site.visit("/copy/", clean("/target/", ""));
    site.visit("/target/", clean("/target/", ""));
    site.visit("/target/", reply(503, "", ""));
    site.visit("/bare/", page("", "", ""));
    site.expect(&["/bare/ CANONICAL-MISSING"]);
    site.visit("/target/", not_found());
    let series = r#"findings_total{rule="CANONICAL-TARGET-BROKEN"}"#;
    site.proxy.wait_for_metric(series, 1);
}

#[test]
fn the_suggested_rows_load_and_move_their_urls_from_one_list_to_the_other() {
    let site = Site::new();
    site.visit("/hello-world/", clean("/hello-world/", ""));
    site.visit("/ni%C3%B1o/", clean("/ni%C3%B1o/", ""));
    let lost = ["/2019/hello-world.html", "/a,b/hello-world/?p=1", "/old/ni%C3%B1o/"];
    lost.iter().for_each(|path| drop(site.proxy.get(path)));
    eventually("three lost URLs", || site.report("--not-found").len() == 3);
    let rows = run(site.proxy.folder(), "report --not-found --format map").stdout;
    site.load_map(&format!("{rows}/typo/,/nowhere/\n/retired/,,410\n"));
    assert_eq!(site.report("--not-found"), [Value::Null; 0]);

    lost.iter().for_each(|path| assert_eq!(site.proxy.get(path).status(), 301, "{path}"));
    ["/typo/", "/nowhere/", "/retired/"].iter().for_each(|path| drop(site.proxy.get(path)));
    eventually("five redirects", || site.report("--redirects").len() == 5);
    let cases = [(lost[0], 2, Some(200)), ("/typo/", 5, Some(404)), ("/retired/", 6, None)];
    for (from, line, status) in cases {
        let row = site.report(&format!("--redirects --search {from}")).remove(0);
        assert!(short(&row["map_row"]).ends_with(&format!("moves.csv:{line}")), "{row}");
        assert_eq!(row["target_status"].as_u64(), status, "{row}");
    }
}

#[test]
fn a_url_that_a_pattern_for_missing_pages_catches_stays_in_the_not_found_list() {
    let site = Site::new();
    site.load_map("from,to,status,when\n/shop/*,/,302,missing\n/own/,/,302,missing\n");
    for count in 1..=2 {
        ["/own/", "/shop/hat/"]
            .iter()
            .for_each(|path| assert_eq!(site.proxy.get(path).status(), 302));
        eventually("the redirect", || {
            site.report("--redirects --search hat").iter().any(|it| it["count"] == count)
        });
        let [row] = &site.report("--not-found")[..] else { panic!("not one row") };
        assert_eq!((short(&row["url"]), &row["count"]), ("/shop/hat/".into(), &count.into()));
    }
}

#[test]
fn a_row_of_the_map_changes_the_findings_about_its_url() {
    let site = Site::new();
    site.visit("/old/", page("", "", ""));
    site.visit("/copy/", clean("/lost/", ""));
    site.proxy.get("/lost/");
    site.expect(&["/copy/ CANONICAL-TARGET-BROKEN", "/old/ CANONICAL-MISSING"]);
    site.load_map("/old/,/new/\n/lost/,/new/\n/retired/,,410\n");
    site.visit("/other/", clean("/retired/", ""));
    site.expect(&["/copy/ CANONICAL-REDIRECTS", "/other/ CANONICAL-TARGET-BROKEN"]);
}

#[test]
fn a_dead_origin_is_an_error_of_its_known_pages_and_enters_their_history() {
    let is_dead = Arc::new(AtomicBool::new(false));
    let origin = Origin::raw({
        let is_dead = Arc::clone(&is_dead);
        move |mut socket| {
            while let Ok(request) = socket.message()
                && !is_dead.load(Ordering::SeqCst)
            {
                socket.write(clean(request.target(), ""))?;
            }
            Ok(())
        }
    });
    let site = Site {
        proxy: Proxy::start(&origin, &format!("{STORED}\n{KEYS}")),
        answers: Arc::default(),
    };
    site.proxy.get("/a/");
    is_dead.store(true, Ordering::SeqCst);
    for path in ["/a/", "/unknown/"] {
        (0..20).for_each(|_| assert_eq!(site.proxy.get(path).status(), 502));
    }
    site.expect(&["/a/ PAGE-ERROR"]);
    let change = site.report("--changes").remove(0);
    let expected = serde_json::json!({
        "url": format!("{SITE}/a/"), "at": change["at"], "field": "status", "was": 200, "now": 502, "site": SITE,
    });
    assert_eq!(change, expected);
    assert!(run(site.proxy.folder(), "report --changes").stdout.contains("/a/: status 200 → 502"));
    assert!(site.proxy.admin("/page?url=/a/", "").text().contains("status 200 → 502"));
}

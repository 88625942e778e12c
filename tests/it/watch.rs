//! `canonry watch`, and `[watch]` under `serve`.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::site::{clean, configured, findings, links, not_found, page, run};
use crate::support::{HOST, Message, Origin, Proxy, Run, SITE, eventually, redirect, reply};

const SECTION: &str = "/s/1/ /s/2/ /s/3/ /s/4/ /s/5/ /s/6/";
const NOINDEX: &str = "<meta name=robots content=noindex>";

/// A sound site whose answers a test can replace, by URL, by path, or all of them by `*`.
struct Site {
    origin: Origin,
    replaced: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    hook: Origin,
    folder: TempDir,
}

impl Site {
    fn new(keys: &str) -> Self {
        let replaced = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let answers = Arc::clone(&replaced);
        let origin = Origin::new(move |request| {
            let (url, path, answers) = (url_of(request), request.target(), answers.lock().unwrap());
            let own = answers.get(&url).or(answers.get("*"));
            match own.or(answers.get(path).filter(|_| url.starts_with(SITE))) {
                Some(answer) => answer.clone(),
                None if !url.starts_with(SITE) => redirect(301, &format!("{SITE}{path}")),
                None if path == "/" => clean("/", &links(SECTION)),
                None if SECTION.split(' ').any(|it| it == path) => clean(path, ""),
                None => not_found(),
            }
        });
        let hook = Origin::new(|_| reply(204, "", ""));
        let alert = format!("[[alert]]\nurl = '{}'", hook.url());
        let folder = configured(&origin, &format!("watch.rate = 1000\n{keys}\n{alert}"));
        Self { origin, replaced, hook, folder }
    }

    fn set(&self, place: &str, answer: Vec<u8>) {
        self.replaced.lock().unwrap().insert(place.to_owned(), answer);
    }

    fn mend(&self) {
        self.replaced.lock().unwrap().clear();
    }

    fn once(&self) -> Run {
        run(self.folder.path(), "watch --once --format json")
    }

    fn findings(&self) -> Vec<String> {
        findings(&run(self.folder.path(), "report --format json"))
    }

    fn alerts(&self) -> Vec<String> {
        alerts(&self.hook)
    }

    /// How many requests under `path` have come since the last call.
    fn asked(&self, path: &str) -> usize {
        self.origin.requests().iter().filter(|it| it.target().starts_with(path)).count()
    }
}

fn url_of(request: &Message) -> String {
    let [scheme, host] = ["x-forwarded-proto", "host"].map(|it| request.field(it).unwrap());
    format!("{scheme}://{host}{}", request.target())
}

/// "event RULE" for each alert since the last call.
fn alerts(hook: &Origin) -> Vec<String> {
    let bodies = hook.requests().into_iter().map(|it| serde_json::from_slice(&it.body).unwrap());
    let words = |it: Value| ["event", "rule"].map(|key| it[key].as_str().unwrap().to_owned());
    bodies.map(|it| words(it).join(" ")).collect()
}

/// A command that runs until this is dropped.
struct Running(Child);

impl Running {
    fn start(folder: &Path, line: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_canonry"));
        command.args(line.split(' ')).current_dir(folder).stdout(Stdio::null());
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_break_and_its_fix_are_each_told_once_across_runs() {
    let site = Site::new("");
    let sound = site.once();
    assert_eq!((sound.code, &*sound.stdout, &*sound.stderr), (0, "", ""));
    // The second time, a running watch would hold back the word that it is fixed.
    for _ in 0..2 {
        for path in SECTION.split(' ') {
            site.set(path, page(NOINDEX, &format!("{SITE}{path}"), ""));
        }
        // Nothing links to the pages any more, but they are known.
        site.set("/", clean("/", ""));
        let broken = site.once();
        assert_eq!((broken.code, broken.json().len()), (1, 1), "{}", broken.stdout);
        assert_eq!(broken.json()[0]["pages"], 6);
        let again = site.once();
        assert_eq!((again.code, &*again.stdout), (1, ""));
        site.mend();
        assert_eq!(site.once().code, 0);
    }
    assert_eq!(site.alerts(), ["opened NOINDEX-APPEARED", "resolved NOINDEX-APPEARED"].repeat(2));
}

#[test]
fn a_firewall_or_a_429_is_told_once_and_is_no_finding() {
    let refusals = [
        ("*", reply(403, "cf-mitigated: challenge\ncontent-type: text/html", "")),
        ("*", reply(429, "retry-after: 3600", "")),
        ("*", b"not HTTP\r\n\r\n".to_vec()),
        (
            SECTION,
            reply(
                200,
                "content-type: text/html",
                format!("<title>Just a moment...</title>{NOINDEX}"),
            ),
        ),
    ];
    for (places, refusal) in refusals {
        let site = Site::new("");
        site.once();
        places.split(' ').for_each(|place| site.set(place, refusal.clone()));
        for _ in 0..2 {
            let run = site.once();
            assert!(run.stderr.contains("could not check"), "{}", run.stderr);
            assert_eq!((run.code, site.findings()), (0, vec![]));
        }
        site.mend();
        site.once();
        assert_eq!(site.alerts(), ["opened UNCHECKED", "resolved UNCHECKED"]);
    }
}

#[test]
fn a_long_retry_after_ends_the_round_and_maintenance_is_not_told() {
    let site = Site::new("");
    site.once();
    site.set("*", reply(429, "retry-after: 3600", ""));
    assert!(site.asked("/") > 7);
    site.once();
    assert_eq!(site.asked("/"), 1);

    let site = Site::new("");
    site.once();
    site.set("*", reply(503, "retry-after: 600", ""));
    assert_eq!((site.once().code, site.alerts(), site.findings()), (0, vec![], vec![]));
}

#[test]
fn the_policy_is_tried_from_outside() {
    let site = Site::new("redirect.maps = ['map.csv']");
    let rows = "/kept,/s/1/\n/ignored,/s/1/\n/dead,/nowhere/\n/long,/s/2/\n";
    std::fs::write(site.folder.path().join("map.csv"), rows).unwrap();
    for (from, to) in [("/kept", "/s/1/"), ("/dead", "/nowhere/"), ("/long", "/x"), ("/x", "/s/2/")]
    {
        site.set(from, redirect(301, to));
    }
    site.set("http://www.example.test/", page("", "", ""));
    site.set("https://example.test/", clean("/", ""));
    site.set("http://example.test/s/1/", redirect(301, "https://example.test/s/1/"));
    site.set("/s/1", clean("/s/1", ""));
    site.once();
    let mut expected = vec![
        "/dead MAP-TARGET-BROKEN",
        "/ignored MAP-NOT-APPLIED",
        "/long REDIRECT-CHAIN",
        "/s/1 VARIANT-SERVED",
        "http://example.test/s/1/ REDIRECT-CHAIN",
        "http://www.example.test/ VARIANT-SERVED",
    ];
    assert_eq!(site.findings(), expected);
    site.once();
    assert_eq!(site.findings(), expected);

    site.set("/ignored", redirect(301, "/s/1/"));
    site.set("/s/1", redirect(301, "/s/1/"));
    // A spelling that gives no answer has not been seen fixed.
    site.set("http://www.example.test/", reply(403, "", ""));
    site.once();
    expected.retain(|it| !it.starts_with("/ignored") && !it.starts_with("/s/1"));
    assert_eq!(site.findings(), expected);
}

#[test]
fn a_round_keeps_away_from_what_is_forbidden_dangerous_foreign_or_endless() {
    let elsewhere = Origin::ok();
    let foreign = elsewhere.url();
    let origin = Origin::new(move |request| {
        let own = |body: &str| {
            page(
                "",
                &format!("http://{}{}", request.field("host").unwrap(), request.target()),
                body,
            )
        };
        match request.target() {
            "/robots.txt" => reply(200, "", "User-agent: canonry\nDisallow: /private/\n"),
            "/" => own(&links(&format!("/private/ /?add-to-cart=1 /day/0/ /away/ {foreign}/"))),
            "/away/" => redirect(301, &foreign),
            path => match path
                .strip_prefix("/day/")
                .and_then(|it| it.trim_end_matches('/').parse::<u32>().ok())
            {
                Some(day) if path.ends_with('/') => own(&links(&format!("/day/{}/", day + 1))),
                _ => not_found(),
            },
        }
    });
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let run =
            run(folder.path(), &format!("watch {} --once --rate 1000 -d own.db", origin.url()));
        assert!(
            run.code == 0 && run.stdout.contains("Checked 22 URLs"),
            "{}{}",
            run.stdout,
            run.stderr
        );
    }
    assert!(folder.path().join("own.db").exists() && elsewhere.connections() == 0);
    for request in origin.requests() {
        assert!(!request.target().contains("private") && !request.target().contains("cart"));
        assert_eq!((request.field("x-forwarded-for"), request.field("via")), (None, None));
    }
}

#[test]
fn requests_keep_to_the_rate() {
    let (origin, folder) =
        (Origin::new(|_| page("", "", &links(SECTION))), tempfile::tempdir().unwrap());
    let started = Instant::now();
    run(folder.path(), &format!("watch {} --once --rate 10", origin.url()));
    // A slow machine only makes this more true.
    let gaps = origin.requests().len() as u32 - 1;
    assert!(gaps > 10 && started.elapsed() >= Duration::from_millis(100) * gaps);
}

#[test]
fn an_unchanged_page_is_not_sent_again_and_its_links_still_count() {
    let site = Site::new("");
    let body = format!("<!doctype html><link rel=canonical href={SITE}/s/1/>{}", links("/broken/"));
    site.set("/s/1/", reply(200, "content-type: text/html\netag: \"v1\"", body));
    site.set("/s/2/", redirect(301, "/s/2/x/"));
    site.set(
        "/s/2/x/",
        reply(
            200,
            "content-type: text/html\netag: \"v1\"",
            format!("<!doctype html><link rel=canonical href={SITE}/s/2/x/>"),
        ),
    );
    site.once();
    let before = site.findings();
    assert!(before.contains(&"/broken/ LINK-BROKEN".to_owned()), "{before:?}");
    site.set("/s/1/", reply(304, "", ""));
    site.set("/s/2/x/", reply(304, "x-robots-tag: noindex", ""));
    site.once();
    let requests = site.origin.requests();
    assert!(
        requests
            .iter()
            .any(|it| it.target() == "/s/1/" && it.field("if-none-match") == Some("\"v1\""))
    );
    let mut after = site.findings();
    after.retain(|it| !before.contains(it));
    assert_eq!(
        (after, site.findings().len()),
        (vec!["/s/2/x/ NOINDEX-APPEARED".to_owned()], before.len() + 1)
    );
}

#[test]
fn a_wrong_url_or_a_site_that_never_answered_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let silent = Origin::raw(|_| Ok(()));
    let missing = Origin::new(|_| not_found());
    let moved = Origin::new(|_| redirect(301, "https://www.example.test/"));
    for (url, cause) in [
        ("htp:/nonsense".to_owned(), "site.url"),
        (silent.url(), "cannot watch"),
        (missing.url(), "answers 404"),
        (moved.url(), "watch https://www.example.test"),
    ] {
        for flag in ["--once", ""] {
            let run = run(folder.path(), &format!("watch {url} --rate 100 {flag}"));
            assert!(run.code == 2 && run.stderr.contains(cause), "{url}: {}", run.stderr);
        }
    }
}

#[test]
fn a_file_needs_no_origin_and_its_table_is_checked() {
    let folder = tempfile::tempdir().unwrap();
    for (table, code, words) in [
        ("key_pages = ['/shop/']", 0, ""),
        ("rate = 0", 2, "watch.rate"),
        ("rate = nan", 2, "watch.rate"),
        ("key_pages = ['https://other.test/']", 2, "is no page of the site"),
    ] {
        let text = format!("site.url = '{SITE}'\n[watch]\n{table}");
        std::fs::write(folder.path().join("canonry.toml"), text).unwrap();
        let run = run(folder.path(), "check");
        assert!(run.code == code && run.stderr.contains(words), "{table}: {}", run.stderr);
    }
}

#[test]
fn a_stalled_site_holds_up_no_other_and_a_killed_round_resolves_nothing() {
    let site = Site::new("include = ['slow.toml']");
    let is_stalled = Arc::new(AtomicBool::new(false));
    let stalls = Arc::clone(&is_stalled);
    let slow = Origin::new(move |request| match request.target() {
        "/" => page("", "https://slow.test/", &links("/page/?a")),
        "/page/?a" => {
            while stalls.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(20));
            }
            page(NOINDEX, "", &links("/broken/"))
        }
        _ => not_found(),
    });
    let text = format!("site.url = 'https://slow.test'\norigin.url = '{}'", slow.url());
    std::fs::write(site.folder.path().join("slow.toml"), text).unwrap();
    site.once();
    let before = site.findings();
    assert!(before.contains(&"https://slow.test/broken/ LINK-BROKEN".to_owned()), "{before:?}");

    is_stalled.store(true, SeqCst);
    site.set("/", page(NOINDEX, &format!("{SITE}/"), &links(SECTION)));
    let running = Running::start(site.folder.path(), "watch --once");
    eventually("the other site's alert", || site.alerts() == ["opened SITE-NOINDEX"]);
    assert!(site.once().stderr.contains("another run"));
    drop(running);
    is_stalled.store(false, SeqCst);
    let after = site.findings();
    assert!(before.iter().all(|it| after.contains(it)) && after.len() > before.len(), "{after:?}");
}

#[test]
fn under_serve_rounds_run_only_with_the_table_and_show_in_the_dashboard() {
    let site = Site::new("");
    let keys = "findings.database = 'canonry.db'\nadmin.listen = '127.0.0.1:0'";
    let proxy = Proxy::start(&site.origin, keys);
    assert!(!proxy.admin("/", "").text().contains("Last round"));
    assert_eq!(site.asked("/s/"), 0);
    let watch = "watch = { rate = 1000, key_every = '200ms', key_pages = ['/s/6/'] }";
    proxy.reload(&format!("{keys}\n{watch}"));
    proxy.wait_for("message", "finished a round");
    eventually("the dashboard", || proxy.admin("/", "").text().contains("(7 URLs). Next round: 2"));
    site.set("/s/6/", page(NOINDEX, &format!("https://{HOST}/s/6/"), ""));
    proxy.wait_for("rule", "NOINDEX-APPEARED");
}

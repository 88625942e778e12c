//! Finding out where a known page went, and redirecting its old URL.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::site::{not_found, run, short};
use crate::support::{Origin, Proxy, SITE, eventually, redirect, reply};

const LEARN: &str =
    "site.preset = 'wordpress'\nredirect.learn = true\nfindings.database = 'canonry.db'";
const PRICES: &str = "Every plan has a price that is paid by the month and can be ended at any \
    time, and larger teams get a discount that grows with the number of their seats";
const PEOPLE: &str = "We are twelve people in three countries who make tools for gardeners, and \
    most of us keep bees, grow tomatoes or mend old bicycles at the weekend";

#[derive(Clone)]
struct Page {
    /// 0 on a site that is not WordPress.
    id: u32,
    title: &'static str,
    text: &'static str,
}

#[derive(Default)]
struct Content {
    pages: BTreeMap<String, Page>,
    /// Whole responses, by path.
    fixed: BTreeMap<String, Vec<u8>>,
    is_rest_closed: bool,
}

/// A site like WordPress behind a page cache that drops headers, and a proxy before it.
struct Site {
    content: Arc<Mutex<Content>>,
    origin: Origin,
    proxy: Proxy,
}

impl Content {
    fn answer(&self, target: &str) -> Vec<u8> {
        let path = target.split('?').next().unwrap();
        let path_of =
            |id: &str| self.pages.iter().find(|it| it.1.id.to_string() == id).map(|it| it.0);
        if let Some(response) = self.fixed.get(path) {
            response.clone()
        } else if let Some(id) = path.strip_prefix("/wp-json/wp/v2/pages/") {
            match path_of(id).filter(|_| !self.is_rest_closed) {
                Some(path) => reply(200, "", format!(r#"{{"link":"{SITE}{path}"}}"#)),
                None => reply(401, "", "{}"),
            }
        } else if let Some(id) = target.strip_prefix("/?p=") {
            path_of(id).map_or_else(not_found, |path| redirect(301, path))
        } else if let Some(Page { id, title, text }) =
            self.pages.get(path).filter(|_| !target.contains("m=1"))
        {
            let identity = format!(
                "<link rel=alternate type=application/json href='{SITE}/wp-json/wp/v2/pages/{id}'>"
            );
            let identity = if *id == 0 { "" } else { &identity };
            let head =
                format!("<title>{title}</title><link rel=canonical href='{SITE}{path}'>{identity}");
            reply(
                200,
                "content-type: text/html",
                format!("<!doctype html><head>{head}</head><main>{text}"),
            )
        } else {
            not_found()
        }
    }
}

impl Site {
    fn start(policy: &str) -> Self {
        let content = Arc::<Mutex<Content>>::default();
        let served = Arc::clone(&content);
        let origin = Origin::new(move |request| served.lock().unwrap().answer(request.target()));
        Self { content, proxy: Proxy::start(&origin, policy), origin }
    }

    fn put(&self, path: &str, id: u32, title: &'static str, text: &'static str) {
        self.content.lock().unwrap().pages.insert(path.to_owned(), Page { id, title, text });
    }

    /// Adds a page, and has it visited and remembered with its text.
    fn publish(&self, path: &str, id: u32, title: &'static str, text: &'static str) {
        self.put(path, id, title, text);
        assert_eq!(self.proxy.get(path).status(), 200);
        let sql = "SELECT 1 FROM pages WHERE url = ? AND sound_at AND fingerprint IS NOT NULL";
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
        eventually("the page to be remembered", || {
            let db = rusqlite::Connection::open_with_flags(
                self.proxy.folder().join("canonry.db"),
                flags,
            );
            db.and_then(|db| db.prepare(sql)?.exists([format!("{SITE}{path}")])).unwrap_or(false)
        });
    }

    fn delete(&self, path: &str) -> Page {
        self.content.lock().unwrap().pages.remove(path).unwrap()
    }

    fn rename(&self, from: &str, to: &str) {
        let Page { id, title, text } = self.delete(from);
        self.put(to, id, title, text);
    }

    fn answer_with(&self, path: &str, response: Vec<u8>) {
        self.content.lock().unwrap().fixed.insert(path.to_owned(), response);
    }

    /// The status, and the path of the `Location` if there is one.
    fn get(&self, url: &str) -> String {
        let response = self.proxy.get(url);
        let location = response.field("location").unwrap_or_default().replace(SITE, "");
        format!("{} {location}", response.status()).trim_end().to_owned()
    }

    /// On a loaded machine, a lookup may take longer than its first visitor waits.
    fn expect(&self, url: &str, answer: &str) {
        eventually(&format!("{url} to answer {answer}"), || self.get(url) == answer);
    }

    fn report(&self, flags: &str) -> Vec<Value> {
        run(self.proxy.folder(), &format!("report --format json {flags}")).json()
    }

    fn expect_moves(&self, expected: &[&str]) {
        eventually(&format!("the moves {expected:?}"), || {
            let line =
                |it: &Value| ["from", "to", "why", "state"].map(|name| short(&it[name])).join(" ");
            let mut moves: Vec<_> = self.report("--moves").iter().map(line).collect();
            moves.sort();
            moves == expected
        });
    }
}

#[test]
fn a_renamed_page_is_one_hop_away_until_a_page_is_back() {
    let site = Site::start(LEARN);
    site.publish("/pricing/", 5, "Pricing", PRICES);
    site.rename("/pricing/", "/plans/");
    site.expect("http://example.test/pricing?utm_source=a", "301 /plans/?utm_source=a");
    site.expect("/pricing/feed/", "301 /plans/feed/");
    let api = "link: </wp-json/>; rel=\"https://api.w.org/\"";
    site.answer_with("/pricing/feed/", reply(200, api, "an empty feed"));
    site.expect("/pricing/feed/", "301 /plans/feed/");
    site.answer_with(
        "/pricing/feed/",
        reply(200, &format!("{api}\nlink: </1>; rel=alternate"), ""),
    );
    assert_eq!(site.get("/pricing/feed/"), "200");
    site.expect("/pricing/page/2/?sort=a", "301 /plans/page/2/?sort=a");
    assert_eq!(site.proxy.get("/pricing/").field("cache-control"), Some("private, no-store"));
    assert_eq!(site.proxy.request("POST", "/pricing/", "content-length: 0").status(), 404);
    site.expect_moves(&["/pricing/ /plans/ identity active"]);
    eventually("the count", || site.report("--moves")[0]["count"].as_u64() >= Some(4));
    assert!(site.report("--rule PAGE-LOST").is_empty() && site.report("--not-found").is_empty());
    let folder = site.proxy.folder();
    let map = run(folder, "report --moves --format map").stdout;
    assert_eq!(map, "from,to,status,when\n/pricing/,/plans/,301,missing\n");
    let exported = run(folder, "export --to netlify").stdout;
    assert!(
        exported.lines().any(|it| it.starts_with("/pricing") && it.contains("/plans/ 301")),
        "{exported}"
    );
    assert!(
        run(folder, "explain /pricing/2/").stdout.contains(&format!("goes to {SITE}/plans/2/"))
    );

    site.rename("/plans/", "/offers/");
    site.expect("/pricing/", "301 /offers/");
    site.put("/pricing/", 9, "Team", PEOPLE);
    assert_eq!(site.get("/pricing/"), "200");
    eventually("the move to end", || site.report("--moves")[0]["state"] == "ended");
    site.delete("/pricing/");
    site.expect("/pricing/", "404");
}

#[test]
fn the_shortlink_stands_in_for_a_closed_route_and_the_text_for_a_new_title() {
    let site = Site::start(LEARN);
    site.content.lock().unwrap().is_rest_closed = true;
    site.publish("/pricing/", 5, "Pricing", PRICES);
    site.delete("/pricing/");
    site.put("/plans/", 5, "Plans", PRICES);
    site.expect("/pricing/", "301 /plans/");

    site.delete("/plans/");
    site.expect("/pricing/", "404");
    site.expect_moves(&["/pricing/ /plans/ identity ended"]);
    eventually("PAGE-LOST", || site.report("--rule PAGE-LOST").len() == 1);
}

#[test]
fn a_move_outranks_a_guess_and_a_pattern_but_not_what_the_owner_has_said() {
    let site = Site::start(LEARN);
    let rows = "from,to,status,when\n/*,/,302,missing\n/c/,/chosen/,301,missing\n";
    std::fs::write(site.proxy.folder().join("moves.csv"), rows).unwrap();
    site.proxy.reload(&format!("{LEARN}\nredirect.maps = ['moves.csv']"));
    for (id, (name, title)) in (1..).zip([("a", "A"), ("b", "B"), ("c", "C"), ("d", "D")]) {
        site.publish(&format!("/{name}/"), id, title, PRICES);
    }
    for name in ["a", "b", "c", "d"] {
        site.rename(&format!("/{name}/"), &format!("/new-{name}/"));
    }
    site.put("/", 0, "Home", "");
    site.put("/chosen/", 9, "Team", PEOPLE);
    site.answer_with("/a/", reply(301, "location: /chosen/\nx-redirect-by: WordPress", ""));
    site.answer_with("/b/", reply(301, "location: /chosen/\nx-redirect-by: redirection", ""));
    site.expect("/a/", "301 /new-a/");
    site.expect("http://example.test/a", "301 /new-a/");
    site.expect("/d/", "301 /new-d/");
    assert_eq!([site.get("/b/"), site.get("/c/")], ["301 /chosen/"; 2]);
}

#[test]
fn nothing_is_learned_from_a_reused_id_another_site_or_a_visitor() {
    let site = Site::start(LEARN);
    site.publish("/reused/", 1, "Pricing", PRICES);
    site.publish("/away/", 2, "Away", PRICES);
    site.publish("/live/", 0, "Live", PEOPLE);
    site.publish("/copy/", 0, "Live", PEOPLE);
    site.delete("/reused/");
    site.put("/team/", 1, "Team", PEOPLE);
    site.rename("/away/", "/there/");
    site.answer_with(
        "/wp-json/wp/v2/pages/2",
        reply(200, "", r#"{"link":"https://other.test/there/"}"#),
    );
    site.answer_with("/", redirect(301, "https://other.test/there/"));
    for url in ["/reused/", "/away/", "/live/?m=1"].repeat(2) {
        assert_eq!(site.get(url), "404", "{url}");
    }
    eventually("both to be lost", || site.report("--rule PAGE-LOST").len() == 2);
    assert_eq!(site.report("--moves"), [Value::Null; 0]);
}

#[test]
fn any_page_is_found_by_its_content_unless_an_older_one_has_it_too() {
    let site = Site::start("redirect.learn = true\nfindings.database = 'canonry.db'");
    site.publish("/twin", 0, "Team", PEOPLE);
    site.publish("/team", 0, "Team", PEOPLE);
    site.publish("/pricing", 0, "Pricing", PRICES);
    site.delete("/team");
    site.delete("/pricing");
    assert_eq!([site.get("/team"), site.get("/pricing")], ["404"; 2]);
    eventually("both to be lost", || site.report("--rule PAGE-LOST").len() == 2);
    site.publish("/people", 0, "Team", PEOPLE);
    site.publish("/plans", 0, "Pricing", PRICES);
    site.expect_moves(&["/pricing /plans content active"]);
    assert_eq!([site.get("/team"), site.get("/pricing")], ["404", "301 /plans"]);
    assert_eq!(site.report("--rule PAGE-LOST").len(), 1);
}

#[test]
fn without_learn_or_in_a_dry_run_a_move_is_only_suggested() {
    for off in [LEARN.replace("true", "false"), format!("{LEARN}\nredirect.dry_run = true")] {
        let site = Site::start(&off);
        site.publish("/pricing/", 5, "Pricing", PRICES);
        site.rename("/pricing/", "/plans/");
        assert_eq!(site.get("/pricing/"), "404");
        site.expect_moves(&["/pricing/ /plans/ identity suggested"]);
        assert_eq!(site.get("/pricing/"), "404");
        eventually("PAGE-LOST to name the move", || {
            let lost = site.report("--rule PAGE-LOST");
            lost.iter().any(|it| short(&it["message"]).ends_with("it has moved to /plans/"))
        });
        assert_eq!(short(&site.report("--not-found")[0]["suggestion"]), "/plans/");

        site.proxy.reload(LEARN);
        site.expect("/pricing/", "301 /plans/");
        site.expect_moves(&["/pricing/ /plans/ identity active"]);
        assert!(site.report("--rule PAGE-LOST").is_empty());
    }
}

#[test]
fn a_move_outlives_its_page_and_the_process() {
    let mut site = Site::start(LEARN);
    site.publish("/pricing/", 5, "Pricing", PRICES);
    site.rename("/pricing/", "/plans/");
    site.expect("/pricing/", "301 /plans/");
    site.proxy.stop();
    let (database, folder) = (site.proxy.folder().join("canonry.db"), tempfile::tempdir().unwrap());
    let db = rusqlite::Connection::open(&database).unwrap();
    db.execute_batch("PRAGMA foreign_keys = ON; DELETE FROM pages").unwrap();
    db.execute("VACUUM INTO ?", [folder.path().join("canonry.db").to_str()]).unwrap();
    site.proxy = Proxy::start_in(folder, &site.origin.url(), LEARN);
    site.expect("/pricing/", "301 /plans/");
    site.rename("/plans/", "/offers/");
    site.expect("/plans/", "301 /offers/");
    site.expect_moves(&["/plans/ /offers/ identity active", "/pricing/ /offers/ identity active"]);
}

#[test]
fn a_flood_causes_no_lookup_for_unknown_urls_and_few_for_a_deleted_page() {
    let site = Site::start(LEARN);
    site.publish("/pricing/", 5, "Pricing", PRICES);
    site.delete("/pricing/");
    site.origin.requests();
    (0..200).for_each(|n| assert_eq!(site.get(&format!("/nothing-{n}/")), "404"));
    assert_eq!(site.origin.requests().len(), 200);

    (0..200).for_each(|n| assert_eq!(site.get(&format!("/pricing/?n={n}")), "404"));
    let lookups =
        site.origin.requests().iter().filter(|it| it.target().contains("wp-json")).count();
    assert!((1..=20).contains(&lookups), "{lookups}");
}

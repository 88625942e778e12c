//! The dashboard, as HTML. `tests/e2e` has the tests that need a browser.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::report::{STORED, origin, settle};
use crate::support::site::{clean, page, run};
use crate::support::{Message, Origin, Proxy, SITE, Socket, eventually, reply};

fn serving(origin: &Origin) -> Proxy {
    Proxy::start(origin, &format!("{STORED}\nadmin.listen = '127.0.0.1:0'"))
}

fn wait_for_text(proxy: &Proxy, path: &str, text: &str) {
    eventually(text, || proxy.admin(path, "").text().contains(text));
}

/// What follows `start` in a screen, up to the next quote.
fn quoted(html: &str, start: &str) -> String {
    let rest = html.split_once(start).unwrap_or_else(|| panic!("{start} in {html}")).1;
    rest.split('"').next().unwrap().replace("&#38;", "&")
}

fn post(proxy: &Proxy, fields: &str, body: &str) -> Message {
    let fields = format!("Content-Length: {}\n{fields}", body.len());
    Socket::connect(proxy.address("admin"))
        .ask(Proxy::head("POST", "http://localhost/recheck", &fields) + body)
}

#[test]
fn findings_are_shown_as_text_under_a_strict_policy() {
    let proxy = serving(&origin());
    proxy.get("/markup/");
    proxy.request("GET", "/fine", "Referer: javascript:alert(1)//<script>");
    proxy.request("GET", "/gone/", "Referer: javascript:alert(2)//<script>");
    (0..51).for_each(|n| drop(proxy.get(&format!("/pixel-{n}/"))));
    settle(&proxy);
    let hostile = "%22%3E%3Cscript%3E";
    let pages = [
        ("/".to_owned(), 200, "All 51 pages"),
        ("/?rule=canonical-invalid".to_owned(), 200, "No such incident"),
        ("/page?url=/markup/".to_owned(), 200, "<mark>"),
        (format!("/?checked={hostile}&{hostile}=1"), 200, "[[ignore]]"),
        ("/findings?q=alert&site=WWW.example.test".to_owned(), 200, "/markup/"),
        ("/findings?q=pixel&from=50".to_owned(), 200, "Findings 51–51 of 51 · page 2 of 2"),
        (format!("/findings?q={hostile}&culprit={hostile}&from=-1"), 200, "No finding matches"),
        (format!("/?site={hostile}"), 400, "is not among the sites"),
        (format!("/findings?rule={hostile}"), 400, "is not a rule"),
        (format!("/page?url={SITE}/markup/"), 200, "<mark>&#60;div id="),
        (format!("/page?url=javascript:{hostile}"), 200, "No check of this page"),
        ("/redirects".to_owned(), 200, "javascript:alert(1)"),
        ("/not-found".to_owned(), 200, "javascript:alert(2)"),
        ("/explain?url=example.test/a".to_owned(), 200, "https://www.example.test/a/"),
        (format!("/explain?url=/{hostile}&method={hostile}"), 200, "%3Cscript%3E/<"),
    ];
    for (path, status, expected) in pages {
        let response = proxy.admin(&path, "");
        let (html, policy) = (response.text(), response.field("content-security-policy").unwrap());
        assert!(response.status() == status && html.contains(expected), "{path}: {html}");
        assert!(!html.contains("<script") && !html.contains("href=\"javascript"), "{path}");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    }
    assert_eq!(proxy.admin("/nowhere", "").status(), 404);
}

#[test]
fn it_says_why_it_has_nothing_to_show() {
    let proxy = Proxy::start(&origin(), "admin.listen = '127.0.0.1:0'");
    assert!(proxy.admin("/", "").text().contains("Findings are not stored"));
    assert!(run(proxy.folder(), "report").stderr.contains("findings.database to \"off\""));
}

#[test]
fn it_says_when_its_numbers_are_stale() {
    let proxy = serving(&origin());
    settle(&proxy);
    let lock = rusqlite::Connection::open(proxy.folder().join("canonry.db")).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    proxy.get("/missing/");
    wait_for_text(&proxy, "/", "cannot be written: another program has locked it");
    drop(lock);
    eventually("the warning to go", || !proxy.admin("/", "").text().contains("out of date"));
}

#[test]
fn paging_under_traffic_neither_repeats_nor_skips() {
    let proxy = serving(&origin());
    let visit = |range: std::ops::Range<u32>| {
        range.for_each(|n| drop(proxy.get(&format!("/missing/?n={n}"))))
    };
    visit(0..70);
    wait_for_text(&proxy, "/findings", "1–50 of 70 · page 1 of 2");
    let first = proxy.admin("/findings", "").text();
    // The rows behind gain sightings, and worse ones arrive in front.
    visit(30..70);
    (0..5).for_each(|n| drop(proxy.get(&format!("/pixel-{n}/"))));
    wait_for_text(&proxy, "/findings", "of 75");
    let second = proxy.admin(&quoted(&first, "rel=\"next\" href=\"."), "").text();
    for n in 0..70 {
        let row = format!("/missing/?n={n}<");
        assert!(first.contains(&row) != second.contains(&row), "{n}");
    }
}

#[test]
fn a_sound_page_that_now_fails_shows_its_status() {
    let failing = Arc::new(AtomicBool::new(false));
    let is_failing = Arc::clone(&failing);
    let origin = Origin::new(move |_| match is_failing.load(Ordering::SeqCst) {
        true => reply(500, "", ""),
        false => clean("/", ""),
    });
    let (proxy, screen) = (serving(&origin), format!("/page?url={SITE}/"));
    proxy.get("/");
    wait_for_text(&proxy, &screen, "nothing is wrong");
    failing.store(true, Ordering::SeqCst);
    proxy.get("/");
    wait_for_text(&proxy, &screen, "answered <strong>500");
    assert!(!proxy.admin(&screen, "").text().contains("nothing is wrong"));
}

#[test]
fn check_again_takes_only_the_dashboards_own_form() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = Arc::clone(&mended);
    let origin = Origin::new(move |_| match is_mended.load(Ordering::SeqCst) {
        true => clean("/", ""),
        false => page("<img src=/p.gif>", &format!("{SITE}/"), ""),
    });
    let proxy = serving(&origin);
    proxy.get("/");
    wait_for_text(&proxy, "/", "1 incident needs attention");
    mended.store(true, Ordering::SeqCst);
    let token = quoted(&proxy.admin("/", "").text(), "name=\"token\" value=\"");
    let form = format!("token={token}&back=//elsewhere.test/");
    for (fields, body) in [
        ("", ""),
        ("", "token=guess"),
        ("Sec-Fetch-Site: cross-site", &form),
        ("Origin: https://elsewhere.test", &form),
    ] {
        assert_eq!(post(&proxy, fields, body).status(), 403, "{fields} {body}");
    }
    assert_eq!(proxy.admin(&format!("/recheck?{form}"), "").status(), 405);
    assert!(proxy.admin("/", "").text().contains("1 incident needs attention"));

    let done = post(&proxy, "Sec-Fetch-Site: same-origin", &form);
    assert_eq!(
        (done.status(), done.field("location")),
        (303, Some("./?checked=1&skipped=0&failed=0"))
    );
    assert!(proxy.admin("/", "").text().contains("Nothing needs attention"));
    let html = run(proxy.folder(), "report --all --format html").stdout;
    assert!(html.contains("badge good\">resolved") && !html.contains("badge high"), "{html}");
}

#[test]
fn a_link_opens_the_rows_that_it_counts() {
    // Each letter is a culprit, on four pages.
    let origin = Origin::new(|request| {
        let (path, letter) = (request.target(), &request.target()[1..2]);
        page(&format!("<div id=box{letter}></div>"), &format!("{SITE}{path}"), "")
    });
    let proxy = serving(&origin);
    for letter in 'g'..='r' {
        for name in ["one", "two", "three", "four", "other"] {
            proxy
                .get(&format!("/{letter}/{name}{}/", if name == "other" { "" } else { "-wanted" }));
        }
    }
    wait_for_text(&proxy, "/findings", "of 60");
    let overview = proxy.admin("/?q=wanted", "").text();
    assert!(
        overview.contains("All 4 pages") && overview.contains("And 2 more incidents, on 8 pages")
    );
    let pages =
        proxy.admin(&format!("/{}", quoted(&overview, "class=\"more\" href=\"")), "").text();
    assert!(pages.contains("Findings 1–4 of 4"), "{pages}");
    let rest = quoted(&overview, "<p class=\"cause muted\"><a href=\".");
    let rest = proxy.admin(&rest, "").text();
    assert!(rest.contains("8 pages, 2 incidents"), "{rest}");
    for letter in 'g'..='r' {
        let culprit = format!("box{letter}");
        assert!(overview.contains(&culprit) != rest.contains(&culprit), "{letter}");
    }
}

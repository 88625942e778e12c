//! Acting from the dashboard: what is written, what is refused, and what the proxy then answers.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use crate::support::site::{clean, not_found, page, run};
use crate::support::{Message, Origin, Proxy, SITE, Socket, eventually, reply};

const SIGNED_IN: &str = "Authorization: Bearer a-token-that-is-long-enough";
const ADMIN: &str = "admin = { listen = '127.0.0.1:0', token = 'a-token-that-is-long-enough'";

/// Pages under `/live` are sound, those under `/pixel` are faulty, and the others are missing.
fn origin() -> Origin {
    Origin::new(|request| match request.target().split('?').next().unwrap() {
        path if path.starts_with("/live") => clean(path, ""),
        path if path.starts_with("/pixel") => {
            page("<img src=/p.gif>", &format!("{SITE}{path}"), "")
        }
        _ => not_found(),
    })
}

fn policy(keys: &str) -> String {
    format!("findings.database = 'canonry.db'\n{ADMIN}, edits = 'edits' }}\n{keys}")
}

struct Desk {
    proxy: Proxy,
    _origin: Origin,
}

impl Desk {
    fn new(keys: &str, files: &[(&str, &str)]) -> Self {
        let (folder, origin) = (tempfile::tempdir().unwrap(), origin());
        fs::create_dir(folder.path().join("edits")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self { proxy: Proxy::start_in(folder, &origin.url(), &policy(keys)), _origin: origin }
    }

    fn screen(&self, path: &str) -> String {
        self.proxy.admin(path, SIGNED_IN).text()
    }

    fn wait_for(&self, path: &str, text: &str) {
        eventually(text, || self.screen(path).contains(text));
    }

    fn try_send(&self, path: &str, headers: &str, fields: &[(&str, &str)]) -> io::Result<Message> {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let headers = format!("Content-Length: {}\n{headers}", body.len());
        let mut socket = Socket::connect(self.proxy.address("admin"));
        socket.write(Proxy::head("POST", &format!("http://localhost{path}"), &headers) + &body)?;
        socket.message()
    }

    fn send(&self, path: &str, headers: &str, fields: &[(&str, &str)]) -> Message {
        self.try_send(path, headers, fields).unwrap()
    }

    fn post(&self, path: &str, fields: &[(&str, &str)]) -> Message {
        let token = value(&self.screen("/import"), "token");
        self.send(path, SIGNED_IN, &[fields, &[("token", &token)]].concat())
    }

    /// Posts a form that must be taken, and returns the action's id.
    fn act(&self, path: &str, fields: &[(&str, &str)]) -> String {
        let response = self.post(path, fields);
        assert_eq!(response.status(), 303, "{fields:?}: {}", response.text());
        response.field("location").unwrap().rsplit_once("done=").unwrap().1.to_owned()
    }

    fn add(&self, from: &str, to: &str) -> String {
        self.act("/map", &[("from", from), ("to", to), ("status", "301")])
    }

    /// The link to the preview or the review of an upload.
    fn upload(&self, text: &str) -> String {
        self.post("/import", &[("text", text)]).field("location").unwrap()[1..].to_owned()
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.proxy.folder().join(format!("edits/www.example.test.{extension}"))
    }

    fn map(&self) -> String {
        fs::read_to_string(self.file("csv")).unwrap_or_default()
    }

    /// "301 /new", or just the status.
    fn answer(&self, path: &str) -> String {
        let response = self.proxy.get(path);
        let location = response.field("location").unwrap_or_default().replace(SITE, "");
        format!("{} {location}", response.status()).trim().to_owned()
    }
}

/// The value of the first field with this name.
fn value(html: &str, name: &str) -> String {
    let start = format!("name=\"{name}\" value=\"");
    let rest = html.split_once(&start).unwrap_or_else(|| panic!("{name} in {html}")).1;
    rest.split('"').next().unwrap().replace("&#34;", "\"").replace("&#38;", "&")
}

#[test]
fn an_edit_needs_both_tokens() {
    let desk = Desk::new("", &[]);
    let token = value(&desk.screen("/map"), "token");
    let cross_site = format!("{SIGNED_IN}\nSec-Fetch-Site: cross-site");
    for path in ["/map", "/not-found", "/import", "/review", "/dismiss", "/undo"] {
        for (headers, token, status) in [
            ("", &*token, 401),
            (SIGNED_IN, "", 403),
            (SIGNED_IN, "guess", 403),
            (&cross_site, &token, 403),
        ] {
            let fields = [("from", "/a"), ("to", "/live"), ("token", token)];
            assert_eq!(desk.send(path, headers, &fields).status(), status, "{path} {headers}");
        }
    }
    assert_eq!((desk.answer("/a"), desk.map()), ("404".into(), String::new()));
}

#[test]
fn edits_need_a_token_which_serve_makes_if_its_file_is_missing() {
    let proxy = Proxy::start(
        &origin(),
        "admin = { listen = '127.0.0.1:0', edits = 'e', token_file = 't' }",
    );
    let token = fs::read_to_string(proxy.folder().join("t")).unwrap();
    assert_eq!(proxy.admin("/map", "").status(), 401);
    assert_eq!(proxy.admin("/map", &format!("Authorization: Bearer {token}")).status(), 200);
    proxy.edit("admin.edits = 'e'");
    let check = run(proxy.folder(), "check");
    assert!(check.code == 2 && check.stderr.contains("admin.edits"), "{}", check.stderr);
}

#[test]
fn a_faulty_row_is_refused_with_its_cause_and_what_was_typed() {
    let desk = Desk::new("redirect.maps = ['own.csv']", &[("own.csv", "/x,/y\n")]);
    for (from, to, status, cause) in [
        ("/y", "/x", "301", "redirect loop"),
        ("/x", "/live", "301", "another target or status at own.csv:1"),
        ("/a", "", "301", "`to` is empty"),
        ("/a", "/live\r\nSet-Cookie: a=b", "301", "line break"),
        ("/a\n/b,/c", "/live", "301", "line"),
        ("/a", "javascript:alert(1)", "301", "does not start with a slash"),
        ("=cmd|' /C calc'!A0", "/live", "301", "does not start with a slash"),
        ("#/a", "/live", "301", "is no URL"),
        ("/a#top", "/live", "301", "can never match"),
        ("/a", "/live", "200", "not a status"),
        ("\"><script>", "/live", "301", "value=\"&#34;&#62;&#60;script&#62;\""),
    ] {
        let response = desk.post("/map", &[("from", from), ("to", to), ("status", status)]);
        let html = response.text();
        assert!(response.status() >= 400 && html.contains(cause), "{from} {to}: {html}");
        assert!(html.contains("name=\"from\" value=") && !html.contains("<script"), "{from}");
    }
    assert_eq!(desk.map(), "");
}

#[test]
fn a_harmful_row_is_saved_only_after_its_warning() {
    let desk = Desk::new("", &[]);
    desk.proxy.get("/live/seen");
    desk.wait_for("/page?url=/live/seen", "nothing is wrong");
    for (from, to, warning) in [
        ("/live-unseen", "/live", "hides a live page"),
        ("/live/*", "/live-too", "hides a live page, https://www.example.test/live/seen"),
        ("/a", "/nowhere", "leads to a missing page"),
        ("/b", "https://other.test/", "leaves the site"),
    ] {
        let row = [("from", from), ("to", to)];
        let html = desk.post("/map", &row).text();
        assert!(html.contains(warning) && !desk.map().contains(from), "{from}: {html}");
        let confirmed = value(&html, "confirmed");
        let other = [("from", "/live-other"), ("to", to), ("confirmed", &confirmed)];
        assert_eq!(desk.post("/map", &other).status(), 200);
        let id = desk.act("/map", &[row[0], row[1], ("confirmed", &confirmed)]);
        desk.act("/undo", &[("action", &id)]);
    }
    desk.act("/map", &[("from", "/live/*"), ("to", "/live-too"), ("when", "missing")]);
    assert_eq!(desk.answer("/live/seen"), "200");
}

#[test]
fn an_edit_applies_nothing_else_and_survives_a_reload() {
    let keys = "redirect.maps = ['own.csv']";
    let desk = Desk::new(keys, &[("own.csv", "/x,/live\n^/p/(\\d+)$,/live-$1\n/y,/live\n")]);
    desk.proxy.edit(&policy("path.trailing_slash = 'add'"));
    fs::write(desk.proxy.folder().join("own.csv"), "/x,/li").unwrap();
    desk.add("/a b,c", "/live?q=\"x\"");
    let id = desk.add("/d", "/live");
    let answers = ["/x", "/p/7", "/a%20b,c", "/d"].map(|path| desk.answer(path));
    assert_eq!(answers, ["301 /live", "301 /live-7", "301 /live?q=%22x%22", "301 /live"]);

    desk.act("/undo", &[("action", &id)]);
    assert_eq!(desk.proxy.reload(&policy(""))["message"], "reloaded");
    assert_eq!(desk.proxy.count("message", "refused"), 0);
    assert_eq!([desk.answer("/a%20b,c"), desk.answer("/d")], ["301 /live?q=%22x%22", "404"]);
    assert!(run(desk.proxy.folder(), "check").stdout.contains("1 map row"));
}

#[test]
fn editors_replicas_and_a_text_editor_lose_nothing() {
    let first =
        Desk::new("", &[("edits/www.example.test.csv", "# Ours\nfrom,to,note\n/h,/live,why\n")]);
    let second = Desk::new("", &[]);
    let shared = second.proxy.folder().join("edits");
    fs::remove_dir(&shared).unwrap();
    std::os::unix::fs::symlink(first.proxy.folder().join("edits"), shared).unwrap();
    std::thread::scope(|scope| {
        for (number, desk) in [&first, &second, &first, &second].into_iter().enumerate() {
            scope.spawn(move || {
                (0..3).for_each(|n| drop(desk.add(&format!("/{number}-{n}"), "/live")))
            });
        }
    });
    fs::write(first.file("csv"), first.map() + "/by-hand,/live\n").unwrap();
    first.add("/last", "/live");
    assert!(
        first.map().starts_with("# Ours\nfrom,to,note,status\n/h,/live,why\n"),
        "{}",
        first.map()
    );
    assert_eq!(first.map().lines().count(), 17);
    eventually("the replica", || second.answer("/last") == "301 /live");
    assert_eq!([first.answer("/by-hand"), second.answer("/0-2")], ["301 /live"; 2]);

    // Both have the same row on screen, and the slower one is told.
    let row = value(&first.screen("/map?q=by-hand"), "row");
    let change =
        |desk: &Desk, to| desk.post("/map", &[("row", &row), ("from", "/by-hand"), ("to", to)]);
    assert_eq!(
        [change(&first, "/live-1").status(), change(&second, "/live-2").status()],
        [303, 409]
    );
    assert_eq!(first.answer("/by-hand"), "301 /live-1");
}

#[test]
fn a_faulty_or_emptied_file_leaves_the_site_as_it_was() {
    let desk = Desk::new("", &[]);
    desk.add("/a", "/live");
    for (text, cause) in [("from,to\n/a,/b\n/b,/a\n", "redirect loop"), ("", "it is empty")] {
        fs::write(desk.file("csv"), text).unwrap();
        desk.wait_for("/map", cause);
        assert_eq!(desk.post("/map", &[("from", "/c"), ("to", "/live")]).status(), 409);
        assert_eq!((desk.answer("/a"), desk.map()), ("301 /live".into(), text.into()));
    }
    fs::write(desk.file("csv"), "from,to\n/a,/live-again\n").unwrap();
    eventually("the mended file", || desk.answer("/a") == "301 /live-again");
    assert!(!desk.screen("/map").contains("is faulty"));
}

#[test]
fn a_full_disk_or_a_kill_during_a_write_leaves_the_old_file_whole() {
    let rows = String::from_iter((0..2000).map(|n| format!("/old-{n},/live\n")));
    // Past its limit on a file's size, a process is killed, or its write fails if it ignores that.
    for is_killed in [false, true] {
        let (folder, origin) = (tempfile::tempdir().unwrap(), origin());
        fs::create_dir(folder.path().join("edits")).unwrap();
        fs::write(folder.path().join("edits/www.example.test.csv"), &rows).unwrap();
        let mut limited = Command::new("sh");
        let trap = if is_killed { "" } else { "trap '' XFSZ;" };
        let script = format!("{trap} ulimit -c 0; ulimit -f 16; exec \"$0\" \"$@\"");
        limited.args(["-c", &script, env!("CARGO_BIN_EXE_canonry")]);
        let keys = format!("{ADMIN}, edits = 'edits' }}");
        let proxy = Proxy::start_by(limited, folder, &origin.url(), &keys);
        let desk = Desk { proxy, _origin: origin };

        let token = value(&desk.screen("/map"), "token");
        let row = [("from", "/new"), ("to", "/live"), ("token", &token)];
        match desk.try_send("/map", SIGNED_IN, &row) {
            Ok(response) => {
                assert!(response.status() == 503 && response.text().contains("cannot write"));
                assert_eq!([desk.answer("/new"), desk.answer("/old-7")], ["404", "301 /live"]);
                assert!(!desk.screen("/history").contains("Added"));
            }
            Err(_) => assert!(is_killed),
        }
        assert_eq!(desk.map(), rows);
        assert!(run(desk.proxy.folder(), "check").stdout.contains("2000 map rows"));
    }
}

#[test]
fn a_row_keeps_its_hits_and_a_search_finds_the_pattern_for_a_url() {
    let map = "from,to\n/first,/live\n/old,/middle\n/middle,/live\n/blog/*,/live/*\n/niño,/live\n";
    let small = "findings.max_pages = 100";
    let desk = Desk::new(small, &[("edits/www.example.test.csv", map)]);
    (0..3).for_each(|_| drop(desk.proxy.get("/old")));
    desk.wait_for("/map?sort=hits", "data-label=\"Hits\">3<");
    // These crowd `/old` out of the list of redirects.
    for n in (0..4).flat_map(|_| 0..120) {
        desk.proxy.get(&format!("http://example.test/variant-{n}"));
    }
    eventually("the flood", || !desk.screen("/redirects?q=/old").contains("/old<"));
    desk.act("/map", &[("do", "delete"), ("row", &value(&desk.screen("/map?q=first"), "row"))]);
    assert_eq!(desk.screen("/map").matches("data-label=\"Hits\">3<").count(), 2);
    for (query, rows) in [
        ("show=unused", "/blog/*,/live/*,,,,\n/niño,/live,,,,\n"),
        ("q=https://www.example.test/blog/2019/post", "/blog/*,/live/*,,,,\n"),
        ("q=NI%25C3%2591O", "/niño,/live,,,,\n"),
        ("q=.*", ""),
    ] {
        assert_eq!(
            desk.screen(&format!("/map.csv?{query}")),
            format!("from,to,status,when,query,match\n{rows}")
        );
    }
}

#[test]
fn an_import_is_previewed_and_leaves_out_its_faulty_rows() {
    let desk = Desk::new("", &[]);
    desk.add("/kept", "/live");
    desk.add("/replaced", "/live");
    let before = desk.map();
    let table = "\u{FEFF}Our moves\r\n\r\nOLD URL;New URL;Code\r\n/kept;/live;301\r\n/replaced;/live-2;302\r\n\
                 /new;/live;\r\n/l1;/l2;\r\n/l2;/l1;\r\nbad;/live;\r\n/away;https://other.test/;\r\n";
    let link = desk.upload(table);
    let preview = desk.screen(&link);
    for text in
        ["Import 4 rows", "redirect loop", "replaces", "leaves the site", "Left out</dt><dd>2<"]
    {
        assert!(preview.contains(text), "{text}: {preview}");
    }
    assert_eq!(desk.map(), before);
    let id = desk.act("/import", &[("do", "import"), ("upload", &value(&preview, "upload"))]);
    let answers = ["/replaced", "/new", "/l2"].map(|path| desk.answer(path));
    assert_eq!(answers, ["302 /live-2", "301 /live", "404"]);
    desk.act("/undo", &[("action", &id)]);
    assert_eq!(desk.map(), before);
    assert_eq!(desk.post("/undo", &[("action", &id)]).status(), 409);
    assert_eq!(desk.proxy.admin("/import?upload=../lock", SIGNED_IN).status(), 409);
    assert!(desk.screen(&desk.upload("Redirect 301 /apache /live\n")).contains("/apache"));
}

#[test]
fn a_dismissal_hides_exactly_what_was_dismissed() {
    let desk = Desk::new("", &[]);
    let open = || run(desk.proxy.folder(), "report --format json").json().len();
    ["/pixel", "/pixel?p=1"].iter().for_each(|path| drop(desk.proxy.get(path)));
    eventually("two findings", || desk.screen("/findings").contains("of 2"));
    let url = format!("{SITE}/pixel?p=1");
    let finding = value(&desk.screen("/page?url=/pixel%3Fp%3D1"), "finding");
    let fields = [("finding", &*finding), ("url", &url), ("reason", "\"]\n<b>meant")];
    assert_eq!(desk.post("/dismiss", &fields[..2]).status(), 422);
    desk.act("/dismiss", &fields);
    let ignored = run(desk.proxy.folder(), "report --ignored --format json").json();
    assert_eq!(
        (open(), &ignored[0]["page"], &ignored[0]["reason"]),
        (1, &url.clone().into(), &fields[2].1.into())
    );

    desk.act(
        "/dismiss",
        &[("incident", &value(&desk.screen("/"), "incident")), ("reason", "meant")],
    );
    assert_eq!(open(), 0);
    desk.proxy.get("/pixel-later");
    desk.wait_for("/", "/pixel-later");
    let ignored = value(&desk.screen("/?state=ignored"), "incident");
    desk.act("/dismiss", &[("do", "restore"), ("incident", &ignored)]);
    assert_eq!((open(), fs::read_to_string(desk.file("toml")).unwrap()), (3, String::new()));
}

#[test]
fn the_not_found_list_is_sorted_paged_and_honest() {
    let copied = "from,to\n/masked?token=***,/live\n";
    let desk = Desk::new("", &[("edits/www.example.test.csv", copied)]);
    (0..60).for_each(|n| drop(desk.proxy.get(&format!("/missing-{n:02}"))));
    for n in 0..12 {
        desk.proxy.request("GET", "/popular", &format!("Referer: https://r{n}.test/"));
    }
    desk.proxy.request("GET", "/favicon.ico", &format!("Referer: {SITE}/live"));
    desk.proxy.request("GET", "/guess", &format!("Referer: {SITE}/missing-00"));
    desk.proxy.get("/masked?token=s3cret");
    desk.wait_for("/not-found", "of 64 URLs");
    let first =
        |query: &str| value(&desk.screen(&format!("/not-found?{query}")), "url").replace(SITE, "");
    let firsts = ["sort=requests", "sort=url", "sort=-url", "sort=url&start=50"].map(first);
    assert_eq!(firsts, ["/popular", "/favicon.ico", "/popular", "/missing-47"]);
    assert_eq!(desk.screen("/not-found?q=popular").matches("class=\"referrer\"").count(), 12);
    assert!(!desk.screen("/not-found?sort=url").contains("the site links to it"));
    desk.proxy.request("GET", "/guess", &format!("Referer: {SITE}/live"));
    desk.wait_for("/not-found?q=guess", "the site links to it");
}

#[test]
fn check_again_says_what_it_could_not_check() {
    let walled = Arc::new(AtomicBool::new(false));
    let is_walled = Arc::clone(&walled);
    let origin =
        Origin::new(move |request| match (request.target(), is_walled.load(Ordering::SeqCst)) {
            ("/fixed", true) => clean("/fixed", ""),
            ("/302", true) => reply(302, "location: /login", ""),
            (path @ ("/401" | "/403" | "/429"), true) => reply(path[1..].parse().unwrap(), "", ""),
            (path, _) => page("<img src=/p.gif>", &format!("{SITE}{path}"), ""),
        });
    let desk = Desk { proxy: Proxy::start(&origin, &policy("")), _origin: origin };
    for path in ["/fixed", "/broken", "/302", "/401", "/403", "/429", "/logout"] {
        desk.proxy.get(path);
    }
    desk.wait_for("/findings", "of 7");
    walled.store(true, Ordering::SeqCst);
    let html = desk.screen(&desk.post("/recheck", &[]).field("location").unwrap()[1..]);
    for text in [
        "Checked 2 URLs again. Could not check 5 URLs.",
        "1 page fixed, 1 still broken, 5 not reached.",
        "it answers 302",
        "it answers 429",
        "/logout</span> <span class=\"muted\">it waits for a visitor",
    ] {
        assert!(html.contains(text), "{text}: {html}");
    }
}

#[test]
fn the_overview_counts_a_sites_lost_pages_until_they_have_a_row() {
    let is_gone = Arc::new(AtomicBool::new(false));
    let gone = Arc::clone(&is_gone);
    let origin = Origin::new(move |request| match request.target() {
        "/lost" if gone.load(Ordering::SeqCst) => not_found(),
        path => clean(path, ""),
    });
    let folder = tempfile::tempdir().unwrap();
    let other = format!("site.url = 'https://other.test'\norigin.url = '{}'", origin.url());
    fs::write(folder.path().join("other.toml"), other).unwrap();
    let proxy = Proxy::start_in(folder, &origin.url(), &policy("include = ['other.toml']"));
    let desk = Desk { proxy, _origin: origin };
    desk.proxy.get("/lost");
    desk.wait_for("/", ">sound<");
    is_gone.store(true, Ordering::SeqCst);
    desk.proxy.get("/lost");
    desk.wait_for("/", "rule=PAGE-LOST\">1<");
    assert!(desk.screen("/").contains(">not seen yet<"));

    // No site is chosen, but only one of them has this URL.
    desk.add("/lost", "/found");
    assert_eq!(desk.answer("/lost"), "301 /found");
    desk.wait_for("/", ">sound<");
    assert!(desk.post("/map", &[("from", "/a"), ("to", "/b")]).text().contains("choose a site"));
}

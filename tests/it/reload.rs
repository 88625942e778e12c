//! A reload that meets a faulty or unfinished map, and signals that come while a map loads.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::support::{Origin, Proxy, SITE, eventually, kill};

const POLICY: &str = "redirect.maps = ['moves.csv']";

fn rows(folder: &str) -> String {
    (0..900).map(|number| format!("/old-{number},/{folder}-{number}/landing\n")).collect()
}

fn start(map: &str) -> Proxy {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("moves.csv"), map).unwrap();
    Proxy::start_in(folder, &Origin::ok().url(), POLICY)
}

fn target(proxy: &Proxy, url: &str) -> Option<String> {
    proxy.get(url).field("location").map(|it| it.trim_start_matches(SITE).to_owned())
}

#[test]
fn an_emptied_or_cut_off_map_is_refused_and_a_header_alone_empties_it() {
    let map = rows("new");
    let (proxy, cut) = (start(&map), map.find("-500/lan").unwrap() + 8);
    for (text, cause) in [("", "it is empty"), (&map[..cut], "stops in the middle of a line")] {
        fs::write(proxy.folder().join("moves.csv"), text).unwrap();
        let outcome = proxy.reload(POLICY);
        assert!(outcome["cause"].as_str().is_some_and(|it| it.contains(cause)), "{outcome}");
        assert_eq!(target(&proxy, "/old-500").unwrap(), "/new-500/landing");
        assert_eq!(target(&proxy, "/old-899").unwrap(), "/new-899/landing");
    }
    fs::write(proxy.folder().join("moves.csv"), "from,to\n").unwrap();
    assert_eq!(proxy.reload(POLICY)["message"], "reloaded");
    assert_eq!(target(&proxy, "/old-500"), None);
}

#[test]
fn a_reload_waits_for_the_rest_of_a_map_that_is_being_written() {
    let (proxy, map) = (start(&rows("new")), rows("newer"));
    let (first, second) = map.split_at(map.find("/old-500").unwrap());
    let mut file = File::create(proxy.folder().join("moves.csv")).unwrap();
    file.write_all(first.as_bytes()).unwrap();
    proxy.signal("HUP");
    // The writer pauses for longer than reading this map takes.
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(target(&proxy, "/old-899").is_some());
    file.write_all(second.as_bytes()).unwrap();
    proxy.wait_for("message", "reloaded");
    assert_eq!(target(&proxy, "/old-899").unwrap(), "/newer-899/landing");
}

#[test]
fn a_typo_in_one_sites_map_does_not_hold_up_another_site() {
    let (folder, origin) = (tempfile::tempdir().unwrap(), Origin::ok());
    let shop = format!(
        "site.url = 'https://shop.test'\norigin.url = '{}'\nredirect.maps = ['shop.csv']",
        origin.url()
    );
    for (name, text) in [("shop.toml", &*shop), ("shop.csv", "/a,/one"), ("moves.csv", "/a,/one")] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let policy = format!("include = ['shop.toml']\n{POLICY}");
    let proxy = Proxy::start_in(folder, &origin.url(), &policy);
    fs::write(proxy.folder().join("shop.csv"), "/a,two").unwrap();
    fs::write(proxy.folder().join("moves.csv"), "/a,/two").unwrap();
    proxy.reload(&policy);
    assert_eq!(target(&proxy, "/a").unwrap(), "/two");
    assert_eq!(target(&proxy, "https://shop.test/a").unwrap(), "https://shop.test/one");
    assert_eq!(proxy.wait_for("cause", "shop.csv:1")["site"], "https://shop.test");
}

/// Makes the map a pipe, so that a process stays in its load until the test has written the rows.
fn make_pipe(map: &Path) {
    let _ = fs::remove_file(map);
    assert!(Command::new("mkfifo").arg(map).status().unwrap().success());
}

/// Waits until a process is loading the pipe, and runs `meanwhile`. That process then reads a stale
/// row, while the file on disk has a fresh one.
fn while_loading(map: &Path, meanwhile: impl FnOnce()) {
    let mut pipe = File::options().write(true).open(map).unwrap();
    fs::remove_file(map).unwrap();
    fs::write(map, "/a,/fresh\n").unwrap();
    meanwhile();
    pipe.write_all(b"/a,/stale\n").unwrap();
}

#[test]
fn signals_at_the_start_are_obeyed_once_the_map_has_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let (map, pid) = (folder.path().join("moves.csv"), folder.path().join("pid"));
    make_pipe(&map);
    let sender = std::thread::spawn(move || {
        while_loading(&map, || {
            let pid = fs::read_to_string(pid).unwrap().trim().parse().unwrap();
            assert!(kill("USR1", pid) && kill("HUP", pid));
        });
    });
    let mut program = Command::new("sh");
    program.args(["-c", "echo $$ > pid; exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_canonry")]);
    let proxy = Proxy::start_by(program, folder, &Origin::ok().url(), POLICY);
    sender.join().unwrap();
    proxy.wait_for("message", "reloaded");
    assert_eq!(target(&proxy, "/a").unwrap(), "/fresh");
}

#[test]
fn a_reload_during_an_upgrade_reaches_the_new_process() {
    let proxy = start("/a,/first\n");
    let map = proxy.folder().join("moves.csv");
    make_pipe(&map);
    std::thread::scope(|scope| {
        scope.spawn(|| while_loading(&map, || proxy.signal("HUP")));
        assert_eq!(proxy.upgrade()["message"], "handed over");
    });
    eventually("the fresh row", || target(&proxy, "/a").unwrap() == "/fresh");
}

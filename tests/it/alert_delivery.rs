//! Who gets an alert, in which form, and what happens when a receiver objects.

use std::fs;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::site::{page, run};
use crate::support::{Origin, PATIENCE, Proxy, SITE, canonry, reply};

/// A webhook that answers its nth alert, from 0, as `respond` says.
fn hook(respond: fn(usize) -> Vec<u8>) -> (String, impl Fn() -> (Instant, Value)) {
    let (sender, alerts) = mpsc::channel();
    let state = Mutex::new((sender, 0));
    let server = Origin::new(move |request| {
        let (sender, count) = &mut *state.lock().unwrap();
        sender.send((Instant::now(), serde_json::from_slice(&request.body).unwrap())).unwrap();
        *count += 1;
        respond(*count - 1)
    });
    (server.url(), move || alerts.recv_timeout(PATIENCE).unwrap())
}

fn accept(_: usize) -> Vec<u8> {
    reply(204, "", "")
}

/// The page `/NAME` has a `<NAME>` in its head, so each page is an incident of its own.
fn broken_site() -> Origin {
    Origin::new(|request| {
        let (host, path) = (request.field("host").unwrap(), request.target());
        page(&format!("<{}>", &path[1..]), &format!("https://{host}{path}"), "")
    })
}

fn policy(alert: &str) -> String {
    format!("findings.database = 'canonry.db'\nalert = [{{ delay = '0s', {alert} }}]")
}

#[test]
fn an_alert_that_is_refused_or_turned_away_does_not_block_the_next() {
    let refuses: fn(usize) -> Vec<u8> = |nth| reply(if nth == 0 { 400 } else { 200 }, "", "");
    for respond in [refuses, |nth| reply(if nth == 0 { 403 } else { 200 }, "", "")] {
        let (url, next) = hook(respond);
        let proxy = Proxy::start(&broken_site(), &policy(&format!("url = '{url}'")));
        proxy.get("/div");
        assert_eq!(next().1["culprit"], "<div>");
        proxy.get("/span");
        assert_eq!(next().1["culprit"], "<span>");
        proxy.wait_for("cause", "it answers 40");
    }
}

#[test]
fn retry_after_is_obeyed() {
    let (url, next) =
        hook(|nth| if nth == 0 { reply(429, "retry-after: 3", "") } else { accept(nth) });
    let proxy = Proxy::start(&broken_site(), &policy(&format!("url = '{url}'")));
    proxy.get("/div");
    let [(first, refused), (second, delivered)] = [next(), next()];
    assert!(second - first >= Duration::from_secs(3));
    assert_eq!(refused, delivered);
}

#[test]
fn each_receiver_hears_of_its_own_sites_in_its_own_format() {
    let ((main_url, main), (shop_url, shop)) = (hook(accept), hook(accept));
    let (folder, origin) = (tempfile::tempdir().unwrap(), broken_site());
    let site = format!(
        "site.url = 'https://shop.test'\norigin.url = '{}'
        alert = [{{ url = '{shop_url}', delay = '0s', format = 'discord' }}]",
        origin.url()
    );
    fs::write(folder.path().join("shop.toml"), site).unwrap();
    let keys = "include = ['shop.toml']\nadmin = { listen = '127.0.0.1:0', url = 'https://board.test/' }\n";
    let policy = keys.to_owned() + &policy(&format!("url = '{main_url}', sites = ['{SITE}/']"));
    let proxy = Proxy::start_in(folder, &origin.url(), &policy);
    proxy.get("https://shop.test/div");
    assert!(shop().1["content"].as_str().unwrap().contains("https://shop.test/div"));
    proxy.get("/span");
    let alert = main().1;
    assert_eq!(alert["site"], SITE);
    let link = alert["url"].as_str().unwrap().strip_prefix("https://board.test").unwrap();
    assert!(proxy.admin(link, "").text().contains("/span"));
    proxy.get("https://shop.test/p");
    assert!(shop().1["content"].as_str().unwrap().contains("https://shop.test/p"));
}

#[test]
fn a_refused_reload_is_told_and_so_is_the_next_that_works() {
    let (url, next) = hook(accept);
    let policy = policy(&format!("url = '{url}'"));
    let proxy = Proxy::start(&Origin::ok(), &policy);
    proxy.reload(&format!("path.trailing_slsh = 'add'\n{policy}"));
    let opened = next().1;
    assert_eq!((&opened["event"], &opened["rule"]), (&"opened".into(), &"CONFIG".into()));
    assert!(opened["text"].as_str().unwrap().contains("trailing_slsh"));
    proxy.reload(&policy);
    let resolved = next().1;
    assert_eq!((&resolved["event"], &resolved["rule"]), (&"resolved".into(), &"CONFIG".into()));
}

fn folder_with(alert: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let text = "site.url = 'http://www.a.test'\norigin.url = 'http://127.0.0.1:1'\n".to_owned();
    fs::write(folder.path().join("canonry.toml"), text + &policy(alert)).unwrap();
    folder
}

#[test]
fn a_command_gets_a_whole_mail() {
    let folder = folder_with("command = ['sh', '-c', 'cat > mail'], to = ['Me <me@b.test>']");
    assert_eq!(run(folder.path(), "alert --test").code, 0);
    let mail = fs::read_to_string(folder.path().join("mail")).unwrap();
    let (head, body) = mail.split_once("\r\n\r\n").unwrap();
    for field in ["From: canonry@a.test", "To: Me <me@b.test>", "Subject: This is a test"] {
        assert!(head.contains(field), "{head}");
    }
    assert!(body.starts_with("This is a test"), "{body}");
}

#[test]
fn a_receiver_that_cannot_work_is_refused_without_its_password() {
    for (alert, cause) in [
        ("url = 'smtp://me:s3cret@m.test'", "has no recipient"),
        ("url = 'smtp://me:s3cret@m.test', to = ['me']", "not an email address"),
        ("url = 'smtp://m.test', to = ['a@b.test'], format = 'slack'", "must be \"mail\""),
        ("url = 'https://h.test/s3cret', format = 'mail'", "cannot be posted"),
        ("url = 'https://h.test/s3cret', format = 'irc'", "not a format"),
        ("url = 'https://h.test/s3cret', to = ['a@b.test']", "only to mail"),
        ("url = 'https://h.test/s3cret', sites = ['https://b.test']", "not one of the sites"),
    ] {
        let check = canonry(folder_with(alert).path(), &["check"], "");
        assert_eq!(check.code, 2, "{alert}");
        assert!(
            check.stderr.contains(cause) && !check.stderr.contains("s3cret"),
            "{}",
            check.stderr
        );
    }
}

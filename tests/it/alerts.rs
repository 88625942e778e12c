//! Alerts, rechecks and traces, from a visitor's request to the receiver.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::Value;

use crate::support::site::{clean, configured, page, run};
use crate::support::{Message, Origin, PATIENCE, Proxy, SITE, reply};

const TOKEN: &str = "a-token-of-some-length";
const SECRET: &str = "/hooks/s3cret-path";

/// A webhook that can be down.
struct Hook {
    server: Origin,
    is_down: Arc<AtomicBool>,
    /// While this is locked, an alert arrives but gets no answer.
    answering: Arc<Mutex<()>>,
    alerts: mpsc::Receiver<Value>,
}

impl Hook {
    fn new() -> Self {
        let (is_down, (sender, alerts)) = (Arc::<AtomicBool>::default(), mpsc::channel());
        let (down, sender) = (Arc::clone(&is_down), Mutex::new(sender));
        let answering = Arc::<Mutex<()>>::default();
        let gate = Arc::clone(&answering);
        let server = Origin::new(move |request| {
            if down.load(SeqCst) || request.target() != SECRET {
                return reply(503, "", "");
            }
            sender.lock().unwrap().send(serde_json::from_slice(&request.body).unwrap()).unwrap();
            drop(gate.lock());
            reply(200, "", "ok")
        });
        Self { server, is_down, answering, alerts }
    }

    fn policy(&self, more: &str) -> String {
        let url = self.server.url() + SECRET;
        format!(
            "findings.database = 'canonry.db'\nalert = [{{ url = '{url}', delay = '0s' }}]\n{more}"
        )
    }

    fn next(&self) -> Value {
        self.alerts.recv_timeout(PATIENCE).unwrap()
    }
}

/// Every page has `stray` in its head while the flag is set. It marks a traced copy as the plugin does.
fn breakable(stray: &'static str) -> (Origin, Arc<AtomicBool>) {
    let is_broken = Arc::new(AtomicBool::new(true));
    let broken = Arc::clone(&is_broken);
    let origin = Origin::new(move |request: &Message| {
        let (path, id) =
            request.target().split_once("?canonry_trace=").unwrap_or((request.target(), ""));
        let path = path.split('?').next().unwrap();
        let head = match request.field("x-canonry-trace") {
            _ if !broken.load(SeqCst) => return clean(path, ""),
            Some(TOKEN) => format!(
                "<!--canonry:{id} begin 7 wp-content%2Fplugins%2Fbar%2Fbar.php-->{stray}<!--canonry:{id} end 0 -->"
            ),
            _ => stray.to_owned(),
        };
        page(&head, &format!("{SITE}{path}"), "")
    });
    (origin, is_broken)
}

#[test]
fn an_incident_alerts_once_with_its_plugin_and_once_more_after_a_recheck() {
    let (hook, (origin, is_broken)) =
        (Hook::new(), breakable("<div title='<!channel> @all'></div>"));
    let proxy = Proxy::start(&origin, &hook.policy(&format!("blame.token = '{TOKEN}'")));
    proxy.request("GET", "/a/", &format!("X-Canonry-Trace: {TOKEN}\nX_Canonry_Trace: {TOKEN}"));
    let opened = hook.next();
    assert_eq!(
        (&opened["event"], &opened["rule"]),
        (&"opened".into(), &"META-OUTSIDE-HEAD".into())
    );
    assert_eq!(opened["examples"][0], format!("{SITE}/a/"));
    assert_eq!(
        (&opened["blame"]["name"], &opened["blame"]["certain"]),
        (&"bar".into(), &true.into())
    );
    let text = opened["text"].as_str().unwrap();
    assert!(
        text.contains("wp-content/plugins/bar/bar.php:7") && text.contains("&lt;div"),
        "{text}"
    );
    assert!(!text.contains('<') && !text.contains("@all"), "{text}");
    let [visit, trace] = origin.requests().try_into().unwrap();
    assert!(!format!("{visit:?}").contains(TOKEN), "a visitor cannot send the header");
    assert_eq!(trace.field("x-canonry-trace"), Some(TOKEN));

    proxy.get("/b/");
    proxy.wait_for("page", "/b/");
    crate::support::eventually("both findings", || {
        run(proxy.folder(), "report --format json").json().len() == 2
    });
    is_broken.store(false, SeqCst);
    let rechecked = run(proxy.folder(), "report --recheck --format json");
    assert_eq!((rechecked.code, &*rechecked.stdout), (0, ""), "{}", rechecked.stderr);
    let resolved = hook.next();
    assert_eq!(resolved["event"], "resolved");
    assert!(resolved["resolved_at"].is_string() && resolved["opened_at"] == opened["opened_at"]);
    assert_eq!(origin.requests().len(), 3, "one visit and two rechecks, but no second trace");
}

#[test]
fn a_trace_is_tried_again_if_the_origin_is_busy_but_not_if_it_refuses() {
    for (status, traces, name) in [(503, 2, Value::from("bar")), (403, 1, Value::Null)] {
        let (hook, is_first) = (Hook::new(), AtomicBool::new(true));
        let origin = Origin::new(move |request: &Message| {
            let begin = match request.target().split_once("?canonry_trace=") {
                Some(_) if is_first.swap(false, SeqCst) => return reply(status, "", ""),
                Some((_, id)) => {
                    format!("<!--canonry:{id} begin 7 wp-content%2Fplugins%2Fbar.php-->")
                }
                None => String::new(),
            };
            page(&format!("{begin}<div></div>"), &format!("{SITE}/a/"), "")
        });
        let proxy = Proxy::start(&origin, &hook.policy(&format!("blame.token = '{TOKEN}'")));
        proxy.get("/a/");
        assert_eq!(hook.next()["blame"]["name"], name);
        assert_eq!(origin.requests().len(), 1 + traces);
    }
}

#[test]
fn an_alert_that_is_on_its_way_during_an_upgrade_is_sent_once() {
    let (hook, (origin, is_broken)) = (Hook::new(), breakable("<div></div>"));
    let proxy = Proxy::start(&origin, &hook.policy(""));
    let unanswered = hook.answering.lock().unwrap();
    proxy.get("/a/");
    assert_eq!(hook.next()["event"], "opened");
    std::thread::scope(|scope| {
        let upgrade = scope.spawn(|| proxy.upgrade());
        proxy.wait_for("message", "waiting for an alert");
        assert_eq!((proxy.get("/a/").status(), proxy.count("message", "handed over")), (200, 0));
        drop(unanswered);
        assert_eq!(upgrade.join().unwrap()["message"], "handed over");
    });
    is_broken.store(false, SeqCst);
    proxy.get("/a/");
    assert_eq!(hook.next()["event"], "resolved");
}

#[test]
fn a_recheck_asks_for_nothing_that_could_be_spent_or_do_something() {
    let (origin, _) = breakable("<img src=/p.gif>");
    let mut proxy = Proxy::start(&origin, "findings.database = 'canonry.db'");
    for path in ["/plain/", "/confirm/7d1e90b4c2aa4f6e8b35/", "/shop/?add-to-cart=7", "/x/?key=abc"]
    {
        proxy.get(path);
    }
    proxy.stop();
    origin.requests();
    let rechecked = run(proxy.folder(), "report --recheck");
    assert_eq!(origin.only_request().target(), "/plain/");
    assert!(rechecked.stderr.contains("Rechecked 1 URL; 3 left alone"), "{}", rechecked.stderr);
    assert_eq!(rechecked.code, 1);
}

#[test]
fn neither_a_kill_nor_a_receiver_that_is_down_loses_an_alert() {
    let (hook, (origin, _)) = (Hook::new(), breakable("<img src=/p.gif>"));
    let database = tempfile::tempdir().unwrap();
    let policy =
        hook.policy("").replace("canonry.db", database.path().join("x.db").to_str().unwrap());
    hook.is_down.store(true, SeqCst);
    let proxy = Proxy::start(&origin, &policy);
    proxy.get("/a/");
    let warning = proxy.wait_for("message", "cannot send to alert[0]");
    assert!(
        warning["cause"].as_str().unwrap().contains("503")
            && !warning.to_string().contains("s3cret")
    );
    drop(proxy);

    let proxy = Proxy::start(&origin, &policy);
    proxy.wait_for("message", "cannot send to alert[0]");
    hook.is_down.store(false, SeqCst);
    assert_eq!(hook.next()["event"], "opened");
}

#[test]
fn many_culprits_are_one_summary_and_ignored_ones_none() {
    let hook = Hook::new();
    let origin = Origin::new(|request| {
        let name: String = request.target().bytes().map(|it| char::from(b'a' + it % 26)).collect();
        page(&format!("<x-{name}>"), &format!("{SITE}{}", request.target()), "")
    });
    let policy = hook.policy("ignore = [{ paths = ['/quiet/**'] }]").replace("'0s'", "'3s'");
    let proxy = Proxy::start(&origin, &policy);
    (0..30).for_each(|n| drop([proxy.get(&format!("/{n}")), proxy.get(&format!("/quiet/{n}"))]));
    let summary = hook.next();
    assert_eq!((&summary["event"], &summary["opened"]), (&"summary".into(), &30.into()));
}

#[test]
fn a_certificate_with_under_a_week_left_alerts() {
    let (hook, folder) = (Hook::new(), tempfile::tempdir().unwrap());
    let mut params = rcgen::CertificateParams::new(["www.example.test".to_owned()]).unwrap();
    params.not_after = (std::time::SystemTime::now() + PATIENCE * 1000).into();
    let key = rcgen::KeyPair::generate().unwrap();
    fs::write(folder.path().join("site.crt"), params.self_signed(&key).unwrap().pem()).unwrap();
    fs::write(folder.path().join("site.key"), key.serialize_pem()).unwrap();
    let policy = hook.policy(
        "server.listen_tls = ['127.0.0.1:0']\ntls = { cert = 'site.crt', key = 'site.key' }",
    );
    let _proxy = Proxy::start_in(folder, &Origin::ok().url(), &policy);
    let alert = hook.next();
    assert_eq!((&alert["event"], &alert["rule"]), (&"opened".into(), &"CERTIFICATE".into()));
    assert!(alert["text"].as_str().unwrap().contains("www.example.test is valid only until"));
}

#[test]
fn a_test_alert_reaches_each_receiver_and_names_those_that_fail() {
    let hook = Hook::new();
    let url = hook.server.url().replace("://", "://me:p%40ss@") + SECRET;
    let receivers = format!(
        "[[alert]]\nurl = '{url}'\n[[alert]]\ncommand = ['tee', '$HOME; x']\n\
         [[alert]]\ncommand = ['sh', '-c', 'echo no route >&2; exit 3']\n[[alert]]\nurl = '{url}/gone'"
    );
    let folder = configured(&Origin::ok(), &receivers);
    let sent = run(folder.path(), "alert --test");
    assert_eq!((sent.code, &*sent.stdout), (2, "alert[0]: sent\nalert[1]: sent\n"));
    assert!(sent.stderr.contains("alert[2]: sh: exit status: 3 no route"), "{}", sent.stderr);
    assert!(sent.stderr.contains("alert[3]: it answers 503") && !sent.stderr.contains("s3cret"));
    let text = hook.next()["text"].as_str().unwrap().to_owned();
    assert_eq!(fs::read_to_string(folder.path().join("$HOME; x")).unwrap(), text + "\n");
    assert_eq!(hook.server.requests()[0].field("authorization"), Some("Basic bWU6cEBzcw=="));
}

#[test]
fn a_faulty_receiver_is_refused_without_showing_its_url() {
    for (keys, cause) in [
        ("url = 'hooks.test/s3cret'", "not an http or https URL"),
        ("url = 'https://hooks.test/s3cret", "canonry.toml:5"),
        ("url = 'https://hooks.test/s3cret'\ncommand = ['x']", "has both"),
        ("command = []", "names no program"),
        ("command = 'mail me'", "alert[0].command"),
        ("severity = 'low'", "has no receiver"),
        ("command = ['x']\nseverity = 'urgent'", "not a severity"),
    ] {
        let checked = run(configured(&Origin::ok(), &format!("[[alert]]\n{keys}")).path(), "check");
        assert_eq!(checked.code, 2);
        assert!(
            checked.stderr.contains(cause) && !checked.stderr.contains("s3cret"),
            "{}",
            checked.stderr
        );
    }
}

#[test]
fn the_plugin_needs_a_token_and_does_not_hold_it() {
    let generate =
        |keys: &str| run(configured(&Origin::ok(), keys).path(), "generate wordpress-plugin");
    assert!(generate("").stderr.contains("blame.token is not set"));
    let plugin = generate("blame.token = 'abc'").stdout;
    assert!(plugin.starts_with("<?php\n"));
    assert!(plugin.contains("'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'"));
}

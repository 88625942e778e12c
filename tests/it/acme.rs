//! Automatic certificates, against a mock authority. `tests/e2e` has a real one.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::support::acme::{Acme, problem, serial};
use crate::support::tls::{Authority, connect};
use crate::support::{HOST, Origin, Proxy, Socket, canonry};

const EXPIRY: &str = "certificate_expiry_timestamp_seconds{name=\"www.example.test\"}";
const FAILING: &str = "certificate_order_failing{name=\"www.example.test\"}";

fn policy(acme: &Acme, directory: &str, email: &str) -> String {
    format!(
        "site.aliases = []\nserver.listen_tls = ['127.0.0.1:0']\nadmin.listen = '127.0.0.1:0'
        [tls.acme]\ndirectory = '{}/{directory}/directory'\nemail = '{email}'\nca_file = 'ca.pem'",
        acme.url
    )
}

/// The authority is the second certificate in `ca.pem`.
fn folder(acme: &Acme) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ca.pem"), Authority::new().pem() + &acme.authority.pem())
        .unwrap();
    folder
}

fn start(acme: &Acme) -> Proxy {
    Proxy::start_in(folder(acme), &Origin::ok().url(), &policy(acme, "live", "a@owner.test"))
}

fn wait_for_certificate(proxy: &Proxy, nth: usize) {
    proxy.wait_until(nth, |line| line["message"] == "certificate issued");
}

#[test]
fn a_changed_email_or_directory_is_followed() {
    let acme = Acme::start();
    let proxy = start(&acme);
    wait_for_certificate(&proxy, 1);
    connect(&acme.authority.client("http/1.1"), Socket::tcp(proxy.address("https")), HOST);
    assert_eq!(acme.wait_for("/live/newAccount").1["contact"], json!(["mailto:a@owner.test"]));

    proxy.reload(&policy(&acme, "live", "b@owner.test"));
    assert_eq!(acme.wait_for("/live/account/").1["contact"], json!(["mailto:b@owner.test"]));

    proxy.edit(&policy(&acme, "other", "b@owner.test"));
    acme.state().refusals.push(problem(500, "serverInternal", ""));
    proxy.upgrade();
    proxy.wait_for("message", "cannot obtain a certificate");
    assert!(proxy.metric(EXPIRY) > Some(0), "the other directory's certificate serves meanwhile");
    proxy.upgrade();
    wait_for_certificate(&proxy, 2);
    assert!(acme.wait_for("/other/newOrder").0.as_str().unwrap().contains("/other/account/"));

    acme.state().asked.clear();
    proxy.reload(&policy(&acme, "live", "b@owner.test"));
    acme.wait_for("/live/renewalInfo");
    assert_eq!(acme.asked("/live/new"), [], "the first account and certificate were kept");
}

#[test]
fn an_account_that_the_authority_has_lost_is_registered_anew() {
    let acme = Acme::start();
    acme.state().refusals.push(problem(400, "accountDoesNotExist", ""));
    let proxy = start(&acme);
    wait_for_certificate(&proxy, 1);
    let [(first, _), (second, _)] = acme.asked("/live/newOrder").try_into().unwrap();
    assert_ne!(first, second);
    assert_eq!(proxy.count("message", "cannot obtain"), 0);
}

#[test]
fn a_rate_limit_is_waited_out_and_the_name_has_metrics() {
    let acme = Acme::start();
    acme.state().refusals.push(problem(429, "rateLimited", "retry-after: 86400"));
    let proxy = start(&acme);
    assert_eq!(proxy.wait_for("message", "cannot obtain a certificate")["retry_in"], "1day");
    assert_eq!((proxy.metric(EXPIRY), proxy.metric(FAILING)), (Some(0), Some(1)));
}

#[test]
fn renewal_information_is_read_at_start_and_the_order_names_what_it_replaces() {
    let acme = Acme::start();
    let proxy = start(&acme);
    acme.wait_for("/live/renewalInfo");
    for (number, refusal) in [(1, None), (2, Some(problem(409, "alreadyReplaced", "")))] {
        acme.state().asked.clear();
        acme.state().due = Some(number);
        acme.state().refusals.extend(refusal);
        proxy.upgrade();
        wait_for_certificate(&proxy, number + 1);
        let orders = acme.asked("/live/newOrder");
        assert!(orders[0].1["replaces"].as_str().unwrap().ends_with(&serial(number)), "{orders:?}");
        assert_eq!(orders.len(), number);
        assert!(orders[1..].iter().all(|(_, order)| order.get("replaces").is_none()));
    }
}

/// The files are as commit 34315c8 wrote them, but for the authority's address.
#[test]
fn storage_format_1_keeps_its_certificate_and_account() {
    let (acme, certificate) = (Acme::start(), include_str!("acme-format-1/www.example.test.pem"));
    let account = include_str!("acme-format-1/account.json")
        .replace("https://127.0.0.1:14000/dir", &format!("{}/live/directory", acme.url))
        .replace("https://127.0.0.1:14000/my-account", &format!("{}/live/account", acme.url));
    let folder = folder(&acme);
    let stored = folder.path().join("acme/127.0.0.1");
    fs::create_dir_all(&stored).unwrap();
    fs::write(stored.join("account.json"), &account).unwrap();
    fs::write(stored.join("www.example.test.pem"), certificate).unwrap();

    let policy = policy(&acme, "live", "a@owner.test").replace("[]", "['example.test']");
    let proxy = Proxy::start_in(folder, &Origin::ok().url(), &policy);
    assert_eq!(proxy.metric(EXPIRY), Some(4_954_021_349));
    assert_eq!(proxy.wait_for("message", "certificate issued")["name"], "example.test");
    let [(signer, _)] = acme.asked("/live/newOrder").try_into().unwrap();
    assert!(account.contains(signer.as_str().unwrap()));
    let [stored] =
        Vec::from_iter(fs::read_dir(proxy.folder().join("acme")).unwrap()).try_into().unwrap();
    let stored = stored.unwrap().path();
    assert!(stored.to_str().unwrap().ends_with("%2Flive%2Fdirectory"), "{stored:?}");
    assert_eq!(fs::read_to_string(stored.join("account.json")).unwrap(), account);
    assert!(stored.join("example.test.pem").exists());
}

/// Commit ad8b978 left a first directory in the host's folder, and gave a second one a folder of its own.
#[test]
fn storage_format_1_with_two_directories_keeps_both() {
    let (acme, certificate) = (Acme::start(), include_str!("acme-format-1/www.example.test.pem"));
    let folder = folder(&acme);
    let port = acme.url.rsplit(':').next().unwrap();
    let name = |directory| format!("acme/127.0.0.1%3A{port}%2F{directory}%2Fdirectory");
    for (directory, stored) in [("live", "acme/127.0.0.1".to_owned()), ("other", name("other"))] {
        let account = include_str!("acme-format-1/account.json")
            .replace("https://127.0.0.1:14000/dir", &format!("{}/{directory}/directory", acme.url));
        let stored = folder.path().join(stored);
        fs::create_dir_all(&stored).unwrap();
        fs::write(stored.join("account.json"), account).unwrap();
        fs::write(stored.join("www.example.test.pem"), certificate).unwrap();
    }
    let proxy =
        Proxy::start_in(folder, &Origin::ok().url(), &policy(&acme, "other", "a@owner.test"));
    assert_eq!(proxy.metric(EXPIRY), Some(4_954_021_349));
    for directory in ["live", "other"] {
        let account = fs::read_to_string(proxy.folder().join(name(directory)).join("account.json"));
        assert!(account.unwrap().contains(&format!("/{directory}/directory")));
    }
}

#[test]
fn check_warns_of_an_example_address() {
    let folder = tempfile::tempdir().unwrap();
    for (email, warns) in [("you@Example.com", true), ("you@counterexample.com", false)] {
        let policy = format!(
            "site.url = 'https://a.test'\norigin.url = 'http://127.0.0.1:8080'
            server.listen_tls = ['127.0.0.1:8443']\ntls.acme.email = '{email}'"
        );
        fs::write(folder.path().join("canonry.toml"), policy).unwrap();
        let run = canonry(folder.path(), &["check"], "");
        assert_eq!((run.code, run.stderr.contains("Let's Encrypt refuses")), (0, warns));
    }
}

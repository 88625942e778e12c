//! `probe` and `init`, before origins with conventions good and bad.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::support::site::{clean, configured, links, not_found, page, run, short};
use crate::support::{Message, Origin, Run, SITE, redirect, reply};

const ADD: &str = "path.trailing_slash = 'add'";

fn probe(origin: &Origin, policy: &str) -> Run {
    run(configured(origin, policy).path(), "probe --format json")
}

/// "check verdict /path" for each unsafe check, and the first one's fix.
fn faults(run: &Run) -> (Vec<String>, String) {
    let rows: Vec<_> = run.json().into_iter().filter(|row| row["safe"] == false).collect();
    assert_eq!(run.code, i32::from(!rows.is_empty()), "{}", run.stderr);
    let name =
        |row: &serde_json::Value| ["check", "verdict", "url"].map(|key| short(&row[key])).join(" ");
    (
        rows.iter().map(name).collect(),
        rows.first().map(|row| short(&row["fix"])).unwrap_or_default(),
    )
}

/// A site of three pages whose URLs end in `slash`, and which redirects the other spelling.
fn tidy(request: &Message, slash: &str) -> Vec<u8> {
    let path = request.target().split('?').next().unwrap();
    match path.trim_matches('/') {
        "" => clean("/", &links(&format!("/about{slash} /shop{slash}"))),
        name @ ("about" | "shop") if path == format!("/{name}{slash}") => clean(path, name),
        name @ ("about" | "shop") => redirect(301, &format!("/{name}{slash}")),
        _ => not_found(),
    }
}

/// [`tidy`] with slashes, except where `quirk` has an answer.
fn quirky(quirk: impl Fn(&Message) -> Option<Vec<u8>> + Send + Sync + 'static) -> Origin {
    Origin::new(move |request| quirk(request).unwrap_or_else(|| tidy(request, "/")))
}

#[test]
fn a_fitting_policy_passes_and_only_reads() {
    let origin = quirky(|_| None);
    let steps =
        "path.lowercase = true\npath.index_files = ['index.html']\nquery.remove = ['@tracking']";
    let probed = probe(&origin, &format!("{ADD}\n{steps}"));
    assert_eq!(faults(&probed).0, [""; 0]);
    for (check, verdict) in [
        ("trailing_slash", "agrees"),
        ("lowercase", "unused"),
        ("index_file", "unused"),
        ("query", "same"),
    ] {
        assert!(
            probed.json().iter().any(|row| row["check"] == check && row["verdict"] == verdict),
            "{check}"
        );
    }
    assert!(origin.requests().iter().all(|request| request.method() == "GET"));
}

#[test]
fn an_origin_that_undoes_the_slash_is_a_conflict() {
    let wants_none = Origin::new(|request| tidy(request, ""));
    let (found, fix) = faults(&probe(&wants_none, ADD));
    assert_eq!(found, ["trailing_slash conflict /about", "trailing_slash conflict /shop"]);
    assert_eq!(fix, "[path]\ntrailing_slash = \"remove\"");
    insta::assert_snapshot!(
        run(configured(&wants_none, ADD).path(), "probe")
            .stdout
            .replace(&wants_none.url(), "ORIGIN")
    );
    let (_, fix) = faults(&probe(&quirky(|_| None), "path.trailing_slash = 'remove'"));
    assert_eq!(fix, "[path]\ntrailing_slash = \"add\"");
}

#[test]
fn different_content_on_any_step_is_unsafe_until_the_printed_lines_are_added() {
    let cases = [
        ("/shop", ADD, "trailing_slash different /shop"),
        ("/Shop/", "path.lowercase = true", "lowercase different /Shop/"),
        (
            "/shop/index.html",
            "path.index_files = ['index.html']",
            "index_file different /shop/index.html",
        ),
    ];
    for (path, policy, expected) in cases {
        let origin =
            quirky(move |it| (it.target() == path).then(|| page("", "", "closed for good")));
        let (found, fix) = faults(&probe(&origin, policy));
        assert_eq!(found, [expected]);
        assert_eq!(faults(&probe(&origin, &format!("{policy}\n{fix}"))).0, [""; 0], "{fix}");
    }
}

#[test]
fn the_removed_parameter_that_selects_content_is_named() {
    let origin = quirky(|it| {
        (it.target().starts_with("/shop/") && it.target().contains("ref="))
            .then(|| page("", "", "a product"))
    });
    let (found, fix) = faults(&probe(&origin, "query.remove = ['utm_*', 'ref']"));
    assert_eq!(found, ["query different /shop/?ref=2"]);
    assert!(fix.ends_with("content = [\"ref\"]"), "{fix}");
}

#[test]
fn a_redirect_into_an_error_is_a_conflict() {
    let origin = Origin::new(|request| match request.target() {
        "/" => clean("/", &links("/feed")),
        "/feed" => reply(200, "content-type: application/xml", "<rss/>"),
        _ => not_found(),
    });
    assert_eq!(faults(&probe(&origin, ADD)).0, ["trailing_slash conflict /feed"]);
}

#[test]
fn nonces_counters_rotating_widgets_and_catch_alls_are_no_differences() {
    let count = AtomicU64::new(0);
    let origin = Origin::new(move |request| {
        let n = count.fetch_add(1, Ordering::SeqCst);
        let (tip, nonce) = (["tea", "jam"][n as usize % 2], n.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let noise = format!(
            "<script nonce={nonce:x}></script>{nonce:x} view {n} at 10:{:02} try {tip}",
            n % 60
        );
        match request.target() {
            "/" => clean("/", &links("/about/ /shop/")),
            "/about" | "/about/" => {
                clean("/about/", &format!("About {} {noise}", request.target()))
            }
            "/shop/" => clean("/shop/", "Shop"),
            _ => page("", "", "Nothing here"),
        }
    });
    let probed = probe(&origin, ADD);
    assert_eq!(faults(&probed).0, [""; 0]);
    let rows = probed.json().into_iter().filter(|row| row["check"] == "trailing_slash");
    assert_eq!(rows.map(|row| short(&row["verdict"])).collect::<Vec<_>>(), ["same", "unused"]);
}

#[test]
fn a_catch_all_that_is_real_content_excuses_no_difference() {
    let by_slash: fn(&str) -> &str = |path| if path.ends_with('/') { "a folder" } else { "a file" };
    let by_default: fn(&str) -> &str = |path| if path == "/shop/" { "goods" } else { "an article" };
    for content in [by_slash, by_default] {
        let origin = Origin::new(move |request| match request.target() {
            "/" => clean("/", &links("/about/ /shop/")),
            path => page("", "", content(path)),
        });
        assert!(faults(&probe(&origin, ADD)).0.contains(&"trailing_slash different /shop".into()));
    }
}

#[test]
fn an_origin_that_believes_in_another_host_is_caught() {
    let homes = [
        redirect(301, "https://example.test/"),
        page("", "https://staging.test/", ""),
        page("", "", &links("https://example.test/about/")),
    ];
    for home in homes {
        let origin = quirky(move |it| (it.target() == "/").then(|| home.clone()));
        let (found, fix) = faults(&probe(&origin, ""));
        assert_eq!(found, ["host conflict /"]);
        assert!(fix.contains("[site]\nurl = \"https://"), "{fix}");
    }
}

#[test]
fn an_origin_that_ignores_the_forwarded_scheme_is_caught() {
    let looping =
        quirky(|it| (it.target() == "/shop/").then(|| redirect(302, &format!("{SITE}/shop/"))));
    assert_eq!(faults(&probe(&looping, "")).0, ["scheme conflict /shop/"]);
    for (heeds, expected) in [(false, &["scheme conflict /"][..]), (true, &[])] {
        let origin = quirky(move |it| {
            let scheme = it.field("x-forwarded-proto").filter(|_| heeds).unwrap_or("http");
            let scripts = "<script src=http://www.example.test/old.js></script>";
            (it.target() == "/")
                .then(|| page(scripts, &format!("{scheme}://www.example.test/"), ""))
        });
        assert_eq!(faults(&probe(&origin, "")).0, expected);
    }
}

#[test]
fn a_wrong_address_counts_when_every_canonical_has_it() {
    let cases = [
        ("https://staging.test", "https://staging.test", &["host conflict /about/"][..]),
        ("http://www.example.test", "http://www.example.test", &["scheme conflict /about/"]),
        ("https://partner.test", SITE, &[]),
    ];
    for (about, shop, expected) in cases {
        let origin = quirky(move |it| match it.target() {
            "/" => Some(page("", "", &links("/about/ /shop/"))),
            "/about/" => Some(page("", &format!("{about}/about/"), "about")),
            "/shop/" => Some(page("", &format!("{shop}/shop/"), "shop")),
            _ => None,
        });
        assert_eq!(faults(&probe(&origin, "")).0, expected);
    }
}

#[test]
fn a_status_page_is_exposed_unless_the_origin_sees_the_visitor() {
    for (sees_visitor, expected) in
        [(false, &["local_pages exposed /server-status"][..]), (true, &[])]
    {
        let origin = quirky(move |it| {
            let is_local = !sees_visitor || it.field("x-forwarded-for").is_none();
            (it.target() == "/server-status" && is_local)
                .then(|| page("", "", "Apache Server Status"))
        });
        assert_eq!(faults(&probe(&origin, "")).0, expected);
    }
}

#[test]
fn a_broken_answer_to_one_variant_does_not_end_the_probe() {
    let probed =
        probe(&quirky(|it| (it.target() == "/shop").then(|| b"nonsense\r\n\r\n".to_vec())), ADD);
    assert_eq!(faults(&probed).0, [""; 0]);
    assert!(probed.json().iter().any(|row| row["verdict"] == "unsure"));
}

#[test]
fn an_origin_that_shows_no_page_is_not_called_safe() {
    let probed = probe(&Origin::new(|_| reply(401, "", "")), ADD);
    assert!(probed.code == 2 && probed.stderr.contains("answers 401"), "{}", probed.stderr);
}

/// The policy that `init` writes for an origin, after `check` has accepted it.
fn init(origin: &Origin) -> toml::Table {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        run(folder.path(), &format!("init --site {SITE} --origin {}", origin.url())).code,
        0
    );
    let checked = run(folder.path(), "check");
    assert_eq!((checked.code, checked.stderr.as_str()), (0, ""));
    fs::read_to_string(folder.path().join("canonry.toml")).unwrap().parse().unwrap()
}

#[test]
fn init_follows_the_origins_conventions() {
    let cases = [
        (quirky(|_| None), "add"),
        (Origin::new(|request| tidy(request, "")), "remove"),
        (quirky(|it| (it.target() == "/shop").then(|| page("", "", "another page"))), "keep"),
        (Origin::raw(|_| Ok(())), "keep"),
    ];
    for (origin, slash) in cases {
        let policy = init(&origin);
        assert_eq!(policy["path"]["trailing_slash"].as_str(), Some(slash));
        assert_eq!(policy["site"].get("preset"), None);
    }
    let styles = "<link rel=stylesheet href=/wp-content/themes/a/style.css>";
    let wordpress = quirky(move |it| (it.target() == "/about/").then(|| page(styles, "", "about")));
    assert_eq!(init(&wordpress)["site"]["preset"].as_str(), Some("wordpress"));
}

#[test]
fn init_warns_if_the_origin_shows_no_page() {
    let warnings = |origin: &Origin| {
        let line = format!("init --site {SITE} --origin {} -c -", origin.url());
        let written = run(tempfile::tempdir().unwrap().path(), &line);
        assert!(written.code == 0 && written.stdout.contains("[origin]"));
        written.stderr
    };
    for status in [500, 503, 401, 403, 404] {
        let told = warnings(&Origin::new(move |request| match request.target() {
            "/robots.txt" => {
                crate::support::reply(200, "content-type: text/plain", "User-agent: *")
            }
            _ => crate::support::reply(status, "content-type: text/html", "<!doctype html>Oops"),
        }));
        assert!(told.contains(&format!("warning: the origin answers {status}")), "{told}");
        assert!(told.contains("nothing was detected"), "{told}");
    }
    assert_eq!(warnings(&quirky(|_| None)), "");
}

#[test]
fn init_never_overwrites_and_writes_nothing_that_is_invalid() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("canonry.toml");
    assert_eq!(run(folder.path(), &format!("init --site {SITE} --trusted-proxy nonsense")).code, 2);
    assert!(!path.exists());
    fs::write(&path, "mine").unwrap();
    let refusal = run(folder.path(), &format!("init --site {SITE}"));
    assert!(refusal.code == 2 && refusal.stderr.contains("exists"));
    assert_eq!(fs::read_to_string(path).unwrap(), "mine");
}

/// "verdict detail" for each row of one check.
fn told(run: &Run, check: &str) -> Vec<String> {
    let rows = run.json().into_iter().filter(|row| row["check"] == check);
    rows.map(|row| format!("{} {}", short(&row["verdict"]), short(&row["detail"]))).collect()
}

#[test]
fn an_alias_that_is_another_site_is_unsafe() {
    let on_alias = |answer: fn(&Message) -> Vec<u8>| {
        let origin = quirky(move |request| {
            (request.field("host") != Some("www.example.test")).then(|| answer(request))
        });
        probe(&origin, ADD)
    };
    let french = on_alias(|request| match (request.field("host"), request.target()) {
        (Some("example.test"), "/") => redirect(302, "/fr/"),
        (Some("example.test"), _) => {
            page("", "https://example.test/fr/", "Bienvenue dans notre boutique")
        }
        _ => not_found(),
    });
    let (found, fix) = faults(&french);
    assert_eq!(found, ["aliases different https://example.test/fr/"]);
    assert!(fix.ends_with("aliases = []"), "{fix}");

    for (answer, verdict) in [
        ((|_| redirect(301, SITE)) as fn(&Message) -> Vec<u8>, "agrees"),
        (|request| tidy(request, "/"), "same"),
        (|_| page("", "", "It works, says the default host"), "unused"),
    ] {
        let probed = on_alias(answer);
        assert!(
            told(&probed, "aliases")[0].starts_with(verdict) && probed.code == 0,
            "{}",
            probed.stdout
        );
    }
}

#[test]
fn the_probe_says_whether_the_fold_works_and_why_not() {
    for (fields, expected) in [
        ("", "ok the fold works: it leads to /about/"),
        ("set-cookie: PHPSESSID=1", "not in redirect.fold_cookies (it sets [\"PHPSESSID\"])"),
        ("vary: CF-IPCountry", "(Vary: CF-IPCountry)"),
    ] {
        let origin = quirky(move |request| {
            (request.target() == "/shop/")
                .then(|| reply(301, &format!("location: /about/\n{fields}"), ""))
        });
        let policy = format!("{ADD}\nredirect.fold = true");
        let probed = probe(&origin, &policy);
        assert!(told(&probed, "fold").iter().any(|it| it.ends_with(expected)), "{}", probed.stdout);
        let text = run(configured(&origin, &policy).path(), "probe");
        assert_eq!((text.code, text.stdout.contains("warn    fold")), (0, !fields.is_empty()));
    }
}

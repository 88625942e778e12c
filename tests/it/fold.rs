//! Taking over the origin's permanent redirects.

use std::sync::{Arc, Barrier};

use crate::support::{Origin, Proxy, SITE, redirect, reply};

const POLICY: &str = "path.trailing_slash = 'add'\nsite.login_cookies = ['login_*']\nredirect = { fold = true, fold_params = ['p'] }";

fn origin() -> Origin {
    Origin::new(|request| match request.target() {
        "/?p=1" => redirect(301, "http://example.test/older"),
        "/older/" => redirect(308, "/post/#top"),
        "/renamed/" => reply(301, "location: /post/\ncache-control: no-cache, max-age=0", ""),
        "/temporary/" => redirect(302, "/post/"),
        "/away/" => redirect(301, "https://other.test/"),
        "/cookie/" => reply(301, "location: /post/\nset-cookie: a=1", ""),
        "/language/" => reply(301, "location: /post/\nvary: Accept-Encoding, Accept-Language", ""),
        "/back/" => redirect(301, "/back"),
        "/ping/" => redirect(301, "/pong/"),
        "/pong/" => redirect(301, "/ping/"),
        _ => reply(200, "", "ok"),
    })
}

#[test]
fn a_chain_becomes_one_hop_with_the_trackers_put_back() {
    let origin = origin();
    let proxy = Proxy::start(&origin, POLICY);
    let response =
        proxy.request("GET", "http://example.test/?utm_source=x&p=1", "Cookie: theme=dark");
    assert_eq!(response.outcome(), (301, Some("https://www.example.test/post/?utm_source=x#top")));
    let asked = origin.requests();
    assert_eq!(
        asked.iter().map(|it| it.target()).collect::<Vec<_>>(),
        ["/?p=1", "/older/", "/post/"]
    );
    assert!(asked.iter().all(|it| it.method() == "HEAD" && it.field("cookie").is_none()));

    assert_eq!(
        proxy.get("http://example.test/?p=1").field("location"),
        Some("https://www.example.test/post/#top")
    );
    assert!(origin.requests().is_empty(), "the answer is remembered");
}

#[test]
fn an_answer_that_forbids_caching_is_used_once() {
    let origin = origin();
    let proxy = Proxy::start(&origin, POLICY);
    for _ in 0..2 {
        let response = proxy.get("/renamed");
        assert_eq!(
            (response.field("location"), response.field("cache-control")),
            (Some("https://www.example.test/post/"), Some("no-store"))
        );
        assert_eq!(origin.requests()[0].target(), "/renamed/");
    }
}

#[test]
fn any_doubt_gives_the_plain_redirect() {
    let proxy = Proxy::start(&origin(), POLICY);
    for path in ["/temporary", "/away", "/cookie", "/language", "/back", "/ping"] {
        assert_eq!(proxy.get(path).outcome(), (301, Some(&*format!("{SITE}{path}/"))));
    }
}

#[test]
fn links_that_may_be_single_use_or_private_are_never_asked_about() {
    let origin = origin();
    let proxy = Proxy::start(&origin, POLICY);
    for (method, url, fields) in [
        ("GET", "/older?token=1", ""),
        ("GET", "/older", "Authorization: Basic eDp5"),
        ("GET", "/older", "Cookie: a=1; login_7=x"),
        ("GET", "http://example.test/.well-known/x", ""),
        ("POST", "http://example.test/older/", ""),
    ] {
        assert!(proxy.request(method, url, fields).field("location").is_some());
        assert!(origin.requests().is_empty(), "{url} {fields}");
    }
}

#[test]
fn visitors_share_one_lookup_and_do_not_wait_for_a_slow_one() {
    let stall = Arc::new(Barrier::new(2));
    let origin = Origin::new(move |_| {
        stall.wait();
        reply(200, "", "")
    });
    let proxy = Proxy::start(&origin, POLICY);
    std::thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| {
                assert_eq!(
                    proxy.get("/slow").field("location"),
                    Some("https://www.example.test/slow/")
                )
            });
        }
    });
    assert_eq!(origin.requests().len(), 1);
}

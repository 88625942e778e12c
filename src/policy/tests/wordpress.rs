use http::Method;

use super::{assert_moves, policy};
use crate::policy::compile::{BUILTIN_TOML, WORDPRESS_TOML};
use crate::policy::document::Document;
use crate::policy::schema::PolicyFile;
use crate::policy::{Action, HtmlMode};

const PRESET: &str = "preset = 'wordpress'\n";

#[test]
fn the_embedded_files_are_valid() {
    for text in [WORDPRESS_TOML, BUILTIN_TOML] {
        let mut document = Document::parse(text);
        document.read::<PolicyFile>();
        assert_eq!(document.into_problems(), []);
    }
}

#[test]
fn pages_move_and_endpoints_stay() {
    let policy = policy(PRESET);
    assert_moves(
        &policy,
        &[
            ("//post", "/post/"),
            ("/index.php?p=1", "/?p=1"),
            ("/wp-admin-tips", "/wp-admin-tips/"),
            ("/a%C3%B1o/", ""),
            ("/index.html", ""),
        ],
    );
    for exempt in [
        "/wp-admin/index.php",
        "/blog/wp-json/v2",
        "/index.php/wp-json",
        "/wp-content//a",
        "/wp-login.php",
        "/wc-api/pay",
        "/x/.well-known/a",
        "/index.php?rest_route=/",
        "/a?preview=true",
    ] {
        assert_moves(&policy, &[(exempt, "")]);
        let (path, query) = crate::normalize::query::split(exempt);
        assert_eq!(policy.settings(path, query).html_mode(), HtmlMode::Off, "{exempt}");
        assert_eq!(
            policy.decide(&Method::GET, &format!("http://example.test{exempt}")).action(),
            Action::Redirect
        );
    }
    assert_eq!(policy.decide(&Method::POST, "http://example.test/hook").action(), Action::Pass);
    assert_eq!(
        policy.decide(&Method::GET, "http://example.test/.well-known/acme-challenge/A").action(),
        Action::Pass
    );
    let timeouts = ["/wp-admin/update.php", "/"]
        .map(|path| policy.settings(path, None).response_timeout().as_secs());
    assert_eq!(timeouts, [600, 60]);
}

#[test]
fn only_known_urls_may_name_themselves() {
    let policy = policy(PRESET);
    for (path, query, may) in [
        ("/page/2/", None, true),
        ("/%D0%BD/", Some("s=a&utm_id=1"), true),
        ("/NEWS/", None, false),
        ("/", Some("junk=1"), false),
        ("/", Some("P=1"), false),
    ] {
        assert_eq!(policy.may_inject(path, query), may, "{path} {query:?}");
    }
    assert!(super::policy("").may_inject("/NEWS/", Some("junk")));
}

#[test]
fn the_file_overrides_the_preset() {
    let policy = policy(&format!(
        "{PRESET}[path]\ntrailing_slash = 'remove'\n[redirect]\nfold = false\n[[rule]]\npaths = ['/wp-json/x']\nredirect = 'all'"
    ));
    assert_moves(
        &policy,
        &[("//post/", "/post"), ("/wp-admin/", ""), ("/wp-json/x/", "/wp-json/x")],
    );
    assert!(
        policy.fold_params().is_none()
            && super::policy(PRESET).fold_params().unwrap().contains("page_id")
    );
}

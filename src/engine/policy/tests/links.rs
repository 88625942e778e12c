use url::Url;

use super::{SITE, policy};
use crate::engine::policy::{Policy, Respell};

const STEPS: &str = "[path]\ntrailing_slash = 'add'\n[query]\nremove = ['sid']";

/// `@` stands for the site, and an empty result for a link that stays.
pub(super) fn assert_links(policy: &Policy, base: &str, respell: Respell, cases: &[(&str, &str)]) {
    let base = Url::parse(&base.replace('@', SITE)).unwrap();
    for (link, expected) in cases {
        let result = policy.final_url(&link.replace('@', SITE), &base, respell);
        assert_eq!(result.unwrap_or_default(), expected.replace('@', SITE), "{link}");
    }
}

#[test]
fn a_link_becomes_its_final_url_and_keeps_its_other_bytes() {
    let cases = [
        ("http://example.test/a?é=x y&sid=1&b=%7e#é", "@/a/?é=x y&b=%7e#é"),
        ("//example.test", "@/"),
        ("HTTP://EXAMPLE.test:80/año/", "@/año/"),
        ("@/a", "@/a/"),
        (" /a?b ", "/a/?b"),
        ("../b", "/dir/b/"),
        ("?sid=1", "/dir/page/"),
        ("/.//a", "@//a/"),
        ("/%7ea/", "/~a/"),
    ];
    assert_links(&policy(STEPS), "@/dir/page/", Respell::Final, &cases);
    assert_links(&policy(STEPS), "http://example.test/", Respell::Final, &[("a/", "@/a/")]);
}

#[test]
fn other_links_stay() {
    let stay = [
        "",
        "#top",
        "/a/",
        "/año/",
        "a/../b/",
        "@/a/?gclid=1",
        "mailto:a",
        "//a.old.test/a",
        "http://other.test/a",
        "http://example.test:81/a",
        "http://me:pw%40example.test/a",
        "http://example.test/.well-known/acme-challenge/a",
    ];
    let keys = format!("unknown_host = 'redirect'\n{STEPS}");
    assert_links(&policy(&keys), "@/", Respell::Final, &stay.map(|link| (link, "")));
    let temporary = policy(&format!("{STEPS}\n[redirect]\nstatus = 302"));
    assert_links(&temporary, "@/", Respell::Final, &[("/a", "")]);
}

#[test]
fn an_asset_gets_scheme_and_host_only() {
    let cases =
        [("http://example.test/ñ//%7e?sid=1#x", "@/ñ//%7e?sid=1#x"), ("/a?sid=1", ""), ("@/a", "")];
    assert_links(&policy(STEPS), "@/", Respell::Origin, &cases);
    let preload = policy("[hsts]\npreload = true\ninclude_subdomains = true");
    assert_links(&preload, "@/", Respell::Origin, &[("http://example.test/a", "@/a")]);
}

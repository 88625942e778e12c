use http::{HeaderMap, Method};

use super::{SITE, assert_moves, policy};
use crate::engine::policy::{Action, HtmlMode, Located, Policy, Target};

fn answer(policy: &Policy, method: Method, url: &str) -> String {
    let decision = policy.decide(&method, url);
    let status = decision.status().map_or(0, |status| status.as_u16());
    format!("{status} {}", decision.location().unwrap_or_default()).trim().to_owned()
}

#[test]
fn scheme_host_and_port() {
    let policy = policy("");
    for (url, expected) in [
        ("HTTPS://WWW.example.test:443", "0"),
        ("http://www.example.test:443/", "301 https://www.example.test/"),
        ("https://www.example.test:80/", "301 https://www.example.test/"),
        ("https://www.example.test./", "301 https://www.example.test/"),
        ("http://a.b.old.test?é#x", "301 https://www.example.test/?%C3%A9"),
        ("https://old.test/", "421"),
        ("https://www.example.test:x/", "400"),
        ("https://www.example.test/a b", "400"),
        ("ftp://www.example.test/", "400"),
        ("/a", "400"),
    ] {
        assert_eq!(answer(&policy, Method::GET, url), expected, "{url}");
    }
    let on_port = Policy::from_toml("site.url = 'http://a.test:8000'").unwrap();
    assert_eq!(answer(&on_port, Method::GET, "http://a.test/"), "301 http://a.test:8000/");
    assert_eq!(answer(&on_port, Method::GET, "http://a.test:8000/"), "0");
}

#[test]
fn unknown_hosts() {
    assert_eq!(
        answer(&policy("unknown_host = 'redirect'"), Method::GET, "https://x.test/a"),
        "301 https://www.example.test/a"
    );
    let passed = policy("unknown_host = 'pass'").decide(&Method::GET, "http://x.test/%7e");
    assert_eq!((passed.action(), passed.canonical()), (Action::Pass, None));
}

#[test]
fn other_methods_keep_their_method() {
    for (keys, on_alias, on_site) in [
        ("", "308 https://www.example.test/%7e", "0"),
        ("status = 302", "307 https://www.example.test/%7e", "0"),
        (
            "status = 307\nother_methods = 'all'",
            "307 https://www.example.test/~",
            "307 https://www.example.test/~",
        ),
        ("other_methods = 'none'", "0", "0"),
    ] {
        let policy = policy(&format!("[redirect]\n{keys}"));
        assert_eq!(answer(&policy, Method::POST, "https://example.test/%7e"), on_alias);
        assert_eq!(answer(&policy, Method::POST, "https://www.example.test/%7e"), on_site);
    }
}

#[test]
fn site_steps() {
    let steps = "[path]\nmerge_slashes = true\nlowercase = true\nindex_files = ['index.html']\n";
    assert_moves(
        &policy(&format!("{steps}trailing_slash = 'add'")),
        &[
            ("//A//b", "/a/b/"),
            ("/A/INDEX.html", "/a/"),
            ("/A/B.HTM", "/a/b.htm"),
            ("/A/B.PDF", ""),
            ("/xindex.html", ""),
            ("/%C3%89/", ""),
            ("/%c3%89/", "/%C3%89/"),
        ],
    );
    assert_moves(
        &policy(&format!("{steps}trailing_slash = 'add'\ndotted = 'page'")),
        &[("/V1.2", "/v1.2/")],
    );
    assert_moves(
        &policy("[path]\ntrailing_slash = 'remove'"),
        &[("/a//b//", "/a//b"), ("//", "/"), ("/", "")],
    );
    assert_moves(
        &policy("[path]\nhex_case = 'lower'"),
        &[("/%C3%a9", ""), ("/%C3%A9%41", "/%c3%a9A")],
    );

    let stripping = policy(&format!("{steps}trailing_slash = 'remove'"));
    assert_moves(&stripping, &[(&"/index.html".repeat(100), "/")]);
    assert_eq!(
        answer(&stripping, Method::GET, &format!("{SITE}{}", "/index.html".repeat(200))),
        "400"
    );
}

#[test]
fn queries() {
    let policy = policy("[query]\nremove = ['SID', 'ref_*']\ncontent = ['gclid']\nsort = true");
    assert_moves(
        &policy,
        &[
            ("/?", "/"),
            ("/?&", ""),
            ("/?b=%7e&Sid=1&REF_x&a", "/?b=%7e&a"),
            ("/?sid", "/"),
            ("/?re&xref_", ""),
        ],
    );
    assert_eq!(
        policy.canonical("a", Some("z=2&UTM_x=1&&gclid=%7e&z=1&a")),
        format!("{SITE}/a?a&gclid=~&z=2&z=1")
    );
}

#[test]
fn each_key_comes_from_the_first_rule_that_sets_it() {
    let policy = policy(
        "[path]\ntrailing_slash = 'add'
        [[rule]]\npaths = ['/**']\nhtml.mode = 'inject'
        [[rule]]\npaths = ['/api/**', '/**/raw-*/*', '/Año']\nredirect = 'host'\nhtml.mode = 'off'
        [[rule]]\npaths = ['/both']\nparams = ['x']\nredirect = 'host'
        [[rule]]\nparams = ['pre*']\npath.trailing_slash = 'remove'\nquery.remove = ['preview']",
    );
    assert_eq!(policy.settings("/api", None).html_mode(), HtmlMode::Inject);
    assert_moves(
        &policy,
        &[
            ("/API//x/%7e", ""),
            ("/apis", "/apis/"),
            ("/api/../x", "/x/"),
            ("/a/b/RAW-1/c", ""),
            ("/raw-/c", ""),
            ("/raw-1/c/d", "/raw-1/c/d/"),
            ("/a%c3%b1o", ""),
            ("/both?%78", ""),
            ("/both?y", "/both/?y"),
            ("/other?x", "/other/?x"),
            ("/a/?pretty", "/a?pretty"),
            // Once the parameter is gone, so is its rule.
            ("/a/?preview", "/a/"),
            ("/.well-known/x", ""),
        ],
    );
}

#[test]
fn a_dry_run_passes_all_but_the_malformed_and_says_what_it_would_do() {
    let policy = policy("[redirect]\ndry_run = true");
    for (url, action, last_step) in [
        (
            "http://www.example.test/",
            Action::Pass,
            "dry_run: would redirect to https://www.example.test/",
        ),
        ("https://x.test/", Action::Pass, "dry_run: would answer 421"),
        ("https://a..b/", Action::Reject, "reject: the host has an empty label"),
    ] {
        let (decision, trace) = policy.explain(&Method::GET, url);
        assert_eq!(
            (decision.action(), &*trace.steps().last().unwrap().to_string()),
            (action, last_step)
        );
    }
}

#[test]
fn the_trace_names_each_step() {
    let policy = policy("[path]\ntrailing_slash = 'add'\n[query]\nremove = ['x']");
    let (_, trace) = policy.explain(&Method::GET, "http://example.test:81/%7e/./a?x");
    let names: Vec<_> = trace.steps().iter().map(|step| step.name()).collect();
    assert_eq!(
        names,
        ["escapes", "dot_segments", "trailing_slash", "query", "scheme", "host", "port"]
    );
    assert!(policy.explain(&Method::GET, &format!("{SITE}/%C3%A9/")).1.steps().is_empty());
    assert_eq!(policy.explain(&Method::GET, "http://www.example.test/").1.steps().len(), 1);
}

#[test]
fn private_requests_are_recognized() {
    let policy = policy("login_cookies = ['in_*']");
    for (name, value, is_private) in [
        ("authorization", "x", true),
        ("cookie", "a=1; IN_7=x", true),
        ("cookie", "a=in_7; xin_=1", false),
    ] {
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        assert_eq!(policy.is_private(&headers), is_private, "{value}");
    }
}

#[test]
fn a_location_is_ours_only_on_a_host_and_port_that_we_use() {
    let policy = policy("unknown_host = 'redirect'\n[origin]\nurl = 'http://10.0.0.1:81'");
    let base = Target::parse("https://www.example.test/a/b?q").unwrap();
    for (location, url, is_meant, may_return) in [
        ("#f", "https://www.example.test/a/b?q", true, true),
        ("c?'", "https://www.example.test/a/c?'", true, true),
        ("http://10.0.0.1:81/", "http://10.0.0.1:81/", true, true),
        ("http://example.test:443/", "http://example.test:443/", true, true),
        ("//example.test:82/", "https://example.test:82/", false, false),
        ("//a.old.test/", "https://a.old.test/", false, true),
        ("/\\other.test/", "https://other.test/", false, false),
    ] {
        let located = Located::resolve(location.as_bytes(), base).unwrap();
        assert_eq!(
            (
                &*located.target().url(),
                policy.is_meant_by(&located),
                policy.may_return_from(&located)
            ),
            (url, is_meant, may_return)
        );
    }
}

#[test]
fn the_fingerprint_follows_what_could_change_a_page() {
    let fingerprint = |keys| policy(keys).fingerprint();
    assert_eq!(fingerprint("# note\n[origin]\nurl = 'http://a.test'"), fingerprint(""));
    assert_ne!(fingerprint("[query]\nsort = true"), fingerprint(""));
}

#[test]
fn a_set_of_reasons_holds_what_was_put_in() {
    use crate::engine::policy::{Reason, Reasons};

    let mut reasons = Reasons::default();
    reasons.insert(Reason::Query);
    reasons.insert(Reason::Scheme);
    assert!(reasons.iter().eq([Reason::Scheme, Reason::Query]));
}

#[test]
fn aliases_are_listed_as_written() {
    let aliases: Vec<_> = policy("").aliases().iter().map(ToString::to_string).collect();
    assert_eq!(aliases, ["example.test", "*.old.test"]);
}

#[test]
fn app_links_are_served_on_each_https_host() {
    let policy = policy("preset = 'wordpress'");
    for path in [
        "/.well-known/assetlinks.json",
        "/.well-known/apple-app-site-association",
        "/apple-app-site-association",
    ] {
        let origins = [SITE, "https://example.test", "http://example.test", "https://other.test"];
        let answers =
            origins.map(|origin| answer(&policy, Method::GET, &format!("{origin}{path}")));
        assert_eq!(answers, ["0", "0", &format!("301 {SITE}{path}"), "421"]);
    }
}

#[test]
fn a_loopback_location_is_ours_only_on_the_origins_port() {
    let policy = policy("[origin]\nurl = 'http://127.0.0.1:8080'");
    for (location, is_meant) in [
        ("http://127.0.0.1/callback?code=1", false),
        ("https://127.0.0.1/", false),
        ("http://127.0.0.1:443/", false),
        ("http://127.0.0.1:8080/", true),
        ("http://localhost:8080/", true),
    ] {
        let located = Located::resolve(location.as_bytes(), Target::parse(SITE).unwrap()).unwrap();
        assert_eq!(policy.is_meant_by(&located), is_meant, "{location}");
    }
}

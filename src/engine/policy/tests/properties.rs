use http::Method;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use url::Url;

use super::map::try_map;
use super::{SITE, policy};
use crate::engine::policy::{Action, Target};

const PATH_PARTS: &[&str] = &[
    "/",
    "/",
    "/",
    "//",
    "a",
    "B",
    "api",
    "é",
    ".",
    "..",
    "%2e",
    "%2E",
    "%2f",
    "%",
    "%%",
    "%4",
    "%41",
    "%c3",
    "%A9",
    "32",
    "65",
    "\\",
    "|",
    "[",
    "@",
    ":",
    ";",
    "'",
    "x.PDF",
    "index.html",
    "Index.HTML",
    "/index.html",
    "other.test",
    "/.well-known/",
];
const QUERY_PARTS: &[&str] =
    &["&", "&", "=", "?", "a", "sid", "S%49D", "utm_x", "flag", "%", "%7e", "é", "'", "+", "/../"];
const ORIGINS: &[&str] = &[
    SITE,
    SITE,
    "http://example.test",
    "https://WWW.example.test.:8",
    "http://a.old.test",
    "https://other.test",
];

fn joined(parts: &'static [&str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(parts), 0..9).prop_map(|parts| parts.concat())
}

fn url() -> impl Strategy<Value = String> {
    (select(ORIGINS), joined(PATH_PARTS), prop::option::of(joined(QUERY_PARTS))).prop_map(
        |(origin, path, query)| {
            format!("{origin}/{path}{}", query.map(|it| format!("?{it}")).unwrap_or_default())
        },
    )
}

/// Any choice of the given `key = value` lines.
fn keys(choices: &'static [&'static [&str]]) -> impl Strategy<Value = String> {
    let lines: Vec<_> = choices.iter().map(|&choice| prop::option::of(select(choice))).collect();
    lines.prop_map(|lines| lines.into_iter().flatten().map(|line| format!("{line}\n")).collect())
}

fn steps() -> impl Strategy<Value = (String, String)> {
    let path = keys(&[
        &["trailing_slash = 'add'", "trailing_slash = 'remove'", "trailing_slash = 'keep'"],
        &["merge_slashes = true", "merge_slashes = false"],
        &["lowercase = true", "lowercase = false"],
        &["index_files = ['index.html']", "index_files = ['a', 'Index.HTML']"],
        &["dotted = 'page'", "dotted = 'file'"],
        &["hex_case = 'lower'", "hex_case = 'upper'"],
    ]);
    (
        path,
        keys(&[
            &["remove = ['sid']", "remove = ['@tracking', 'flag']"],
            &["ignore = ['flag']", "ignore = []"],
            &["sort = true"],
        ]),
    )
}

fn policy_keys() -> impl Strategy<Value = String> {
    let matcher = select(
        &[
            "paths = ['/api/**']",
            "paths = ['/*']",
            "paths = ['/**/a']",
            "paths = ['/**/*.html']",
            "params = ['flag']",
            "params = ['sid']",
        ][..],
    );
    let rule = (matcher, select(&["", "", "redirect = 'host'", "redirect = 'none'"][..]), steps())
        .prop_map(|(matcher, scope, (path, query))| {
            format!("[[rule]]\n{matcher}\n{scope}\n[rule.path]\n{path}[rule.query]\n{query}")
        });
    let site = select(&["", "unknown_host = 'redirect'", "preset = 'wordpress'"][..]);
    let methods = select(&["host", "all", "none"][..]);
    (site, methods, steps(), prop::collection::vec(rule, 0..4)).prop_map(|(site, methods, (path, query), rules)| {
        format!("{site}\n[redirect]\nother_methods = '{methods}'\n[path]\n{path}\n[query]\n{query}\n{}", rules.concat())
    })
}

const PAGES: &[&str] = &["/a", "/a/", "/A", "/b", "/b/index.html", "//c", "/api/a", "/%61", "/"];
const QUERIES: &[&str] = &["", "", "", "?x=1", "?y=1", "?x=1&y=1", "?sid=1", "?flag"];
const HOSTS: &[&str] = &["", "", "", "http://example.test", "http://a.old.test"];
const PATTERNS: &[&str] = &[
    "/a/* /b/*",
    "/b/* /*",
    "/{x}/a /{x}?y=1",
    "^/api(.*)$ /$1",
    "^/(.*)\\.html$ /$1/",
    "/c/* https://elsewhere.test/*",
    "http://example.test/* /b/*",
];

fn page() -> impl Strategy<Value = String> {
    (select(HOSTS), select(PAGES), select(QUERIES))
        .prop_map(|(host, path, query)| [host, path, query].concat())
}

fn literal_rows() -> impl Strategy<Value = String> {
    let row = (page(), page(), select(&["", "", "", "302", "308", "410"][..]));
    let row = row.prop_map(|(from, to, status)| {
        let to = to.replace("http://a.old.test", "");
        format!("{from} {} {status}\n", if to.starts_with("//") { on_site(&to) } else { to })
    });
    prop::collection::vec(row, 1..6).prop_map(|rows| rows.concat())
}

fn on_site(url: &str) -> String {
    if url.starts_with('/') { format!("{SITE}{url}") } else { url.to_owned() }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_redirect_stays_on_the_site_and_its_target_is_served(keys in policy_keys(), urls in prop::collection::vec(url(), 20)) {
        let policy = policy(&keys);
        for (url, method) in urls.iter().zip([Method::GET, Method::GET, Method::POST].iter().cycle()) {
            let decision = policy.decide(method, url);
            let Some(location) = decision.location() else { continue };
            prop_assert!(location.bytes().all(|byte| byte.is_ascii_graphic()));
            prop_assert_eq!(Url::parse(location).unwrap().origin().ascii_serialization(), SITE);
            let next = policy.decide(method, location);
            prop_assert_eq!(next.action(), Action::Pass, "{} -> {} -> {:?}", url, location, next);
            prop_assert_eq!(next.canonical(), decision.canonical());
            // The origin's redirects are held to the same answer.
            let target = Target { is_navigation: method == Method::GET, ..Target::parse(url).unwrap() };
            prop_assert_eq!(policy.leads_to(target), Some(location.to_owned()));
        }
    }

    #[test]
    fn a_canonical_url_is_served_as_a_browser_sends_it_and_is_its_own(keys in policy_keys(), urls in prop::collection::vec(url(), 20)) {
        let policy = policy(&keys);
        for url in urls {
            let decision = policy.decide(&Method::GET, &url);
            let Some(canonical) = decision.canonical() else { continue };
            prop_assert_eq!(String::from(Url::parse(canonical).unwrap()), canonical);
            let next = policy.decide(&Method::GET, canonical);
            prop_assert_eq!((next.action(), next.canonical()), (Action::Pass, Some(canonical)), "{}", url);
        }
    }

    #[test]
    fn a_maps_target_never_redirects_and_leaves_the_site_only_as_its_row_says(
        keys in policy_keys(),
        literals in literal_rows(),
        patterns in prop::sample::subsequence(PATTERNS, 0..3),
        pages in prop::collection::vec(page(), 20),
        urls in prop::collection::vec(url(), 10),
    ) {
        let rows = literals + &patterns.join("\n");
        let Ok(policy) = try_map(&keys, &rows) else { return Ok(()) };
        for (url, method) in pages.iter().chain(&urls).zip([Method::GET, Method::GET, Method::POST].iter().cycle()) {
            let decision = policy.decide(method, &on_site(url));
            let Some(location) = decision.location() else { continue };
            prop_assert!(location.bytes().all(|byte| byte.is_ascii_graphic()));
            let origin = Url::parse(location).unwrap().origin().ascii_serialization();
            if origin == SITE {
                let next = policy.decide(method, location);
                prop_assert_eq!(next.action(), Action::Pass, "{} -> {} -> {:?}", url, location, next);
            } else {
                prop_assert!(origin == "https://elsewhere.test" && rows.contains(&origin), "{}", location);
            }
        }
    }

    #[test]
    fn an_accepted_map_of_literal_rows_never_loops(keys in policy_keys(), rows in literal_rows()) {
        let Ok(policy) = try_map(&keys, &rows) else { return Ok(()) };
        for (host, path) in HOSTS[2..].iter().flat_map(|host| PAGES.iter().map(move |path| (host, path))) {
            for (query, is_navigation) in QUERIES[2..].iter().flat_map(|it| [(it, true), (it, false)]) {
                let url = on_site(&format!("{host}{path}{query}"));
                let verdict = policy.judge(Target { is_navigation, ..Target::parse(&url).unwrap() });
                prop_assert!(!matches!(verdict, crate::engine::policy::Verdict::Loop(_)), "{}", url);
            }
        }
    }

    #[test]
    fn normalizing_twice_changes_nothing(keys in policy_keys(), urls in prop::collection::vec(url(), 20), junk in "\\PC{0,12}") {
        let policy = policy(&keys);
        for url in urls.into_iter().chain([format!("{SITE}/{junk}")]) {
            let once = crate::normalize(&url).unwrap();
            prop_assert_eq!(&crate::normalize(&once).unwrap(), &once);
            #[cfg(feature = "cli")]
            prop_assert_eq!(&crate::normalize(&crate::engine::url::readable::readable(&once)).unwrap(), &once);
            let once = policy.normalize(&url).unwrap();
            prop_assert_eq!(policy.normalize(&once).unwrap(), once);
        }
    }
}

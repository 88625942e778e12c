//! The URL engine: one hop, never off the site, and normalizing twice changes nothing.

#![no_main]

use std::sync::LazyLock;

use canonry::{Action, Policy, normalize};
use http::Method;

const SITE: &str =
    "site.url = 'https://www.example.test'\nsite.aliases = ['example.test', '*.old.test']";
const CHOICES: [&str; 5] = [
    "",
    "site.preset = 'wordpress'",
    "site.unknown_host = 'redirect'
     path = { trailing_slash = 'remove', merge_slashes = true, lowercase = true, index_files = ['index.html'] }
     query = { remove = ['sid', 'x*'], sort = true }
     redirect.other_methods = 'all'",
    "path = { trailing_slash = 'add', dotted = 'page', hex_case = 'lower', index_files = ['index.php'] }",
    "path = { trailing_slash = 'add', lowercase = true, index_files = ['index.html'] }
     rule = [
         { paths = ['/api/**'], redirect = 'host' },
         { paths = ['/*/raw'], path.trailing_slash = 'remove' },
         { params = ['keep'], path.lowercase = false },
     ]",
];
const STARTS: [&str; 5] = [
    "",
    "http://",
    "https://www.example.test",
    "https://www.example.test/",
    "http://example.test/",
];

static POLICIES: LazyLock<[Policy; 5]> =
    LazyLock::new(|| CHOICES.map(|more| Policy::from_toml(&format!("{SITE}\n{more}")).unwrap()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [policy, start, rest @ ..] = input else { return };
    let method = if *policy < 200 { Method::GET } else { Method::POST };
    let policy = &POLICIES[usize::from(*policy) % CHOICES.len()];
    let url =
        STARTS[usize::from(*start) % STARTS.len()].to_owned() + &String::from_utf8_lossy(rest);

    let decision = policy.decide(&method, &url);
    assert_eq!(decision.location(), policy.explain(&method, &url).0.location());
    if let Some(location) = decision.location() {
        assert!(
            location.starts_with("https://www.example.test/") && location.is_ascii(),
            "{location}"
        );
        assert_eq!(policy.decide(&method, location).action(), Action::Pass, "{url} to {location}");
    }
    if let Some(canonical) = decision.canonical() {
        assert_eq!(
            policy.decide(&Method::GET, canonical).action(),
            Action::Pass,
            "{url} is {canonical}"
        );
    }
    if let Ok(once) = normalize(&url) {
        assert_eq!(normalize(&once).ok().as_ref(), Some(&once), "{url}");
    }
});

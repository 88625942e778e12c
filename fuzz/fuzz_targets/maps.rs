//! The map reader and `import`: a target never redirects, and what is imported can be read.

#![no_main]

use std::sync::LazyLock;

use canonry::{Action, Policy, fuzzing};
use http::Method;

const SITE: &str = "https://www.example.test";
const CHOICES: [&str; 3] = [
    "",
    "site.preset = 'wordpress'",
    "path = { trailing_slash = 'remove', lowercase = true, index_files = ['index.html'] }
     query.remove = ['sid']",
];

static POLICIES: LazyLock<[Policy; 3]> = LazyLock::new(|| {
    let site = format!("site.url = '{SITE}'\nsite.aliases = ['example.test']");
    CHOICES.map(|more| Policy::from_toml(&format!("{site}\n{more}")).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, file @ ..] = input else { return };
    let policy = match usize::from(*choice) % 5 {
        table @ 0..3 => fuzzing::read_map(&POLICIES[table], file),
        server => {
            let Some(table) = fuzzing::import(file, server == 4) else { return };
            let read = fuzzing::read_map(&POLICIES[0], &table);
            // Only hosts depend on the site that a map is for.
            let has_hosts = String::from_utf8_lossy(&table).contains("//");
            assert!(read.is_ok() || has_hosts, "{read:?}");
            read
        }
    };
    let Ok(policy) = policy else { return };

    // The file's own words are the likeliest to match a row.
    let text = String::from_utf8_lossy(file);
    let words = text.split([' ', ',', ';', '\t', '\n', '\r', '"']).take(32);
    for word in words.map(|it| it.trim_start_matches(['^', '/']).trim_end_matches('$')) {
        for url in [format!("{SITE}/{word}"), format!("http://example.test/{word}/.other/x?q")] {
            let decision = policy.decide(&Method::GET, &url);
            let Some(location) = decision.location() else { continue };
            assert!(location.bytes().all(|byte| byte.is_ascii_graphic()), "{location}");
            if location.starts_with(&format!("{SITE}/")) {
                let next = policy.decide(&Method::GET, location).action();
                assert!(matches!(next, Action::Pass | Action::Reject), "{url} to {location}");
            } else if location.contains("://") && location.starts_with("http") {
                let host = location.split('/').nth(2).unwrap();
                assert!(!host.contains(".other") || text.contains("other"), "{location}");
            } else {
                let scheme = location.split(':').next().unwrap().to_ascii_lowercase();
                assert!(["mailto", "tel", "sms"].contains(&&*scheme), "{location}");
            }
        }
    }
});

mod deciding;
mod errors;
mod links;
mod map;
mod map_options;
mod properties;
mod wordpress;

use http::Method;

use super::Policy;

const SITE: &str = "https://www.example.test";

/// `keys` may start with further keys of `[site]`.
fn policy(keys: &str) -> Policy {
    Policy::from_toml(&format!(
        "[site]\nurl = '{SITE}'\naliases = ['example.test', '*.old.test']\n{keys}"
    ))
    .unwrap()
}

/// Asserts for each target on the site where a GET is sent; `""` if it is served.
fn assert_moves(policy: &Policy, cases: &[(&str, &str)]) {
    for (target, moved) in cases {
        let expected = (!moved.is_empty()).then(|| format!("{SITE}{moved}"));
        assert_eq!(
            policy.decide(&Method::GET, &format!("{SITE}{target}")).location(),
            expected.as_deref(),
            "{target}"
        );
    }
}

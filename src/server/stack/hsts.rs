//! Adds `Strict-Transport-Security` to canonry's own errors. The redirect layer adds it to all other responses.

use http::Response;
use http::header::STRICT_TRANSPORT_SECURITY;

use crate::engine::policy::{Policy, Verdict};

/// `policy` is looked up only for an error.
pub(super) fn add_to_error<'p, B>(
    response: &mut Response<B>,
    policy: impl FnOnce() -> &'p Policy,
    https: bool,
    verdict: &Verdict,
) {
    if response.status().as_u16() < 400 || !https || matches!(verdict, Verdict::Foreign) {
        return;
    }
    let policy = policy();
    if let Some(hsts) = policy.hsts().filter(|_| !policy.is_dry_run()) {
        response.headers_mut().insert(STRICT_TRANSPORT_SECURITY, hsts.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_live_sites_own_https_errors_get_it() {
        let pass = || Verdict::Pass;
        for (keys, https, verdict, is_added) in [
            ("", true, pass(), true),
            ("", false, pass(), false),
            ("", true, Verdict::Foreign, false),
            ("redirect.dry_run = true", true, pass(), false),
        ] {
            let text = format!("site.url = 'https://a.test'\nhsts = {{}}\n{keys}");
            let policy = Policy::from_toml(&text).unwrap();
            let mut response = Response::builder().status(502).body(()).unwrap();
            add_to_error(&mut response, || &policy, https, &verdict);
            assert_eq!(response.headers().contains_key(STRICT_TRANSPORT_SECURITY), is_added);
        }
    }
}

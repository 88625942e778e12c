//! Looks for pages that a server shows only to local requests. Behind a proxy, all are local.

use super::check::{Check, Topic, Verdict};
use super::survey::Survey;

/// Each path, and words that its page always has.
const LOCAL_PAGES: [(&str, &str); 9] = [
    ("/server-status", "Apache Server Status"),
    ("/server-info", "Apache Server Information"),
    ("/balancer-manager", "Load Balancer Manager"),
    ("/nginx_status", NGINX),
    ("/stub_status", NGINX),
    ("/basic_status", NGINX),
    ("/fpm-status", PHP_FPM),
    ("/php-fpm-status", PHP_FPM),
    ("/status", PHP_FPM),
];
const NGINX: &str = "Active connections server accepts handled";
const PHP_FPM: &str = "pool process manager accepted conn";

const FIX: &str = "\
# Let the server see the visitor's address, giving the proxy's in place of 127.0.0.1.
# Apache, after `a2enmod remoteip`:
RemoteIPHeader X-Forwarded-For
RemoteIPInternalProxy 127.0.0.1
# nginx:
set_real_ip_from 127.0.0.1;
real_ip_header X-Forwarded-For;";

pub(super) async fn check(survey: &Survey<'_>) -> Topic {
    let mut checks = Vec::new();
    for (path, words) in LOCAL_PAGES {
        let Some(answer) = survey.ask_path(path).await.filter(|it| it.status.is_success()) else {
            continue;
        };
        // A server may word its page otherwise, but a site may also have a page of that name.
        let is_sites_own = path == "/status"
            || answer.canonical.is_some()
            || survey.is_not_found(&answer)
            || survey.answers().any(|known| known.url.path().trim_end_matches('/') == path);
        if answer.content.mentions(words) || !is_sites_own {
            let detail =
                "requests from this machine get this page, so through the proxy everyone will";
            checks.push(Check::new(&answer.url, Verdict::Exposed, detail));
        }
    }
    if checks.is_empty() {
        checks.push(Check::new(&survey.home.url, Verdict::Ok, "no local-only page is shown"));
    }
    Topic { name: "local_pages".to_owned(), checks, fix: FIX.to_owned() }
}

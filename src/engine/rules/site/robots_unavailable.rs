//! A robots.txt that keeps answering with a server error.
//!
//! A crawler must then assume that the whole site is forbidden (RFC 9309, section 2.3.1.4), so this
//! is a `SITE-NOINDEX`, with a culprit and a remedy of its own.

use crate::engine::finding::{Finding, RuleId};

pub(crate) const CULPRIT: &str = "robots.txt is unavailable";
pub(crate) const REMEDY: &str = "Make /robots.txt answer 200, or 404 if the site has none. The origin's error log should say why it fails.";

/// Whether `key` is the robots.txt of the site with this origin.
pub(crate) fn is_robots_txt(site: &str, key: &str) -> bool {
    key.strip_prefix(site) == Some("/robots.txt")
}

/// `status` is how robots.txt answers, once a failure has persisted.
pub(crate) fn check(status: u16) -> Option<Finding> {
    (500..600).contains(&status).then(|| {
        let message =
            format!("robots.txt keeps answering {status}, so crawlers take the site as forbidden");
        Finding::new(RuleId::SITE_NOINDEX, message).with_culprit(CULPRIT)
    })
}

//! A listed URL that redirects. A sitemap suggests canonical URLs, so the two signals disagree.

use super::route::{Route, Rule};
use crate::engine::finding::RuleId;

pub(crate) const RULE: Rule =
    Rule { id: RuleId::SITEMAP_REDIRECTS, check, remedy: "List the final URL in the sitemap." };

fn check(route: &Route<'_>) -> Option<String> {
    (route.in_sitemap && route.redirects() > 0).then(|| format!("redirects: {}", route.describe()))
}

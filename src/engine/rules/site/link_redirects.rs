//! A link to a URL that redirects, which tells search engines to prefer the wrong URL.

use super::route::{Route, Rule};
use crate::engine::finding::RuleId;

pub(crate) const RULE: Rule =
    Rule { id: RuleId::LINK_REDIRECTS, check, remedy: "Link to the final URL." };

fn check(route: &Route<'_>) -> Option<String> {
    (route.is_linked && route.redirects() > 0).then(|| format!("redirects: {}", route.describe()))
}

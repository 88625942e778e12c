//! A URL that takes several redirects, each of which costs visitors a round trip.

use super::route::{Route, Rule};
use crate::engine::finding::RuleId;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::REDIRECT_CHAIN,
    check,
    remedy: "Make the first redirect lead straight to the last URL.",
};

fn check(route: &Route<'_>) -> Option<String> {
    let count = route.redirects();
    (count > 1).then(|| format!("takes {count} redirects: {}", route.describe()))
}

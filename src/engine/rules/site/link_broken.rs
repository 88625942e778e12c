//! A URL that the site links to or lists, and that ends in an error.

use super::route::{End, Route, Rule};
use crate::engine::finding::RuleId;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::LINK_BROKEN,
    check,
    remedy: "Mend or remove the link, or redirect the URL to the page that replaced it.",
};

fn check(route: &Route<'_>) -> Option<String> {
    let End::Status(status @ 400..) = route.end else { return None };
    let before = if route.hops.is_empty() { String::new() } else { route.describe() + ", then " };
    (route.is_linked || route.in_sitemap).then(|| format!("answers {before}{status}"))
}

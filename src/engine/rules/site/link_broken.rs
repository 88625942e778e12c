//! A URL that the site links to or lists, and that ends in an error.

use super::route::{End, Route, Rule};
use crate::engine::finding::{Finding, RuleId, Severity};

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

/// Sets apart the broken URLs that matter more than a plain link. Other findings stay as they are.
pub(crate) fn classify(route: &Route<'_>, finding: Finding) -> Finding {
    if finding.rule != RULE.id {
        finding
    } else if !route.hops.is_empty() {
        // Someone has redirected the URL in order to keep it working, and it does not work.
        Finding { severity: Severity::Medium, ..finding.with_culprit("a redirect") }
    } else if route.in_sitemap {
        finding.with_culprit("the sitemap")
    } else {
        finding
    }
}

//! A known page that now answers 404 or 410, while nothing sends its visitors elsewhere.

use super::relations::{Relations, Rule};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::PAGE_LOST,
    check,
    remedy: "If the page should exist, restore it; in WordPress, check the trash and save the permalink settings. If it has moved or is gone for good, give it a row in the redirect map.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    let status = page.own.status;
    (page.past.is_known && matches!(status, 404 | 410) && !page.map.covers_it).then(|| {
        let moved = page.map.moved_to.as_ref().map(|to| format!("; it has moved to {to}"));
        let moved = moved.unwrap_or_default();
        Finding::new(RULE.id, format!("the page was indexable, and now answers {status}{moved}"))
    })
}

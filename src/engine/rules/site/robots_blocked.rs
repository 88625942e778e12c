//! A page that robots.txt has begun to forbid to Googlebot, which then no longer reads it.

use super::relations::{Relations, Rule};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::ROBOTS_BLOCKED,
    check,
    remedy: "Remove or narrow that line in robots.txt, or add an Allow line for these pages. In WordPress, a plugin may be writing the file.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    let line = page.past.blocked_by?;
    let message = format!("robots.txt forbids the page to Googlebot, by the line {line}");
    Some(Finding::new(RULE.id, message).with_culprit(line))
}

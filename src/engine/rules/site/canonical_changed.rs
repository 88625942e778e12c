//! A known page that now names another URL as its canonical, and so asks to be left out of search.

use super::relations::{Relations, Rule};
use crate::engine::finding::{Finding, RuleId};
use crate::engine::rules::page::names::culprit_of_target;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_CHANGED,
    check,
    remedy: "If the page should be found, undo the setting or plugin that changed its canonical. If not, this lapses after 30 days.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    let target = page.own.canonical.as_ref().filter(|_| page.past.is_known)?;
    let message = format!("the page was its own canonical, and now names {target}");
    Some(Finding::new(RULE.id, message).with_culprit(culprit_of_target(page.key, target)))
}

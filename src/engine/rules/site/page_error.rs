//! A known page that keeps answering with a server error, until search engines drop it.

use super::relations::{Relations, Rule};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::PAGE_ERROR,
    check,
    remedy: "Look in the origin's error log. For a 502 or 504, check that the origin is running and that canonry can reach it.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    let status = page.own.status;
    // A page that was hidden or named another canonical before it failed has nothing more to lose.
    let had_place = page.past.is_known && !page.own.noindex && page.own.canonical.is_none();
    let message = || format!("the page was indexable, and now keeps answering {status}");
    (had_place && status >= 500).then(|| Finding::new(RULE.id, message()))
}

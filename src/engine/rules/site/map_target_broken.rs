//! A row of the redirect map that sends visitors to a missing or failing page of the site.

use super::relations::{Relations, Rule};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::MAP_TARGET_BROKEN,
    check,
    remedy: "Restore the row's target, or point the row at the page that replaced it. If there is none, give the row the status 410.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    let (row, target, status) = page.map.leads_to.as_ref()?;
    let message = || format!("the row at {row} leads to {target}, which answers {status}");
    matches!(status, 404 | 410 | 500..).then(|| Finding::new(RULE.id, message()).with_culprit(row))
}

//! A `noindex` page that names another as canonical: one signal says to drop it, one to merge it.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_NOINDEX,
    check,
    remedy: "Keep the canonical to merge the pages, or the noindex to hide this one, but not both.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (tag, _) =
        page.targets().find(|(_, target)| page.robots.noindex && page.is_elsewhere(target))?;
    let message =
        format!("the page is noindex, yet {} names {}", tag.noun(), quote::value(&tag.href));
    Some(Diagnosis::about(tag, plan, RULE.id, message).repaired(false))
}

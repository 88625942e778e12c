//! A relative URL, which names a different page on every host and scheme that serves it.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_RELATIVE,
    check,
    remedy: "Write the absolute URL, with scheme and host.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (tag, _) = page.targets().find(|(_, target)| target.is_relative)?;
    let message = format!("{} names the relative URL {}", tag.noun(), quote::value(&tag.href));
    Some(Diagnosis::about(tag, plan, RULE.id, message))
}

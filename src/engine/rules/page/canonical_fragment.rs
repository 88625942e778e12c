//! A URL with a fragment, which Google does not support in a canonical.

use super::prelude::*;

pub(crate) const RULE: Rule =
    Rule { id: RuleId::CANONICAL_FRAGMENT, check, remedy: "Remove the # and what follows it." };

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (tag, _) = page.targets().find(|(_, target)| target.url.fragment().is_some())?;
    let message = format!("{} names {}, which has a fragment", tag.noun(), quote::value(&tag.href));
    Some(Diagnosis::about(tag, plan, RULE.id, message))
}

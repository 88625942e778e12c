//! A tag with `hreflang`, `lang`, `media` or `type`, which Google takes for an alternate version.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_IGNORED_ATTRIBUTE,
    check,
    remedy: "Remove the attribute, and describe other versions in tags of their own with rel=\"alternate\".",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (tag, name) = page.tags().find_map(|tag| Some((tag, tag.disqualified_by?)))?;
    let message = format!("the canonical tag has the attribute {name}, so Google ignores it");
    let is_copied =
        tag.target.as_ref().zip(plan.canonical.as_deref()).is_some_and(|(target, url)| {
            plan.added.is_some() && (target.settled() == url || target.key == url)
        });
    let diagnosis = Diagnosis::about(tag, plan, RULE.id, message).repaired(is_copied);
    Some(diagnosis.blaming(format!("the attribute {name}")))
}

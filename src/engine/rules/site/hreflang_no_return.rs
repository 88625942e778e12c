//! An hreflang alternate that does not name the page back. Google then ignores the pair.

use super::relations::{Relations, Rule, hreflang_culprit};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::HREFLANG_NO_RETURN,
    check,
    remedy: "Make every language's page list all the others and itself, with the same URLs.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    // An alternate that is not indexable is reported by HREFLANG-TARGET.
    let (code, url, _) = page.alternates.iter().find(|(_, url, seen)| {
        let is_comparable = page.own.is_indexable() && seen.is_indexable();
        is_comparable
            && url != page.key
            && seen.alternates.is_some()
            && !seen.has_alternate(page.key)
    })?;
    let message = format!("the {code} alternate, {url}, does not name this page in its hreflang");
    Some(Finding::new(RULE.id, message).with_culprit(hreflang_culprit(code)))
}

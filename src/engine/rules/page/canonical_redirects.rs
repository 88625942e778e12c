//! A target that redirects, so that the tag and the redirect contradict each other.

use super::prelude::*;
use crate::engine::rules::site::seen;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_REDIRECTS,
    check,
    remedy: "Name the URL that the redirect leads to. Check the site address in the origin's settings.",
};

/// The same fault, where it is the origin that was seen to redirect and not the policy.
pub(crate) const SEEN_RULE: seen::Rule = seen::Rule {
    id: RULE.id,
    check: |_, target| {
        Some(format!(
            "redirects ({}) to {}",
            seen::redirect_kind(target.status),
            target.location.as_ref()?
        ))
    },
    remedy: RULE.remedy,
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (tag, target, to) = page
        .targets()
        .find_map(|(tag, it)| Some((tag, it, it.own.as_ref()?.redirect.as_ref()?)))?;
    let (from, leads_to) = (quote::value(target.url.as_str()), quote::value(to));
    let message = format!("{} names {from}, which redirects to {leads_to}", tag.noun());
    let origin = &target.url[..url::Position::BeforePath];
    let keeps_origin = to.strip_prefix(origin).is_some_and(|rest| rest.starts_with('/'));
    let culprit = if keeps_origin {
        "a path or query that redirects".to_owned()
    } else {
        quote::value(origin)
    };
    Some(Diagnosis::about(tag, plan, RULE.id, message).blaming(culprit))
}

//! A listed URL that redirects. A sitemap suggests canonical URLs, so the two signals disagree.

use super::relations::{Relations, Rule};
use super::seen::redirect_kind;
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule =
    Rule { id: RuleId::SITEMAP_REDIRECTS, check, remedy: "List the final URL in the sitemap." };

fn check(page: &Relations<'_>) -> Option<Finding> {
    let (kind, to) = (redirect_kind(page.listed?.status), page.listed?.location.as_ref()?);
    Some(Finding::new(RULE.id, format!("this URL redirects: {kind} to {to} (in the sitemap)")))
}

//! A listed URL that asks not to be indexed. A sitemap suggests canonical URLs, so the two disagree.

use super::relations::{Relations, Rule};
use super::seen::is_success;
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::SITEMAP_NOT_CANONICAL,
    check,
    remedy: "List only URLs that are indexable and their own canonical. If this one should be, mend the page.",
};

/// The culprit where the URL is `noindex`.
pub(crate) const NOINDEX: &str = "noindex";

fn check(page: &Relations<'_>) -> Option<Finding> {
    let (fault, culprit) = match &page.own.canonical {
        _ if !is_success(page.listed?.status) || !is_success(page.own.status) => return None,
        _ if page.own.noindex => ("is noindex".to_owned(), NOINDEX),
        Some(other) => (format!("names {other} as its canonical"), "another canonical"),
        None => return None,
    };
    let message = format!("the sitemap lists this URL, but it {fault}");
    Some(Finding::new(RULE.id, message).with_culprit(culprit))
}

//! A declaration that names no web page.

use super::href::Slip;
use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_INVALID,
    check,
    remedy: "Give the tag an href with the absolute http or https URL of the page.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let tag = page.canonicals.iter().find(|it| it.target.is_none())?;
    let lacks_href =
        tag.entry.is_some_and(|it| page.document.attribute(it.span.start, "href").is_none());
    let (fault, culprit) = match quote::value(&tag.href) {
        _ if lacks_href => ("has no href".to_owned(), "no href"),
        href if href.is_empty() => ("has an empty href".to_owned(), "an empty href"),
        href if tag.slip == Some(Slip::Placeholder) => (
            format!("names \"{href}\", which a template failed to fill in"),
            "a placeholder as href",
        ),
        href if matches!(tag.slip, Some(Slip::OwnHostWithoutScheme | Slip::HostWithoutScheme)) => (
            format!("names \"{href}\", which lacks https:// and so is read as a path"),
            "an href without its scheme",
        ),
        href => (
            format!("names \"{href}\", which is not an http or https URL"),
            "an href that is no web URL",
        ),
    };
    Some(Diagnosis::about(tag, plan, RULE.id, format!("{} {fault}", tag.noun())).blaming(culprit))
}

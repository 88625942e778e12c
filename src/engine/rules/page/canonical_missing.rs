//! An indexable page that declares nothing, so that each variant of its URL competes with it.

use super::hints::Objection;
use super::prelude::*;
use crate::engine::policy::HtmlMode;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_MISSING,
    check,
    remedy: "Add <link rel=\"canonical\" href=\"…\"> to the head, or set html.mode = \"inject\".",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let read_whole_head = page.unchecked.is_none() || page.document.body.is_some();
    let is_missing = read_whole_head && page.canonicals.is_empty() && !page.robots.noindex;
    if !is_missing {
        return None;
    }
    let message = "the page has no canonical tag or Link header";
    if plan.canonical.is_some() {
        return Some(Diagnosis::new(RULE.id, message).repaired(true));
    }
    let (cause, is_variant) = match page.objection() {
        Some(Objection::Refresh) => return None,
        Some(Objection::UnknownUrl) => ("its URL has capitals or unknown parameters", true),
        Some(Objection::FeedLink) => ("its feed link names another path", true),
        Some(Objection::Hreflang) => ("its hreflang names it without the query", true),
        Some(Objection::OgUrl) => ("its og:url names another URL", false),
        None if matches!(page.context.mode, HtmlMode::Inject | HtmlMode::Repair) => {
            return Some(Diagnosis::new(RULE.id, message).blaming("the origin sends no tag"));
        }
        None => return Some(Diagnosis::new(RULE.id, message)),
    };
    let mut diagnosis =
        Diagnosis::new(RULE.id, format!("{message}, and none can be added: {cause}"))
            .blaming(cause);
    // Any visitor can make up such a URL, so it is no fault of the site.
    if is_variant {
        diagnosis.finding.severity = Severity::Info;
    }
    Some(diagnosis)
}

/// The remedy for a finding that setting `html.mode` would not resolve. Only such a finding has a
/// culprit.
pub(crate) fn remedy(culprit: Option<&str>, repaired: bool) -> Option<&'static str> {
    if repaired {
        return Some(
            "Nothing is urgent: canonry adds the tag. To mend it at the source, have the theme or an SEO plugin print it.",
        );
    }
    culprit.map(|_| "Have the theme or an SEO plugin print the tag, since only the site knows which URL it means.")
}

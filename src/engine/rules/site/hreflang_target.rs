//! An hreflang alternate that cannot be indexed under the URL given, so it cannot be offered.

use super::relations::{Relations, Rule, hreflang_culprit};
use super::seen::{Seen, is_success, redirect_kind};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::HREFLANG_TARGET,
    check,
    remedy: "Name each language's own canonical URL, which must answer 200 and be indexable, or drop that alternate.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    // hreflang has no effect on a noindex page, such as a translated cart.
    if page.own.noindex {
        return None;
    }
    page.alternates.iter().find_map(|(code, url, seen)| {
        let message = format!("the {code} alternate is {url}, which {}", fault(code, seen)?);
        Some(Finding::new(RULE.id, message).with_culprit(hreflang_culprit(code)))
    })
}

fn fault(code: &str, target: &Seen) -> Option<String> {
    let status = target.status;
    match &target.location {
        _ if status >= 400 => Some(format!("answers {status}")),
        // Google recommends x-default for a home page that redirects by language.
        Some(_) if code == "x-default" => None,
        Some(location) => Some(format!("redirects ({}) to {location}", redirect_kind(status))),
        None if !is_success(status) => None,
        None if target.noindex => Some("is noindex".to_owned()),
        None => Some(format!("names {} as its canonical", target.canonical.as_ref()?)),
    }
}

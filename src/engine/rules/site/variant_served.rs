//! Another spelling of a page's URL that shows the page itself, so that both can be indexed.

use crate::engine::finding::{Finding, RuleId};
use crate::engine::privacy::mask;
use crate::engine::url::key;

type Rule = crate::engine::rules::rule::Rule<fn(&Variant<'_>) -> Option<Finding>>;

/// A spelling of a page's URL that has answered 200.
pub(crate) struct Variant<'a> {
    pub(crate) url: &'a str,
    /// How it differs from the right URL, such as "http".
    pub(crate) difference: &'a str,
    /// The right URL, if that is known.
    pub(crate) page: Option<&'a str>,
    pub(crate) canonical: Option<&'a str>,
}

pub(crate) const RULE: Rule = Rule {
    id: RuleId::VARIANT_SERVED,
    check,
    remedy: "Redirect this spelling to the right URL; `canonry export` prints the rules for your server. Or make every page name its right URL as its canonical.",
};

fn check(variant: &Variant<'_>) -> Option<Finding> {
    let is_right = |named: &str| match variant.page {
        Some(page) => key(named) == key(page),
        None => key(named) != key(variant.url),
    };
    let message = match variant.canonical {
        Some(named) if is_right(named) => return None,
        Some(named) => format!("this spelling of a page's URL answers 200, and names {named}"),
        None => "this spelling of a page's URL answers 200, and names no canonical".to_owned(),
    };
    Some(Finding::new(RULE.id, mask(&message)).with_culprit(variant.difference))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_canonical_to_the_right_url_excuses_a_variant() {
        let (url, right) = ("http://a.test/p/", "https://a.test/p/");
        for (page, canonical, fires) in [
            (Some(right), None, true),
            (Some(right), Some(url), true),
            (Some(right), Some("https://a.test/"), true),
            (Some(right), Some(right), false),
            (None, Some(url), true),
            (None, Some(right), false),
        ] {
            let found = check(&Variant { url, difference: "http", page, canonical });
            assert_eq!(found.is_some(), fires, "{page:?} {canonical:?}");
        }
    }
}

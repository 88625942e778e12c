//! A path with capitals or escaped ASCII, which people and programs tend to respell.
//!
//! Escapes of other characters are just how a URL carries the language of its site.

use super::prelude::*;
use crate::engine::url::query;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::URL_NOT_PLAIN,
    check,
    remedy: "Prefer lower-case words joined by hyphens for new pages. A settled URL is rarely worth moving.",
};

fn check(page: &Subject<'_>, _: &Plan) -> Option<Diagnosis> {
    let mut pieces = page.own_target()?.0.split('%');
    let has_capitals = |text: &str| text.bytes().any(|byte| byte.is_ascii_uppercase());
    let (mut capitals, mut escapes) = (pieces.next().is_some_and(has_capitals), false);
    for escaped in pieces {
        escapes |= escaped.starts_with(|digit| ('0'..='7').contains(&digit));
        capitals |= escaped.get(2..).is_some_and(has_capitals);
    }
    let what = match (capitals, escapes) {
        (true, true) => "capital letters and percent escapes",
        (true, false) => "capital letters",
        (false, true) => "percent escapes",
        (false, false) => return None,
    };
    // If the page names another URL for itself, this one is only a visitor's spelling, and no fault
    // of the site. A file's name was chosen by its author, so there only a difference in letter
    // case counts as such a spelling.
    let own = page.context.own_url.as_deref()?;
    let is_other = |url: &str| {
        let (named, own) = (query::split(url).0, query::split(own).0);
        named != own && (!page.context.is_file || named.eq_ignore_ascii_case(own))
    };
    let is_misspelled = page.targets().any(|(_, it)| it.is_known && is_other(it.settled()))
        || page.og_url_unless(own).is_some_and(|it| is_other(it.settled()))
        || page.feed_names_another_path();
    (!is_misspelled).then(|| Diagnosis::new(RULE.id, format!("the path has {what}")).blaming(what))
}

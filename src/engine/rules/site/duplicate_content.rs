//! Indexable URLs that show the same content, which leaves a search engine to pick one of them.

use super::seen::Seen;
use crate::engine::finding::{Finding, RuleId};

/// Given the keys and answers of URLs with equal content, it returns findings by their positions.
type Rule = crate::engine::rules::rule::Rule<fn(&[(&str, &Seen)]) -> Vec<(usize, Finding)>>;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::DUPLICATE_CONTENT,
    check,
    remedy: "Choose one URL. Redirect the others to it, or make them name it as their canonical.",
};

fn check(alike: &[(&str, &Seen)]) -> Vec<(usize, Finding)> {
    let mut pages: Vec<_> =
        alike.iter().enumerate().filter(|(_, it)| it.1.is_indexable()).collect();
    pages.sort_by_key(|(_, (url, _))| (url.len(), *url));
    let finding = |&(position, &(url, seen)): &(usize, &(&str, &Seen))| {
        // Regional versions may share their text, and hreflang is how they say so.
        let (_, (other, _)) = pages.iter().find(|(_, (other, theirs))| {
            *other != url && !seen.has_alternate(other) && !theirs.has_alternate(url)
        })?;
        let message = format!("this URL shows the same content as {other}, and both are indexable");
        let (_, (shortest, _)) = pages.first()?;
        Some((position, Finding::new(RULE.id, message).with_culprit(*shortest)))
    };
    pages.iter().filter_map(finding).collect()
}

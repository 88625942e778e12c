//! A canonical whose target names yet another URL, which a search engine may not follow.

use super::seen::{Rule, Seen, is_success};
use crate::engine::finding::RuleId;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_CHAIN,
    check,
    remedy: "Name the URL at the end of the chain directly.",
};

fn check(page: &str, target: &Seen) -> Option<String> {
    let next = target.canonical.as_deref().filter(|_| is_success(target.status))?;
    Some(format!("names {} as its own canonical", if next == page { "this page" } else { next }))
}

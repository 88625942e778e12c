//! A canonical that names an error or a `noindex` page, so that neither page can be indexed.

use super::seen::{Rule, Seen, is_success};
use crate::engine::finding::RuleId;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_TARGET_BROKEN,
    check,
    remedy: "Name a URL that answers 200 and may be indexed.",
};

fn check(_: &str, target: &Seen) -> Option<String> {
    match target.status {
        status @ 400.. => Some(format!("answers {status}")),
        status => (is_success(status) && target.noindex).then(|| "is noindex".to_owned()),
    }
}

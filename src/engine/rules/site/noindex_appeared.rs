//! A page that was indexable and is now `noindex`, which is often a side effect of a setting.

use std::time::Duration;

use super::relations::{Relations, Rule};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::NOINDEX_APPEARED,
    check,
    remedy: "If the page should be found, undo the setting or plugin that made it noindex. If not, this lapses after 14 days.",
};

/// After this long the change is taken to be meant.
pub(crate) const LIFETIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);

fn check(page: &Relations<'_>) -> Option<Finding> {
    (page.past.turned_noindex && page.own.noindex)
        .then(|| Finding::new(RULE.id, "the page was indexable, and is now noindex"))
}

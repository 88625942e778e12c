//! What every rule's file declares.

use crate::engine::finding::RuleId;

/// `Check` is a function from the facts that the rule needs to what it finds.
pub(crate) struct Rule<Check> {
    pub(super) id: RuleId,
    pub(super) check: Check,
    /// What the site's owner can do about it, in a sentence or two.
    pub(super) remedy: &'static str,
}

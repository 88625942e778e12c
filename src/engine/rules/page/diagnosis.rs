//! What a rule about one page returns.

use std::ops::Range;

use super::mend::Plan;
use super::subject::{Canonical, Subject};
use crate::engine::finding::{Finding, RuleId};

pub(crate) type Rule =
    crate::engine::rules::rule::Rule<fn(&Subject<'_>, &Plan) -> Option<Diagnosis>>;

/// A finding, and the part of the source that it points at.
#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    pub(crate) finding: Finding,
    pub(crate) span: Option<Range<usize>>,
}

impl Diagnosis {
    pub(super) fn new(rule: RuleId, message: impl Into<String>) -> Self {
        Self { finding: Finding::new(rule, message), span: None }
    }

    /// A finding about one declaration, which counts as repaired if the plan replaced or dropped it.
    pub(super) fn about(tag: &Canonical<'_>, plan: &Plan, rule: RuleId, message: String) -> Self {
        let span = tag.entry.map(|entry| entry.span.clone());
        Self { span, ..Self::new(rule, message) }.repaired(plan.corrects(tag))
    }

    pub(super) fn at(self, span: Range<usize>) -> Self {
        Self { span: Some(span), ..self }
    }

    pub(super) fn blaming(mut self, culprit: impl Into<String>) -> Self {
        self.finding.culprit = Some(culprit.into());
        self
    }

    pub(super) fn repaired(mut self, repaired: bool) -> Self {
        self.finding.repaired = repaired;
        self
    }
}

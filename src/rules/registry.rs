//! The list of rules, and what each returns.

use std::ops::Range;

use super::quote::excerpt;
use super::subject::{Canonical, Subject};
use super::*;
use crate::finding::{Finding, RuleId};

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

pub(super) struct Rule {
    pub(super) id: RuleId,
    pub(super) check: fn(&Subject<'_>, &Plan) -> Option<Diagnosis>,
    pub(super) remedy: &'static str,
}

/// Most severe first.
const RULES: [Rule; 15] = [
    meta_outside_head::RULE,
    canonical_conflict::RULE,
    canonical_invalid::RULE,
    canonical_ignored_attribute::RULE,
    canonical_redirects::RULE,
    canonical_other_host::RULE,
    canonical_missing::RULE,
    canonical_noindex::RULE,
    canonical_relative::RULE,
    canonical_fragment::RULE,
    canonical_duplicate::RULE,
    head_needs_scripting::RULE,
    page_unchecked::RULE,
    canonical_other_page::RULE,
    url_not_plain::RULE,
];

/// Everything wrong with the page as the origin sent it, marked repaired where `plan` mends it.
pub(crate) fn check(page: &Subject<'_>, plan: &Plan) -> Vec<Diagnosis> {
    let applies = |rule: &&Rule| page.is_readable() || rule.id == RuleId::PAGE_UNCHECKED;
    let mut found: Vec<_> =
        RULES.iter().filter(applies).filter_map(|it| (it.check)(page, plan)).collect();
    for Diagnosis { finding, span } in &mut found {
        finding.excerpt = span.clone().map(|span| excerpt(page.document, span));
    }
    found
}

/// What the site's owner can do about a rule's findings, in a sentence or two.
pub(crate) fn remedy(id: RuleId) -> &'static str {
    match id {
        RuleId::CANONICAL_TARGET_BROKEN => "Name a URL that answers 200 and may be indexed.",
        RuleId::CANONICAL_CHAIN => "Name the URL at the end of the chain directly.",
        RuleId::REDIRECT_CHAIN => "Make the first redirect lead straight to the last URL.",
        RuleId::SITEMAP_REDIRECTS => "List the final URL in the sitemap.",
        RuleId::LINK_REDIRECTS => "Link to the final URL.",
        RuleId::LINK_BROKEN => {
            "Mend or remove the link, or redirect the URL to the page that replaced it."
        }
        RuleId::ORIGIN_REDIRECT_LOOP => {
            "Make the origin's own address and slash settings agree with the policy, and have it trust X-Forwarded-Proto."
        }
        _ => RULES.iter().find(|rule| rule.id == id).map_or("", |rule| rule.remedy),
    }
}

//! The rules that need only one page, sitemap or robots.txt, and the plan of the edits that mend it.

pub(super) mod canonical_conflict;
pub(super) mod canonical_duplicate;
pub(super) mod canonical_fragment;
pub(super) mod canonical_home;
pub(super) mod canonical_ignored_attribute;
pub(super) mod canonical_invalid;
pub(super) mod canonical_missing;
pub(super) mod canonical_noindex;
pub(super) mod canonical_other_host;
pub(super) mod canonical_other_page;
pub(super) mod canonical_redirects;
pub(super) mod canonical_relative;
mod date;
pub(super) mod diagnosis;
pub(super) mod guess;
pub(super) mod head_closed_early;
pub(super) mod head_needs_scripting;
mod hints;
mod href;
pub(super) mod hreflang_invalid;
mod identity;
mod ids;
mod language;
pub(super) mod mend;
pub(super) mod meta_outside_head;
pub(super) mod names;
pub(super) mod og_url_mismatch;
pub(super) mod page_unchecked;
mod php;
mod printable;
pub(super) mod quote;
pub(super) mod references;
pub(super) mod robots;
pub(super) mod site_noindex;
pub(super) mod sitemap_invalid;
pub(super) mod subject;
#[cfg(test)]
mod tests;
pub(super) mod url_not_plain;

/// What the file of every rule about one page needs.
mod prelude {
    pub(super) use super::diagnosis::{Diagnosis, Rule};
    pub(super) use super::mend::Plan;
    pub(super) use super::quote;
    pub(super) use super::subject::Subject;
    pub(super) use crate::engine::finding::{RuleId, Severity};
}

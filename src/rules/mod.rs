//! Turns the facts about one page into findings, and plans the edits that mend them.
//!
//! Each rule has a file with its check, its reason and its remedy. The rules about what traffic has
//! shown of a target need more than one page, and are not here.

mod canonical_conflict;
mod canonical_duplicate;
mod canonical_fragment;
mod canonical_ignored_attribute;
mod canonical_invalid;
mod canonical_missing;
mod canonical_noindex;
mod canonical_other_host;
mod canonical_other_page;
mod canonical_redirects;
mod canonical_relative;
mod head_needs_scripting;
mod mend;
mod meta_outside_head;
mod page_unchecked;
mod quote;
mod registry;
mod robots;
mod subject;
#[cfg(test)]
mod tests;
mod url_not_plain;

pub(crate) use mend::{Plan, plan};
pub(crate) use page_unchecked::Unchecked;
pub(crate) use registry::{Diagnosis, check, remedy};
pub(crate) use robots::Directives;
pub(crate) use subject::{Context, Subject};

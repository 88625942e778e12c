//! A URL, with what is known of its past, its alternates and its place in the sitemap.

use super::seen::Seen;
use crate::engine::finding::Finding;

pub(crate) type Rule = crate::engine::rules::rule::Rule<fn(&Relations<'_>) -> Option<Finding>>;

pub(crate) struct Relations<'a> {
    pub(crate) key: &'a str,
    pub(crate) own: &'a Seen,
    /// The hreflang code, key and answer of each alternate that has been seen.
    pub(crate) alternates: Vec<(String, String, Seen)>,
    /// How it answers one who finds it in a sitemap, if a sitemap lists it.
    pub(crate) listed: Option<&'a Seen>,
    /// Whether it went from indexable to `noindex` within the last 14 days.
    pub(crate) turned_noindex: bool,
}

/// The culprit of a finding about an alternate. One broken language is then one entry in a report.
pub(crate) fn hreflang_culprit(code: &str) -> String {
    format!("hreflang=\"{}\"", &code[..code.floor_char_boundary(40)])
}

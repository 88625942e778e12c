//! A URL, with what is known of its past, its alternates, and its place in the sitemap and the map.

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
    pub(crate) past: Past<'a>,
    pub(crate) map: InMap,
}

/// What is remembered of a URL.
#[derive(Default)]
pub(crate) struct Past<'a> {
    /// Whether it is a known page: an indexable 200 and its own canonical, now or until lately.
    pub(crate) is_known: bool,
    /// Whether it went from indexable to `noindex` within the last 14 days.
    pub(crate) turned_noindex: bool,
    /// The line of robots.txt that forbids it to Googlebot, if it was allowed before.
    pub(crate) blocked_by: Option<&'a str>,
}

/// What the redirect map has to do with a URL. A row is given as its file and line.
#[derive(Default)]
pub(crate) struct InMap {
    /// Whether a row or a learned move answers for the URL once the origin no longer has it.
    pub(crate) covers_it: bool,
    /// Where its page has been found since, whether or not visitors are sent there.
    pub(crate) moved_to: Option<String>,
    /// The row that always answers for the URL, if a sitemap lists it nevertheless.
    pub(crate) hidden_by: Option<String>,
    /// The row that has redirected visitors from the URL, its target, and the target's status.
    pub(crate) leads_to: Option<(String, String, u16)>,
}

/// The culprit of a finding about an alternate. One broken language is then one entry in a report.
pub(crate) fn hreflang_culprit(code: &str) -> String {
    format!("hreflang=\"{}\"", &code[..code.floor_char_boundary(40)])
}

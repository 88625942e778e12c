//! Where a URL's redirects lead, and who names the URL. Findings are reported on that URL.

use super::seen::redirect_kind;
use crate::engine::finding::{Finding, RuleId};
use crate::engine::privacy::mask;

/// A rule about a route. It says what is wrong with the route's first URL.
pub(crate) type Rule = crate::engine::rules::rule::Rule<fn(&Route<'_>) -> Option<String>>;

pub(crate) struct Route<'a> {
    /// Each redirect's status and target.
    pub(crate) hops: Vec<(u16, &'a str)>,
    pub(crate) end: End,
    pub(crate) in_sitemap: bool,
    /// Whether a page or the user's list names it.
    pub(crate) is_linked: bool,
    /// Some of the pages that link to it, and how many more do.
    pub(crate) referrers: (Vec<&'a str>, u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Status(u16),
    Circle,
    /// On another site, forbidden, or without an answer.
    Unknown,
}

impl Route<'_> {
    /// "301 to A, then 302 to B".
    pub(crate) fn describe(&self) -> String {
        let hops =
            self.hops.iter().map(|(status, to)| format!("{} to {to}", redirect_kind(*status)));
        hops.collect::<Vec<_>>().join(", then ")
    }

    /// How many redirects it takes to reach the end. A circle has none to count.
    pub(super) fn redirects(&self) -> usize {
        if self.end == End::Circle { 0 } else { self.hops.len() }
    }

    /// A finding that also says where the owner will find the URL written.
    pub(crate) fn finding(&self, rule: RuleId, fault: &str) -> Finding {
        let sitemap = if self.in_sitemap { " (in the sitemap)" } else { "" };
        let links = match &self.referrers {
            (pages, _) if pages.is_empty() => String::new(),
            (pages, 0) => format!(" (linked from {})", pages.join(" and ")),
            (pages, more) => format!(" (linked from {} and {more} more)", pages.join(" and ")),
        };
        Finding::new(rule, mask(&format!("this URL {fault}{sitemap}{links}")))
    }
}

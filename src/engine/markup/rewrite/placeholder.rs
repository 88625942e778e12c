//! Tells a template for a URL, such as `/user/%name%`, from a URL.
//!
//! A script fills in such a template later. It would not recognize a placeholder that has been
//! escaped, put in lower case, or resolved against the page's address.

use crate::engine::markup::html::has_placeholder;
use crate::engine::url::percent::escaped_byte;

/// Whether the path may hold a placeholder. A false positive costs only a redirect, so this accepts
/// more forms than the rules do, which must not call a real canonical invalid.
pub(super) fn may_be_template(url: &str) -> bool {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let has_stray_percent =
        path.match_indices('%').any(|(at, _)| escaped_byte(&path.as_bytes()[at..]).is_none());
    // As in `:id`, `$slug`, `__ID__` and `*|URL|*`.
    let is_variable = |segment: &str| {
        segment.starts_with([':', '$'])
            || segment.matches("__").count() > 1
            || segment.contains('|')
    };
    has_placeholder(url)
        || has_stray_percent
        || path.contains('[')
        || path.split('/').any(is_variable)
        || url.contains("#{")
}

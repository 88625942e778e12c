//! Tells a template for a URL, such as `/user/%name%`, from a URL.
//!
//! A script fills in such a template later. It would not recognize a placeholder that has been
//! escaped, put in lower case, or resolved against the page's address.

use crate::engine::markup::html::has_placeholder;
use crate::engine::url::address_of;
use crate::engine::url::bytes::has_pair;
use crate::engine::url::percent::escaped_byte;

/// Whether the path may hold a placeholder. A false positive costs only a redirect, so this accepts
/// more forms than the rules do, which must not call a real canonical invalid.
pub(super) fn may_be_template(url: &str) -> bool {
    let path = address_of(url);
    let has = |first, second| has_pair(path.as_bytes(), first, second);
    let has_stray_percent =
        path.match_indices('%').any(|(at, _)| escaped_byte(&path.as_bytes()[at..]).is_none());
    // As in `:id`, `$slug` and `__ID__`.
    let has_variable = path.starts_with([':', '$'])
        || has(b'/', b':')
        || has(b'/', b'$')
        || (has(b'_', b'_') && path.split('/').any(|segment| segment.matches("__").count() > 1));
    has_placeholder(url)
        || has_stray_percent
        || has_variable
        // As in `[id]` and `*|URL|*`.
        || memchr::memchr2(b'[', b'|', path.as_bytes()).is_some()
        || has_pair(url.as_bytes(), b'#', b'{')
}

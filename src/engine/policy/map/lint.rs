//! Rows that are valid, but probably do not say what their author meant.

use super::table::{Kind, RowView};
use crate::engine::privacy::is_masked;

/// Pieces of regular expressions that a real path hardly ever has.
const REGEX_PIECES: [&str; 9] = [".*", ".+", "[^", "0-9]", "a-z]", r"\d", r"\w", r"\.", "(?"];

/// A warning about a row, and its remedy.
pub(super) fn doubt(row: RowView<'_>) -> Option<(&'static str, &'static str)> {
    match row.traits.kind {
        Kind::Literal | Kind::Prefix if is_masked(row.path) || is_masked(row.query) => Some((
            "`from` has ***, which a report puts in place of a secret, so this row can never match",
            "write the real URL, or a name such as {token} in place of ***",
        )),
        Kind::Literal | Kind::Prefix if looks_like_regex(row) => Some((
            "`from` looks like a regular expression, but is read as a plain path",
            "start it with ^ if it is one",
        )),
        Kind::Template if catches_every_page(row) => Some((
            "this pattern has no fixed text, so it moves every page with that many segments",
            "add fixed text, limit a name as in {year:digits}, or set `when` to missing",
        )),
        _ => None,
    }
}

fn looks_like_regex(row: RowView<'_>) -> bool {
    let has_group = || row.path.contains(['(', '*']) && row.to.contains("$1");
    row.path.bytes().any(|byte| b"*+[\\($".contains(&byte))
        && (REGEX_PIECES.iter().any(|it| row.path.contains(it))
            || row.path.ends_with('$')
            || has_group())
}

fn catches_every_page(row: RowView<'_>) -> bool {
    let is_free = |segment: &str| {
        let name = segment.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
        matches!(segment, "" | "*") || name.is_some_and(|it| !it.contains(['{', ':']))
    };
    row.path.split('/').all(is_free)
        && row.host.is_empty()
        && row.query.is_empty()
        && !row.is_for_missing()
        && !row.stays()
}

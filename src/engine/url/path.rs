//! Paths: escapes first, then dot segments, so that `%2e%2e` counts as `..`.

use std::borrow::Cow;

use super::bytes::has_pair;
use super::percent::{self, HexCase};

pub(crate) fn normalize(path: &str) -> Cow<'_, str> {
    let escaped = percent::normalize(path, &percent::PATH, HexCase::Upper);
    without_dot_segments(&escaped).map_or(escaped, Cow::Owned)
}

/// Resolves `.` and `..` in a path that starts with a slash; `None` if it has neither.
pub(crate) fn without_dot_segments(path: &str) -> Option<String> {
    let is_dots = |segment: &str| matches!(segment, "." | "..");
    if !has_pair(path.as_bytes(), b'/', b'.') || !path.split('/').any(is_dots) {
        return None;
    }
    let mut out = String::with_capacity(path.len());
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => out.truncate(out.rfind('/').unwrap_or(0)),
            name => out.extend(["/", name]),
        }
    }
    if is_dots(last_segment(path)) {
        out.push('/');
    }
    Some(out)
}

/// The segments that are not empty.
pub(crate) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// Makes one slash of several.
pub(crate) fn merge_slashes(path: &str) -> Cow<'_, str> {
    if !has_pair(path.as_bytes(), b'/', b'/') {
        return Cow::Borrowed(path);
    }
    let mut letters: Vec<char> = path.chars().collect();
    letters.dedup_by(|next, last| *next == '/' && *last == '/');
    letters.into_iter().collect()
}

/// What follows the last slash; empty for a path that ends in one.
pub(crate) fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a path has a capital letter outside its escapes.
pub(crate) fn has_capitals(path: &str) -> bool {
    with_escapes_marked(path).any(|(letter, escaped)| !escaped && letter.is_ascii_uppercase())
}

/// Lower-cases a path and leaves its escapes as they are.
pub(crate) fn lowercase(path: &str) -> String {
    with_escapes_marked(path)
        .map(|(letter, escaped)| if escaped { letter } else { letter.to_ascii_lowercase() })
        .collect()
}

/// Each character of a normalized path, and whether it belongs to an escape.
fn with_escapes_marked(path: &str) -> impl Iterator<Item = (char, bool)> {
    path.chars().scan(0_u8, |left, letter| {
        *left = if letter == '%' { 3 } else { left.saturating_sub(1) };
        Some((letter, *left > 0))
    })
}

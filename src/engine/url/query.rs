//! Queries as raw `&`-separated pieces. Decoding them into pairs and back would change their bytes.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::percent::{self, HexCase};

/// Splits `path?query`.
pub(crate) fn split(target: &str) -> (&str, Option<&str>) {
    target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)))
}

/// The pieces that are not empty.
pub(crate) fn pieces(query: &str) -> impl Iterator<Item = &str> {
    query.split('&').filter(|piece| !piece.is_empty())
}

pub(crate) fn raw_name(piece: &str) -> &str {
    &piece[..piece.bytes().position(|byte| byte == b'=').unwrap_or(piece.len())]
}

/// A piece's name as the origin reads it.
pub(crate) fn name(piece: &str) -> Cow<'_, str> {
    let raw = raw_name(piece);
    if raw.contains('%') { percent_decode_str(raw).decode_utf8_lossy() } else { raw.into() }
}

/// Drops the pieces with an `unwanted` name; `None` if there is none. The rest keep their bytes and
/// order, unless only separators would be left.
pub(crate) fn without(query: &str, unwanted: impl Fn(&str) -> bool) -> Option<String> {
    let is_unwanted = |piece: &str| !piece.is_empty() && unwanted(&name(piece));
    if !query.split('&').any(is_unwanted) {
        return None;
    }
    let kept: Vec<_> = query.split('&').filter(|piece| !is_unwanted(piece)).collect();
    Some(if kept.iter().all(|piece| piece.is_empty()) { String::new() } else { kept.join("&") })
}

pub(crate) fn normalize(query: &str) -> Cow<'_, str> {
    percent::normalize(query, &percent::QUERY, HexCase::Upper)
}

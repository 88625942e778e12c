//! Puts captured text into a row's target.

use std::ops::Range;

use super::table::{Kind, RowView};
use crate::engine::url::percent::{self, HexCase};
use crate::engine::url::{address_of, path, query};

/// In a stored target, this character plus `n` stands for group `n`.
const FIRST_GROUP: u32 = 0xE000;

/// The character that stands for a group in a stored target.
pub(super) fn group_mark(group: usize) -> char {
    char::from_u32(FIRST_GROUP + group as u32).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// The group that a character of a stored target stands for, if any.
pub(super) fn marked_group(letter: char) -> Option<usize> {
    u32::from(letter).checked_sub(FIRST_GROUP).map(|it| it as usize)
}

/// Replaces each group in a row's target with its text from `subject`, a readable path and perhaps
/// its query. The text is escaped for the part where it lands. Returns `None` if it would form `..`
/// and so leave the target's folder.
pub(super) fn fill(
    row: RowView<'_>,
    subject: &str,
    group: impl Fn(usize) -> Option<Range<usize>>,
) -> Option<String> {
    let mut out = String::with_capacity(row.to.len() + 64);
    let path_end = query::split(subject).0.len();
    let mut rest = row.to;
    while let Some(at) = rest.bytes().position(|byte| !byte.is_ascii()) {
        out.push_str(&rest[..at]);
        let mut letters = rest[at..].chars();
        let number = marked_group(letters.next()?)?;
        rest = letters.as_str();
        match group(number) {
            Some(Range { start, end }) => {
                let border = path_end.max(start).min(end);
                push_from_path(&mut out, subject.get(start..border)?);
                push_from_query(&mut out, subject.get(border..end)?, border == path_end);
                // With nothing captured, `/$1/a` is `/a`.
                if out == "/" && rest.starts_with('/') {
                    out.clear();
                }
            }
            // `/blog` is below `/blog/*`, and goes to `/news` as `/blog/` goes to `/news/`.
            None if path_end_of(&out).is_none()
                && row.traits.kind != Kind::Regex
                && matches!(letters.next(), None | Some('?' | '#')) =>
            {
                let root = if out.starts_with('/') { 1 } else { 3 };
                if out.ends_with('/') && out.matches('/').count() > root {
                    out.pop();
                }
            }
            None => {}
        }
    }
    out.push_str(rest);
    path::without_dot_segments(address_of(&out)).is_none().then_some(out)
}

fn path_end_of(url: &str) -> Option<usize> {
    url.find(['?', '#'])
}

fn push_from_path(out: &mut String, text: &str) {
    if path_end_of(out).is_some() {
        out.push_str(&query::normalize(text).replace('&', "%26").replace('+', "%2B"));
    } else {
        let text = text.strip_prefix('/').filter(|_| out.ends_with('/')).unwrap_or(text);
        out.push_str(&percent::normalize(text, &percent::PATH, HexCase::Upper));
    }
}

/// A query keeps its bytes. With `has_mark`, the text starts with the `?` of the request.
fn push_from_query(out: &mut String, text: &str, has_mark: bool) {
    match (text.strip_prefix('?').filter(|_| has_mark), path_end_of(out)) {
        (Some(query), None) => out.extend(["?", query]),
        (Some(query), Some(_)) => out.extend(["&", query]),
        (None, Some(_)) => out.push_str(text),
        (None, None) => push_from_path(out, text),
    }
}

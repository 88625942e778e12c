//! The forms in which rows and requests are compared.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;
use percent_encoding::percent_decode_str;

use crate::engine::url::percent::{escaped_byte, escaped_char};
use crate::engine::url::{bytes, path, query};

/// A parameter's name and value, as the origin reads them.
pub(super) type Param<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>);

/// Characters that a path may carry escaped or not. Rows match both forms, and captures keep theirs.
const PUNCTUATION: &str = "!$&'()*+,;=:@";

/// A path after the RFC steps, with Unicode and spaces unescaped so that patterns can match them.
/// Normalizing it again gives the same path.
pub(super) fn readable(path: &str) -> Cow<'_, str> {
    unescaped(path::normalize(path))
}

/// Like [`readable`], for a path that has been through the RFC steps.
pub(super) fn unescaped(path: Cow<'_, str>) -> Cow<'_, str> {
    if path.contains('%') { unescape(&path, PUNCTUATION, String::push).into() } else { path }
}

/// Unescapes a pattern's text so that it can match a [`plain`] path. `push` writes each unescaped
/// character.
pub(super) fn for_pattern(text: &str, push: impl Fn(&mut String, char)) -> String {
    composed(unescape(text, "", push).into()).into_owned()
}

/// Hands `push` each escaped character, except those `kept` and those whose escape has a meaning
/// of its own, such as `%2F`.
fn unescape(text: &str, kept: &str, push: impl Fn(&mut String, char)) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find('%') {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        let is_sign = |it: char| it.is_ascii() && ("%/?#".contains(it) || kept.contains(it));
        let stays = |it: char| it.is_control() || is_sign(it);
        let width = match escaped_char(rest).filter(|&it| !stays(it)) {
            Some(letter) => {
                push(&mut out, letter);
                letter.len_utf8() * 3
            }
            None => {
                let width = if escaped_byte(rest.as_bytes()).is_none() { 1 } else { 3 };
                out.push_str(&rest[..width].to_ascii_uppercase());
                width
            }
        };
        rest = &rest[width..];
    }
    out + rest
}

/// A readable path with its punctuation unescaped and its accents composed.
pub(super) fn plain(path: &str) -> Cow<'_, str> {
    composed(without_escaped_punctuation(path))
}

/// `text` is a readable path and perhaps its query, in which the separators stay escaped.
pub(super) fn without_escaped_punctuation(text: &str) -> Cow<'_, str> {
    if !text.contains('%') {
        return text.into();
    }
    let (path, query) = text.split_at(query::split(text).0.len());
    (unescape(path, "", String::push) + &unescape(query, "&=+", String::push)).into()
}

/// Where `text` has the byte that is at `offset` in its `unescaped` form.
pub(super) fn offset_in(text: &str, unescaped: &str, offset: usize) -> usize {
    unescaped.bytes().take(offset).fold(0, |at, byte| {
        let was_escaped = byte != b'%' && text.as_bytes().get(at) == Some(&b'%');
        at + if was_escaped { 3 } else { 1 }
    })
}

/// Unicode's form NFC. Text from macOS may have `ñ` as an `n` and a combining tilde.
pub(super) fn composed(text: Cow<'_, str>) -> Cow<'_, str> {
    let normalizer = ComposingNormalizerBorrowed::new_nfc();
    if text.is_ascii() || normalizer.is_normalized(&text) {
        text
    } else {
        normalizer.normalize(&text).into_owned().into()
    }
}

/// The key that all spellings of a readable path share. It is [`plain`], has no repeated or
/// trailing slash, and is in lower case if case is ignored.
pub(super) fn key(path: &str, ignore_case: bool) -> Cow<'_, str> {
    let key = match plain(path.trim_end_matches('/')) {
        Cow::Borrowed(path) => path::merge_slashes(path),
        Cow::Owned(path) => path::merge_slashes(&path).into_owned().into(),
    };
    if ignore_case { lowercase(key) } else { key }
}

pub(super) fn lowercase(text: Cow<'_, str>) -> Cow<'_, str> {
    if bytes::all_in(text.as_bytes(), [0..=b'@', b'['..=0x7f]) {
        text
    } else {
        text.chars().flat_map(char::to_lowercase).collect()
    }
}

/// A query's parameters, sorted and without repeats.
pub(super) fn params(query: &str, ignore_case: bool) -> Vec<Param<'_>> {
    let mut params: Vec<_> = query::pieces(query).map(|piece| param(piece, ignore_case)).collect();
    params.sort_unstable();
    params.dedup();
    params
}

pub(super) fn param(piece: &str, ignore_case: bool) -> Param<'_> {
    let (name, value) = piece.split_once('=').unwrap_or((piece, ""));
    (decode(name, ignore_case), decode(value, ignore_case))
}

fn decode(text: &str, ignore_case: bool) -> Cow<'_, [u8]> {
    let mut bytes: Cow<'_, [u8]> = if text.contains('+') {
        percent_decode_str(&text.replace('+', " ")).collect()
    } else {
        percent_decode_str(text).into()
    };
    if ignore_case && bytes.iter().any(u8::is_ascii_uppercase) {
        bytes.to_mut().make_ascii_lowercase();
    }
    bytes
}

/// Whether each of `wanted` is among the sorted `params`.
pub(super) fn has_all(params: &[Param<'_>], wanted: &[Param<'_>]) -> bool {
    wanted.iter().all(|param| params.binary_search(param).is_ok())
}

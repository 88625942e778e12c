//! Percent-escapes: one spelling for each byte.

use std::borrow::Cow;

use percent_encoding::{CONTROLS, percent_encode};
use smallvec::SmallVec;

use super::bytes;

/// The case in which escapes are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum HexCase {
    #[default]
    Upper,
    Lower,
}

/// The bytes that may stand unescaped in one part of a URL.
pub(crate) struct Allowed([bool; 256]);

impl Allowed {
    const fn unreserved_and(extra: &[u8]) -> Self {
        let mut table = [false; 256];
        let mut byte = 0;
        while byte < 128 {
            table[byte as usize] = is_unreserved(byte);
            byte += 1;
        }
        let mut index = 0;
        while index < extra.len() {
            table[extra[index] as usize] = true;
            index += 1;
        }
        Self(table)
    }

    pub(crate) fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }
}

pub(crate) static PATH: Allowed = Allowed::unreserved_and(b"!$&'()*+,;=:@/");
/// Without the apostrophe, which browsers escape in a query.
pub(crate) static QUERY: Allowed = Allowed::unreserved_and(b"!$&()*+,;=:@/?");

/// Whether a text has only the usual bytes that need no escape, in a path or in a query.
#[inline]
pub(crate) fn is_ordinary(text: &[u8]) -> bool {
    bytes::all_in(text, [b'('..=b';', b'A'..=b'Z', b'a'..=b'z', b'='..=b'=', b'_'..=b'_'])
}

const fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~')
}

fn escape(byte: u8, case: HexCase) -> [u8; 3] {
    let digits = match case {
        HexCase::Upper => b"0123456789ABCDEF",
        HexCase::Lower => b"0123456789abcdef",
    };
    [b'%', digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]
}

/// The byte that the escape at the start of `text` stands for.
pub(crate) fn escaped_byte(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = text else { return None };
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    u8::try_from(digit(high)? * 16 + digit(low)?).ok()
}

/// The character whose UTF-8 escapes start `text`. They take three times its length.
pub(crate) fn escaped_char(text: &str) -> Option<char> {
    let bytes: SmallVec<[u8; 4]> =
        text.as_bytes().chunks(3).take(4).map_while(escaped_byte).collect();
    bytes.utf8_chunks().next()?.valid().chars().next()
}

/// Decodes escaped unreserved characters, writes other escapes in `case`, and escapes the rest of
/// what is not `allowed`. A stray `%` becomes `%25`, so decoding can never form a new escape.
pub(crate) fn normalize<'a>(text: &'a str, allowed: &Allowed, case: HexCase) -> Cow<'a, str> {
    let bytes = text.as_bytes();
    let normal = if is_ordinary(bytes) { bytes.len() } else { normal_prefix(bytes, allowed, case) };
    if normal == bytes.len() {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 16);
    out.push_str(&text[..normal]);
    let mut at = normal;
    while let Some(&raw) = bytes.get(at) {
        let (byte, literal, width) = match escaped_byte(&bytes[at..]) {
            Some(byte) => (byte, is_unreserved(byte), 3),
            None => (raw, allowed.has(raw), 1),
        };
        if literal {
            out.push(char::from(byte));
        } else {
            out.extend(escape(byte, case).map(char::from));
        }
        at += width;
    }
    Cow::Owned(out)
}

fn normal_prefix(bytes: &[u8], allowed: &Allowed, case: HexCase) -> usize {
    let mut at = 0;
    loop {
        at += bytes[at..].iter().take_while(|&&byte| allowed.has(byte)).count();
        let rest = &bytes[at..];
        match escaped_byte(rest) {
            Some(byte) if !is_unreserved(byte) && rest.starts_with(&escape(byte, case)) => at += 3,
            _ => return at,
        }
    }
}

/// Escapes only what a `Location` header cannot carry, and keeps every other byte.
pub(crate) fn push_ascii(out: &mut String, bytes: &[u8]) {
    out.extend(percent_encode(bytes, const { &CONTROLS.add(b' ') }));
}

/// Whether two texts differ in nothing but the case of their escapes.
pub(crate) fn same_but_for_hex_case(left: &str, right: &str) -> bool {
    let bytes = left.as_bytes();
    let in_escape = |at: usize| {
        (1..=2)
            .filter_map(|back| at.checked_sub(back))
            .any(|at| escaped_byte(&bytes[at..]).is_some())
    };
    left.eq_ignore_ascii_case(right)
        && bytes.iter().zip(right.bytes()).enumerate().all(|(at, (&a, b))| a == b || in_escape(at))
}

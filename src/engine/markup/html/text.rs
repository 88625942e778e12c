//! HTML's whitespace and character references: reading them, and writing attribute values.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use crate::engine::url::address_of;
use crate::engine::url::bytes::has_pair;

/// HTML's whitespace: tab, line feed, form feed, carriage return and space.
#[inline]
pub(crate) fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace()
}

/// The offset of the first character of `text` that is not whitespace, even by reference.
pub(super) fn first_visible(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        match *text.get(at)? {
            byte if is_space(byte) => at += 1,
            _ => match space_reference(&text[at..]) {
                Some(len) => at += len,
                None => return Some(at),
            },
        }
    }
}

/// The length of the character reference that starts `text`, if it stands for whitespace.
fn space_reference(text: &[u8]) -> Option<usize> {
    let (radix, start) = match text {
        [b'&', b'#', b'x' | b'X', ..] => (16, 3),
        [b'&', b'#', ..] => (10, 2),
        _ => {
            let named =
                ["&Tab;", "&NewLine;"].into_iter().find(|it| text.starts_with(it.as_bytes()));
            return named.map(str::len);
        }
    };
    let (mut code, mut end) = (0u32, start);
    while let Some(digit) = text.get(end).and_then(|&byte| char::from(byte).to_digit(radix)) {
        code = code.saturating_mul(radix).saturating_add(digit);
        end += 1;
    }
    let len = end + usize::from(text.get(end) == Some(&b';'));
    u8::try_from(code).is_ok_and(is_space).then_some(len)
}

/// An attribute value with its references decoded, good for comparing with ASCII keywords.
#[inline]
pub(crate) fn keywords(value: &[u8]) -> Cow<'_, [u8]> {
    if value.contains(&b'&') {
        htmlize::unescape_bytes_in(value, htmlize::Context::Attribute)
    } else {
        Cow::Borrowed(value)
    }
}

/// Whether a space-separated list, such as a `rel`, has this token in any letter case.
#[inline]
pub(crate) fn has_token(list: &[u8], token: &str) -> bool {
    let is_token = |it: &[u8]| it.eq_ignore_ascii_case(token.as_bytes());
    list.len() >= token.len() && list.split(|&byte| is_space(byte)).any(is_token)
}

/// Treats decoded source text as the tokenizer would: it normalizes newlines, replaces NUL, and
/// resolves character references.
pub(crate) fn unescape(mut text: Cow<'_, str>, context: htmlize::Context) -> Cow<'_, str> {
    if memchr(b'\r', text.as_bytes()).is_some() {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if memchr(0, text.as_bytes()).is_some() {
        text = text.replace('\0', "\u{fffd}").into();
    }
    htmlize::unescape_in(text, context)
}

/// `value` as a double-quoted attribute value in ASCII, which suits every readable charset.
pub(crate) fn quoted(value: &str) -> String {
    let mut out = String::with_capacity(value.len() + 2);
    out.push('"');
    for char in value.chars() {
        match char {
            '&' => out.push_str("&amp;"),
            '"' => out.push_str("&quot;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            ' '..='~' => out.push(char),
            _ => out.push_str(&format!("&#{};", u32::from(char))),
        }
    }
    out.push('"');
    out
}

pub(crate) fn canonical_tag(url: &str) -> String {
    ["<link rel=\"canonical\" href=", &quoted(url), ">"].concat()
}

/// Whether a URL's path holds a template's placeholder, such as `{{ url }}` or `<%= url %>`.
pub(crate) fn has_placeholder(url: &str) -> bool {
    let path = address_of(url).as_bytes();
    memchr2(b'{', b'<', path).is_some() || has_pair(path, b'[', b'[') || has_pair(path, b'%', b'%')
}

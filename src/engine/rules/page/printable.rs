//! Text from a page made short, free of secrets and safe to print.

use crate::engine::privacy::mask;
use crate::engine::url::bytes;

const MAX_VALUE: usize = 200;

/// A URL or other value, ready for a message.
pub(super) fn value(text: &str) -> String {
    shorten(&mask(text.trim_ascii()), MAX_VALUE)
}

/// At most `max` characters on one line, with those that hide or move text spelled out.
pub(super) fn shorten(text: &str, max: usize) -> String {
    if text.len() <= max && bytes::all_in(text.as_bytes(), [b' '..=b'~']) {
        return text.to_owned();
    }
    let mut out = String::with_capacity(text.len().min(max));
    for (count, letter) in text.chars().enumerate() {
        let is_invisible = matches!(
            letter,
            '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}'
        );
        match letter {
            _ if count == max => return out + "…",
            '\t' | '\n' | '\r' => out.push(' '),
            _ if letter.is_control() || is_invisible => {
                out.push_str(&format!("<U+{:04X}>", u32::from(letter)))
            }
            _ => out.push(letter),
        }
    }
    out
}

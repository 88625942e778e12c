//! The `url()` values of inline CSS.

use std::ops::Range;

/// How a quote is written in a stylesheet, or in an attribute.
const QUOTES: [&[u8]; 6] = [b"\"", b"'", b"&quot;", b"&#039;", b"&#39;", b"&apos;"];

/// Where each `url()` outside comments and strings has its URL, up to the query. A value with an
/// escape is left out.
pub(super) fn urls(css: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            at += css.get(at..)?.iter().position(|byte| b"(/\"'\\".contains(byte))? + 1;
            match css[at - 1] {
                b'\\' => at += 1,
                b'/' if css.get(at) == Some(&b'*') => {
                    at += memchr::memmem::find(&css[at + 1..], b"*/")? + 3;
                }
                quote @ (b'"' | b'\'') => at += string_len(&css[at..], quote),
                b'(' if at >= 4 && css[at - 4..at].eq_ignore_ascii_case(b"url(") => {
                    let value = css[at..].trim_ascii_start();
                    let quote = QUOTES.iter().find(|it| value.starts_with(it)).copied();
                    let start = css.len() - value.len() + quote.map_or(0, <[u8]>::len);
                    let rest = &css[start..];
                    let len = rest.iter().position(|it| b")\"'&?#\\ \t\r\n".contains(it))?;
                    at = match quote {
                        Some(&[quote]) => start + string_len(rest, quote),
                        _ => start + memchr::memchr(b')', rest)?,
                    };
                    if rest[len] != b'\\' {
                        return Some(start..start + len);
                    }
                }
                _ => {}
            }
        }
    })
}

/// The length of the rest of a string, with its closing quote.
fn string_len(rest: &[u8], quote: u8) -> usize {
    let mut is_escaped = false;
    let end = rest.iter().position(|&byte| {
        let ends = !is_escaped && (byte == quote || byte == b'\n');
        is_escaped = !is_escaped && byte == b'\\';
        ends
    });
    end.map_or(rest.len(), |at| at + 1)
}

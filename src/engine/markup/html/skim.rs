//! Passes over the bulk of an ordinary head: scripts, styles, comments, stylesheet links and
//! `<meta>` tags that canonry has no use for, each in its usual lower-case spelling.
//!
//! It makes no tokens, and leaves anything else, or anything unfinished, to the tokenizer. This
//! saves about an eighth of a request's CPU time in the `html-verify` benchmark.

use super::role::{Role, keyword};
use super::search::find;
use super::tag::{plain_end, skip};
use super::text::is_space;

/// Skims from `at`, which is between tokens. Returns where the tokenizer goes on, and moves
/// `last_element` to the end of each element that is passed.
pub(super) fn skim(source: &[u8], mut at: usize, last_element: &mut usize) -> usize {
    loop {
        at = skip(source, at, is_space);
        let end = match source[at..] {
            [b'<', b'l', b'i', b'n', b'k', b' ', ..] => link_end(source, at),
            [b'<', b'm', b'e', b't', b'a', b' ', ..] => meta_end(source, at),
            [b'<', b's', b'c', b'r', b'i', b'p', b't', b' ' | b'>', ..] => {
                raw_end(source, at, b"</script>")
            }
            [b'<', b's', b't', b'y', b'l', b'e', b' ' | b'>', ..] => {
                raw_end(source, at, b"</style>")
            }
            [b'<', b'!', b'-', b'-', ..] => match find(source, at, b'>') {
                Some(close) if source[..close].ends_with(b"--") => {
                    at = close + 1;
                    continue;
                }
                _ => None,
            },
            _ => None,
        };
        let Some(end) = end else { return at };
        (at, *last_element) = (end, end);
    }
}

/// The offset after `text`, if that stands at `at`.
#[inline(always)]
fn after(source: &[u8], at: usize, text: &[u8]) -> Option<usize> {
    source.get(at..)?.starts_with(text).then_some(at + text.len())
}

fn link_end(source: &[u8], start: usize) -> Option<usize> {
    let at = after(source, start, b"<link rel=")?;
    let rel = after(source, at, b"'stylesheet'")
        .or_else(|| after(source, at, b"\"stylesheet\""))
        .or_else(|| after(source, at, b"\"preload\""))?;
    plain_end(source, rel)
}

/// Takes `<meta name="…" content="…">`, or the same with `property`.
fn meta_end(source: &[u8], start: usize) -> Option<usize> {
    let label = after(source, start, b"<meta name=\"")
        .or_else(|| after(source, start, b"<meta property=\""))?;
    let label = label..find(source, label, b'"')?;
    let close = find(source, after(source, label.end, b"\" content=\"")?, b'"')?;
    let end = after(source, close, b"\" />").or_else(|| after(source, close, b"\">"))?;
    Role::of_label(keyword(source, label)).is_none().then_some(end)
}

#[inline(always)]
fn raw_end(source: &[u8], start: usize, end_tag: &[u8]) -> Option<usize> {
    let mut at = plain_end(source, start)?;
    loop {
        at = find(source, at, b'<')?;
        if let Some(end) = after(source, at, end_tag) {
            return Some(end);
        }
        match *source.get(at + 1..at + 4)? {
            // `<!--` in a script may hide its end tag, and the end tag may be spelled otherwise.
            [b'!', ..] => return None,
            [b'/', first, second] if [first | 0x20, second | 0x20] == end_tag[2..4] => return None,
            _ => at += 1,
        }
    }
}

//! The URLs of a `srcset`, split as the HTML standard splits them: a URL may hold commas.

use std::ops::Range;

pub(super) fn urls(value: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start =
            at + value[at..].iter().position(|it| !it.is_ascii_whitespace() && *it != b',')?;
        at = start + value[start..].iter().take_while(|it| !it.is_ascii_whitespace()).count();
        let end = at - value[start..at].iter().rev().take_while(|&&it| it == b',').count();
        if end == at {
            // The descriptors run to the next comma outside parentheses.
            let mut in_parentheses = false;
            let goes_on = |&&byte: &&u8| {
                in_parentheses = byte == b'(' || (in_parentheses && byte != b')');
                in_parentheses || byte != b','
            };
            at += value[at..].iter().take_while(goes_on).count();
        }
        Some(start..end)
    })
}

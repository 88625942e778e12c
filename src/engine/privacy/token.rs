//! Tells random tokens from words, however long the words are.
//!
//! Words change between letters and digits seldom, have vowels, and use few of `j`, `q`, `x` and
//! `z`. Random text does the opposite, so each of these counts as an oddity, and a text with many
//! oddities for its length is a token.

use std::ops::Range;

/// Shorter random text, such as a product code, is too often public to be masked.
const MIN_SECRET: usize = 16;
/// The shortest code that a single-use link is taken to have.
const MIN_CODE: usize = 8;
/// Longer than any date or post number.
const MIN_NUMBER: usize = 12;
const UUID: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
/// WooCommerce's order keys, whose random part is short.
const ORDER_KEY: &[u8] = b"wc_order_";

/// Where a path segment or a parameter's value has tokens.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let text = if text.len() < MIN_SECRET { &[] } else { text.as_bytes() };
    let long = runs(text, is_token_byte).filter(|run| run.len() >= MIN_SECRET);
    long.filter_map(|run| {
        let found = token_in(&text[run.clone()])?;
        Some(run.start + found.start..run.start + found.end)
    })
}

/// Whether a path segment or a parameter's value could make a link single-use. This takes short
/// codes and long numbers too, since a false alarm costs less here than in a report.
pub(crate) fn may_hold_token(text: &str) -> bool {
    let is_code = |run: &[u8]| match run {
        _ if run.iter().all(u8::is_ascii_digit) => run.len() >= MIN_NUMBER,
        _ if run.len() < MIN_CODE => false,
        _ => is_hex(run) || (is_unlike_slug(run) && is_random(run)),
    };
    tokens(text).next().is_some()
        || runs(text.as_bytes(), is_token_byte).any(|run| is_code(&text.as_bytes()[run]))
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

/// The longest stretches of bytes that `belong`. A percent-escape ends one.
fn runs(text: &[u8], belongs: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while !belongs(*text.get(at)?) {
            let is_escape = crate::engine::url::percent::escaped_byte(&text[at..]).is_some();
            at += if is_escape { 3 } else { 1 };
        }
        let start = at;
        at += text[at..].iter().take_while(|&&byte| belongs(byte)).count();
        Some(start..at)
    })
}

/// Returns the whole run if it is a token. In a slug, returns the part from its first token to its
/// last.
fn token_in(run: &[u8]) -> Option<Range<usize>> {
    if run.starts_with(ORDER_KEY) || is_hex(run) || (is_unlike_slug(run) && is_random(run)) {
        return Some(0..run.len());
    }
    let is_token = |word: &[u8]| word.len() >= MIN_SECRET && (is_hex(word) || is_random(word));
    let words =
        runs(run, |byte| byte.is_ascii_alphanumeric()).filter(|it| is_token(&run[it.clone()]));
    let found = uuids(run).chain(words);
    found.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// Where a text has UUIDs.
pub(crate) fn uuids(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let fits = |(byte, &shape): (&u8, &u8)| match shape {
        b'-' => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    let found =
        text.windows(UUID.len()).enumerate().filter(move |it| it.1.iter().zip(UUID).all(fits));
    found.map(|(at, _)| at..at + UUID.len())
}

/// Whether a run is hexadecimal, perhaps in groups. It must alternate between letters and digits,
/// which `2024-01-15-cafe` does not.
fn is_hex(run: &[u8]) -> bool {
    let is_change = |pair: &&[u8]| {
        !pair.contains(&b'-') && pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
    };
    run.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
        && run.windows(2).filter(is_change).count() >= 2
}

/// Whether a run is a single word, or has capitals inside its words as base64 does.
fn is_unlike_slug(run: &[u8]) -> bool {
    let is_inner_capital =
        |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    run.iter().all(u8::is_ascii_alphanumeric)
        || run.windows(2).filter(is_inner_capital).count() >= 2
}

fn is_random(run: &[u8]) -> bool {
    let (mut oddities, mut consonants, mut last) = (0, 0, b'-');
    for &byte in run {
        let letter = byte.to_ascii_lowercase();
        let is_consonant = byte.is_ascii_alphabetic() && !b"aeiouy".contains(&letter);
        consonants = if is_consonant { consonants + 1 } else { 0 };
        let changes = (last.is_ascii_digit() && byte.is_ascii_alphabetic())
            || (last.is_ascii_alphabetic() && byte.is_ascii_digit())
            || (last.is_ascii_lowercase() && byte.is_ascii_uppercase());
        oddities += usize::from(changes)
            + usize::from(consonants > 3)
            + usize::from(b"jqxz".contains(&letter));
        last = byte;
    }
    oddities * 3 > run.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn ordinary_slugs_are_no_tokens() {
        for slug in [
            "10-best-iphone-15-pro-max-256gb-cases-of-2024-tested-and-reviewed",
            "donaudampfschifffahrtsgesellschaft",
            "rindfleischetikettierungsueberwachungsaufgabenuebertragungsgesetz",
            "covid19vaccination2021update",
            "WordPressSecurityChecklist",
            "Samsung-Galaxy-S21-5G-128GB",
            "samsung-ue55au7100kxxu-review",
            "iPhone-vs-iPad-vs-MacBook-Pro-2024",
            "IMG_20240101_123456-1024x768.jpg",
            "2024-01-15-cafe-facade",
            "%d0%bf%d1%80%d0%b8%d0%b2%d0%b5%d1%82-%d0%bc%d0%b8%d1%80",
            "%E6%97%A5%E6%9C%AC%E8%AA%9E%E3%81%AE2024",
            "najlepsze-ksiazki-dla-dzieci-w-szczecinie",
            "20240115",
            "windows11",
            "strengths",
        ] {
            assert!(!may_hold_token(slug), "{slug}");
        }
    }

    #[test]
    fn tokens_are_found_whole_or_within_a_slug() {
        for (text, token) in [
            ("7d1e90b4c2aa4f6e8b35", "7d1e90b4c2aa4f6e8b35"),
            ("wc_order_abcdefghijklm", "wc_order_abcdefghijklm"),
            ("Ab3dEf6h-Ij9kL2m_N4pQ", "Ab3dEf6h-Ij9kL2m_N4pQ"),
            (
                "invoice-550e8400-e29b-41d4-a716-446655440000.pdf",
                "550e8400-e29b-41d4-a716-446655440000",
            ),
            ("my-notes-d41d8cd98f00b204e9800998ecf8427e", "d41d8cd98f00b204e9800998ecf8427e"),
            ("a%20eyJhbGciOiJIUzI1NiJ9", "eyJhbGciOiJIUzI1NiJ9"),
        ] {
            assert_eq!(tokens(text).map(|at| &text[at]).collect::<Vec<_>>(), [token]);
        }
        for code in ["x7Kq9mP2", "3fa85f64", "839201745521"] {
            assert!(may_hold_token(code) && tokens(code).next().is_none(), "{code}");
        }
    }

    #[test]
    fn nearly_all_random_tokens_are_found() {
        let mut runner = TestRunner::deterministic();
        let all = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-";
        for (alphabet, length, percent) in [
            (&all[..16], 20, 99),
            (&all[..62], 20, 97),
            (&all[..36], 32, 97),
            (all, 43, 97),
            (&all[10..62], 24, 95),
        ] {
            let mut letter =
                || char::from(alphabet[runner.rng().next_u32() as usize % alphabet.len()]);
            let mut token = || (0..length).map(|_| letter()).collect::<String>();
            let found = (0..500).filter(|_| tokens(&token()).next().is_some()).count();
            assert!(found >= percent * 5, "{length} of {}: {found} of 500", alphabet.len());
        }
    }
}

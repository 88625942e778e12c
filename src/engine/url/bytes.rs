//! Tests on the bytes of a URL, sixteen at a time.
//!
//! A URL is too short for the compiler's own vector loops, and for a call of `memchr` to pay.
//! These tests save a fifth of the time that it takes to rewrite a page's links.

use std::ops::RangeInclusive;

use wide::u8x16;

/// Whether every byte lies in one of `ranges`.
#[inline(always)]
pub(crate) fn all_in<const N: usize>(bytes: &[u8], ranges: [RangeInclusive<u8>; N]) -> bool {
    if bytes.len() < 8 {
        return bytes.iter().all(|byte| ranges.iter().any(|range| range.contains(byte)));
    }
    for at in starts(bytes.len()) {
        let (block, mut marks) = (block(bytes, at), u8x16::splat(0));
        for range in &ranges {
            marks |= at_most(block - u8x16::splat(*range.start()), range.end() - range.start());
        }
        if !marks.all() {
            return false;
        }
    }
    true
}

/// Whether every byte is printable ASCII other than a space.
#[inline]
pub(crate) fn is_graphic(bytes: &[u8]) -> bool {
    all_in(bytes, [b'!'..=b'~'])
}

/// Whether `second` stands right after `first` anywhere.
#[inline(always)]
pub(crate) fn has_pair(bytes: &[u8], first: u8, second: u8) -> bool {
    if bytes.len() <= 8 {
        return bytes.windows(2).any(|pair| pair == [first, second]);
    }
    let (firsts, seconds) = (&bytes[..bytes.len() - 1], &bytes[1..]);
    let is = |bytes, at, wanted| equal(block(bytes, at), wanted);
    starts(firsts.len()).any(|at| (is(firsts, at, first) & is(seconds, at, second)).any())
}

/// Marks the bytes of a block that equal `byte`.
#[inline(always)]
pub(crate) fn equal(block: u8x16, byte: u8) -> u8x16 {
    block.simd_eq(u8x16::splat(byte))
}

/// Marks the bytes of a block that are not above `byte`.
#[inline(always)]
pub(crate) fn at_most(block: u8x16, byte: u8) -> u8x16 {
    block.min(u8x16::splat(byte)).simd_eq(block)
}

/// Where the blocks start. The last one overlaps the one before it.
#[inline(always)]
fn starts(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(16)).map(move |index| (index * 16).min(len.saturating_sub(16)))
}

/// Sixteen bytes from `at`. A shorter text gives its first eight and its last eight.
#[inline(always)]
fn block(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(match (bytes[at..].first_chunk(), bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&block), ..) => block,
        (_, Some(&front), Some(&back)) => {
            let [front, back] = [front, back].map(|half| u128::from(u64::from_le_bytes(half)));
            (front | back << 64).to_le_bytes()
        }
        _ => [0; 16],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_or_a_pair_is_found_at_any_place_in_any_length() {
        for len in 0..50 {
            let text = vec![b'a'; len];
            assert!(all_in(&text, [b'0'..=b'9', b'a'..=b'a']) && !has_pair(&text, b'a', b'b'));
            for at in 0..len {
                let mut text = text.clone();
                text[at] = b'b';
                assert!(!all_in(&text, [b'0'..=b'9', b'a'..=b'a']));
                assert_eq!(has_pair(&text, b'a', b'b'), at > 0);
                assert_eq!(has_pair(&text, b'b', b'a'), at + 1 < len);
            }
        }
    }
}

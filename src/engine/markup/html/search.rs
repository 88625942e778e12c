//! Searches that test sixteen bytes at once.
//!
//! They are inlined, because most names in a page are so short that a call would cost more than the
//! search.

use wide::u8x16;

pub(super) use crate::engine::url::bytes::{at_most, equal};

pub(super) const BLOCK: usize = 16;
/// This many bytes are searched inline before `memchr`, which is faster on long text, takes over.
const NEAR: usize = 6 * BLOCK;

/// The sixteen bytes from `at`, if there are so many.
#[inline(always)]
pub(super) fn block(source: &[u8], at: usize) -> Option<u8x16> {
    source.get(at..)?.first_chunk().copied().map(u8x16::from_array)
}

/// The index of the first marked byte, or [`BLOCK`] if there is none.
#[inline(always)]
pub(super) fn first(marks: u8x16) -> usize {
    (marks.to_bitmask() | 1 << BLOCK).trailing_zeros() as usize
}

/// The offset of the first `wanted` from `from` on.
#[inline(always)]
pub(super) fn find(source: &[u8], from: usize, wanted: u8) -> Option<usize> {
    let rest = source.get(from..)?;
    let near = rest.first_chunk::<NEAR>();
    let found = near.and_then(|near| find_marked(near, 0, |block| equal(block, wanted)));
    found.or_else(|| memchr::memchr(wanted, rest)).map(|found| from + found)
}

/// The offset of the first byte from `from` on that `marks` picks. It reads whole blocks only, and so
/// finds nothing in the last few bytes.
#[inline(always)]
pub(super) fn find_marked(
    source: &[u8],
    from: usize,
    marks: impl Fn(u8x16) -> u8x16,
) -> Option<usize> {
    let mut blocks = source.get(from..)?.as_chunks().0.iter().enumerate();
    blocks.find_map(|(index, &block)| {
        let marks = marks(u8x16::from_array(block)).to_bitmask();
        (marks != 0).then(|| from + index * BLOCK + marks.trailing_zeros() as usize)
    })
}

//! Searches a body for anything that could be a metadata tag, far faster than tokenizing it.
//!
//! It ignores context, so it also hits tags in comments and scripts. Tokenizing sorts those out.

use wide::u8x16;

use super::role::Role;
use super::search::{self, equal};
use super::tag::Tag;

/// Offsets tested at once.
const BLOCK: usize = 128;
/// The length of `<link` and `<meta`.
const OPENING: usize = 5;
/// A tag that is longer than this counts as a hit without being read. This bounds the work that one
/// `<link` can cause.
const MAX_TAG: usize = 1024;

#[derive(Debug)]
pub(super) struct Prefilter {
    at: usize,
    /// The source's length at the last search, if that ended inside a tag.
    waiting_since: Option<usize>,
}

impl Prefilter {
    pub(super) fn starting_at(at: usize) -> Self {
        Self { at, waiting_since: None }
    }

    /// Whether the source so far has a hit. `complete` says that no more will come.
    pub(super) fn hits(&mut self, source: &[u8], complete: bool) -> bool {
        if !complete && self.waiting_since.is_some_and(|len| source.len() < len + MAX_TAG) {
            return false;
        }
        self.waiting_since = None;
        while let Some(start) = self.next_opening(source) {
            let window = &source[start..source.len().min(start + MAX_TAG)];
            let Some(end) = Tag::at(window, 0).end() else {
                self.waiting_since = Some(source.len());
                return complete || window.len() == MAX_TAG;
            };
            // Another tag may start inside this one, if this one is really script text.
            let nested = window[1..end].contains(&b'<');
            let role = Role::of(Tag::at(window, 0).name(), window, 0);
            if nested || matches!(role, Some(Role::Entry(_))) {
                return true;
            }
            self.at = start + end;
        }
        false
    }

    /// Moves to the next `<link` or `<meta`, in any letter case.
    fn next_opening(&mut self, source: &[u8]) -> Option<usize> {
        loop {
            let mut rest = &source[self.at..];
            while rest.first_chunk().is_some_and(|block| !may_hold_opening(block)) {
                rest = &rest[BLOCK..];
            }
            self.at = source.len() - rest.len();
            for _ in 0..BLOCK {
                let opening = source[self.at..].first_chunk::<OPENING>()?;
                if opening.eq_ignore_ascii_case(b"<link") || opening.eq_ignore_ascii_case(b"<meta")
                {
                    return Some(self.at);
                }
                self.at += 1;
            }
        }
    }
}

/// Looks for `<`, followed by `l` or `m`, with `n` or `t` as the third letter. Setting the bits in
/// which those letters and their capitals differ makes each test one comparison. The last test also
/// lets a few other letters pass.
#[inline]
fn may_hold_opening(block: &[u8; BLOCK + OPENING]) -> bool {
    let is_like = |at, bits: u8, letter: u8| {
        equal(search::block(block, at).unwrap_or_default() | u8x16::splat(bits), letter | bits)
    };
    let marks = (0..BLOCK / search::BLOCK).map(|index| {
        let at = index * search::BLOCK;
        is_like(at, 0, b'<')
            & is_like(at + 1, b'L' ^ b'm', b'm')
            & is_like(at + 3, b'N' ^ b't', b't')
    });
    marks.fold(u8x16::splat(0), |all, marks| all | marks).any()
}

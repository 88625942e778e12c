//! Edits as byte ranges to replace, so that every other byte of a body stays as it came.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

/// Replaces a range of the source with other bytes. An empty range inserts, and empty bytes delete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub(crate) range: Range<usize>,
    pub(crate) bytes: Bytes,
}

/// By how many bytes these edits lengthen a page.
pub(crate) fn growth<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> i64 {
    edits.into_iter().map(|edit| edit.bytes.len() as i64 - edit.range.len() as i64).sum()
}

/// A part of the edited page.
pub(crate) enum Piece {
    /// A range of the chunk at hand.
    Kept(Range<usize>),
    New(Bytes),
}

/// Applies edits to a page that goes by in chunks.
#[derive(Debug)]
pub(crate) struct Splice {
    edits: VecDeque<Edit>,
    /// The offset of the next chunk.
    at: usize,
    /// The source before this offset has been passed on or cut out.
    done: usize,
}

impl Splice {
    /// The edits must be in source order and must not overlap.
    pub(crate) fn new(edits: Vec<Edit>) -> Self {
        Self { edits: edits.into(), at: 0, done: 0 }
    }

    /// Calls `emit` with the pieces that the next `len` bytes of the source turn into.
    pub(crate) fn next_chunk(&mut self, len: usize, mut emit: impl FnMut(Piece)) {
        if self.edits.is_empty() && self.done <= self.at {
            // Past the last edit nothing is counted, so no length of page can overflow.
            return if len > 0 {
                emit(Piece::Kept(0..len))
            };
        }
        let (start, end) = (self.at, self.at + len);
        loop {
            let edit = self.edits.pop_front_if(|edit| edit.range.start <= end);
            let kept_end = edit.as_ref().map_or(end, |edit| edit.range.start);
            if self.done < kept_end {
                emit(Piece::Kept(self.done - start..kept_end - start));
                self.done = kept_end;
            }
            let Some(edit) = edit else { break };
            self.done = self.done.max(edit.range.end);
            if !edit.bytes.is_empty() {
                emit(Piece::New(edit.bytes));
            }
        }
        self.at = end;
    }

    /// Edits a page that is at hand whole.
    pub(crate) fn apply(edits: Vec<Edit>, source: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(source.len());
        Self::new(edits).next_chunk(source.len(), |piece| match piece {
            Piece::Kept(range) => out.extend_from_slice(&source[range]),
            Piece::New(bytes) => out.extend_from_slice(&bytes),
        });
        out
    }
}

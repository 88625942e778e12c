//! Applies a rewriter's replacements to the bytes that its reader passes on.

use std::ops::Range;

#[derive(Default)]
pub(super) struct Output {
    /// Ranges of the window that do not overlap.
    replacements: Vec<(Range<usize>, Vec<u8>)>,
    pub(super) bytes: Vec<u8>,
}

impl Output {
    pub(super) fn replace(&mut self, range: Range<usize>, bytes: Vec<u8>) {
        self.replacements.push((range, bytes));
    }

    /// `window` holds every range replaced since the last call.
    pub(super) fn write(&mut self, window: &[u8]) {
        self.replacements.sort_unstable_by_key(|(range, _)| range.start);
        let mut done = 0;
        for (range, bytes) in self.replacements.drain(..) {
            self.bytes.extend_from_slice(&window[done..range.start]);
            self.bytes.extend_from_slice(&bytes);
            done = range.end;
        }
        self.bytes.extend_from_slice(&window[done..]);
    }
}

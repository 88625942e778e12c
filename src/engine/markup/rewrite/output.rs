//! Applies a rewriter's replacements to the bytes that its reader passes on.

use std::ops::Range;

#[derive(Default)]
pub(super) struct Output {
    /// Ranges of the window that do not overlap, each with the range of `texts` that replaces it.
    replacements: Vec<(Range<usize>, Range<usize>)>,
    texts: Vec<u8>,
    pub(super) bytes: Vec<u8>,
}

impl Output {
    pub(super) fn replace(&mut self, range: Range<usize>, text: &[u8]) {
        self.replacements.push((range, self.texts.len()..self.texts.len() + text.len()));
        self.texts.extend_from_slice(text);
    }

    /// `window` holds every range replaced since the last call.
    pub(super) fn write(&mut self, window: &[u8]) {
        self.replacements.sort_unstable_by_key(|(range, _)| range.start);
        let mut done = 0;
        for (range, text) in self.replacements.drain(..) {
            self.bytes.extend_from_slice(&window[done..range.start]);
            self.bytes.extend_from_slice(&self.texts[text]);
            done = range.end;
        }
        self.bytes.extend_from_slice(&window[done..]);
        self.texts.clear();
    }
}

//! The part of a document that has arrived and has not been passed on.

#[derive(Default)]
pub(super) struct Window {
    pub(super) bytes: Vec<u8>,
    /// How many bytes of the document came before the window.
    pub(super) offset: usize,
    /// How many line breaks those had.
    lines: usize,
}

impl Window {
    /// The document's line, counted from one, that the window's byte `at` is on.
    pub(super) fn line(&self, at: usize) -> usize {
        1 + self.lines + memchr::memchr_iter(b'\n', &self.bytes[..at]).count()
    }

    pub(super) fn drop_front(&mut self, len: usize) {
        self.lines = self.line(len) - 1;
        self.offset = self.offset.saturating_add(len);
        self.bytes.drain(..len);
    }
}

//! What the codecs share: their error, and the interfaces of a compressor and a filter.

use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum CodingError {
    #[error("the compressed data is corrupt")]
    Corrupt,
    #[error("the compressed data ends too soon")]
    Truncated,
    #[error("the compressed data needs a window over the memory limit")]
    WindowTooLarge,
    #[error("the data is longer than {0} bytes once decompressed")]
    TooLong(usize),
    #[error("the page could not be compressed again")]
    Encoder,
    #[error("limits.memory ran out in the middle of rewriting the page")]
    OutOfMemory,
}

impl From<io::Error> for CodingError {
    fn from(_: io::Error) -> Self {
        Self::Encoder
    }
}

/// A compressor that writes to a vector.
pub(super) trait Encoder: Write + Send {
    fn output(&mut self) -> &mut Vec<u8>;
    fn end(self: Box<Self>) -> io::Result<Vec<u8>>;
}

/// A streaming stage between the decoder and the encoder.
pub(crate) trait Filter: Send {
    fn push(&mut self, bytes: &[u8]);
    /// The input has ended.
    fn finish(&mut self);
    /// What is ready to go out. The caller empties it.
    fn output(&mut self) -> &mut Vec<u8>;
    /// About how many bytes it keeps.
    fn memory(&self) -> usize;
}

/// The encoder of the identity coding.
impl Encoder for Vec<u8> {
    fn output(&mut self) -> &mut Vec<u8> {
        self
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        Ok(*self)
    }
}

//! What the codecs share: their error, and the interfaces of a decoder, an encoder and a filter.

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
    #[error("limits.memory ran out in the middle of editing the page")]
    OutOfMemory,
}

impl From<io::Error> for CodingError {
    fn from(_: io::Error) -> Self {
        Self::Encoder
    }
}

/// A decompressor that writes to its caller's buffer.
pub(crate) trait Decoder: Send {
    /// Decodes from the front of `input` into `out`, which must not be empty, and returns how many
    /// bytes it wrote. Zero means that all of `input` is used up.
    fn decode(&mut self, input: &mut &[u8], out: &mut [u8]) -> Result<usize, CodingError>;
    /// Whether the input so far is a whole stream.
    fn is_whole(&self) -> bool;
    /// About how many bytes it holds now.
    fn memory(&self) -> usize;

    /// About the most that it will hold for this stream, once it has read the stream's header.
    fn most_memory(&self) -> usize {
        self.memory()
    }

    fn finish(&self) -> Result<(), CodingError> {
        if self.is_whole() { Ok(()) } else { Err(CodingError::Truncated) }
    }
}

/// The decoder of the identity coding.
pub(super) struct Identity;

impl Decoder for Identity {
    fn decode(&mut self, input: &mut &[u8], out: &mut [u8]) -> Result<usize, CodingError> {
        io::Read::read(input, out).map_err(|_| CodingError::Corrupt)
    }

    fn is_whole(&self) -> bool {
        true
    }

    fn memory(&self) -> usize {
        0
    }
}

/// How much memory a compressor may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Footprint {
    Usual,
    /// For when memory is short. It finds only nearby matches, so its output is larger.
    Small,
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

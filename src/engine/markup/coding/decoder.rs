//! Picks the decompressor for a coding.

use super::codec::{CodingError, Decoder};
use super::negotiate::Coding;

/// How much of a body a decoder is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Brotli fills its window before it yields a byte, so here it may have only a usual one.
    Start,
    /// The window may be as large as the coding allows in HTTP.
    Whole,
}

impl Coding {
    #[cfg_attr(not(feature = "br"), allow(unused_variables))]
    pub(crate) fn decoder(self, extent: Extent) -> Box<dyn Decoder> {
        match self {
            Self::Identity => Box::new(super::codec::Identity),
            #[cfg(feature = "gzip")]
            Self::Gzip => Box::new(super::deflate::Inflater::gzip()),
            #[cfg(feature = "gzip")]
            Self::Deflate => Box::new(super::deflate::Inflater::zlib()),
            #[cfg(feature = "br")]
            Self::Brotli => super::br::decoder(extent == Extent::Whole),
            #[cfg(feature = "zstd")]
            Self::Zstd => super::zstd::decoder(),
        }
    }
}
/// Decodes a whole body, and refuses one that decodes to more than `limit` bytes.
pub(crate) fn decode_all(
    coding: Coding,
    mut input: &[u8],
    limit: usize,
) -> Result<Vec<u8>, CodingError> {
    let (mut decoder, mut out, mut buffer) =
        (coding.decoder(Extent::Whole), Vec::new(), [0; 16 << 10]);
    loop {
        match decoder.decode(&mut input, &mut buffer)? {
            0 => return decoder.finish().map(|()| out),
            len if len > limit - out.len() => return Err(CodingError::TooLong(limit)),
            len => out.extend_from_slice(&buffer[..len]),
        }
    }
}

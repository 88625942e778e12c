//! One interface to every decompressor.

use super::codec::CodingError;
use super::negotiate::Coding;

#[allow(clippy::large_enum_variant, reason = "only when gzip is the one coding built")]
pub(crate) enum Decoder {
    Identity,
    #[cfg(feature = "gzip")]
    Deflate(super::deflate::Inflater),
    #[cfg(feature = "br")]
    Brotli(Box<super::br::Decoder>),
    #[cfg(feature = "zstd")]
    Zstd(super::zstd::Decoder),
}

impl Decoder {
    /// A decoder for a whole body, with the largest window that the coding allows in HTTP.
    pub(crate) fn new(coding: Coding) -> Self {
        match coding {
            Coding::Identity => Self::Identity,
            #[cfg(feature = "gzip")]
            Coding::Gzip => Self::Deflate(super::deflate::Inflater::gzip()),
            #[cfg(feature = "gzip")]
            Coding::Deflate => Self::Deflate(super::deflate::Inflater::zlib()),
            #[cfg(feature = "br")]
            Coding::Brotli => Self::Brotli(super::br::Decoder::new(super::br::LARGEST_WINDOW)),
            #[cfg(feature = "zstd")]
            Coding::Zstd => Self::Zstd(super::zstd::Decoder::new()),
        }
    }

    /// A decoder for the start of a body. Brotli fills its window before it yields a byte, so it
    /// gets a smaller one.
    pub(crate) fn frugal(coding: Coding) -> Self {
        match coding {
            #[cfg(feature = "br")]
            Coding::Brotli => Self::Brotli(super::br::Decoder::new(super::br::USUAL_WINDOW)),
            _ => Self::new(coding),
        }
    }

    /// Decodes from the front of `input` into `out`, which is not empty, and says how much it
    /// wrote. Zero means that all of `input` is used up.
    pub(crate) fn decode(
        &mut self,
        input: &mut &[u8],
        out: &mut [u8],
    ) -> Result<usize, CodingError> {
        match self {
            Self::Identity => std::io::Read::read(input, out).map_err(|_| CodingError::Corrupt),
            #[cfg(feature = "gzip")]
            Self::Deflate(inflater) => inflater.decode(input, out, |_| {}),
            #[cfg(feature = "br")]
            Self::Brotli(decoder) => decoder.decode(input, out),
            #[cfg(feature = "zstd")]
            Self::Zstd(decoder) => decoder.decode(input, out),
        }
    }

    /// About how many bytes it holds now.
    pub(crate) fn memory(&self) -> usize {
        match self {
            Self::Identity => 0,
            #[cfg(feature = "gzip")]
            Self::Deflate(_) => 48 << 10,
            #[cfg(feature = "br")]
            Self::Brotli(decoder) => decoder.memory(),
            #[cfg(feature = "zstd")]
            Self::Zstd(decoder) => decoder.memory(),
        }
    }

    /// About the most that it will hold for this stream, once it has read the stream's header.
    pub(crate) fn most_memory(&self) -> usize {
        match self {
            #[cfg(feature = "br")]
            Self::Brotli(decoder) => decoder.most_memory(),
            _ => self.memory(),
        }
    }

    /// Fails unless the input so far is a whole stream.
    pub(crate) fn finish(&self) -> Result<(), CodingError> {
        let is_whole = match self {
            Self::Identity => true,
            #[cfg(feature = "gzip")]
            Self::Deflate(inflater) => inflater.is_whole(),
            #[cfg(feature = "br")]
            Self::Brotli(decoder) => decoder.is_whole(),
            #[cfg(feature = "zstd")]
            Self::Zstd(decoder) => decoder.is_whole(),
        };
        if is_whole { Ok(()) } else { Err(CodingError::Truncated) }
    }
}

/// Decodes a whole body, and refuses one that decodes to more than `limit` bytes.
pub(crate) fn decode_all(
    coding: Coding,
    mut input: &[u8],
    limit: usize,
) -> Result<Vec<u8>, CodingError> {
    let (mut decoder, mut out, mut buffer) = (Decoder::new(coding), Vec::new(), [0; 16 << 10]);
    loop {
        match decoder.decode(&mut input, &mut buffer)? {
            0 => return decoder.finish().map(|()| out),
            len if len > limit - out.len() => return Err(CodingError::TooLong(limit)),
            len => out.extend_from_slice(&buffer[..len]),
        }
    }
}

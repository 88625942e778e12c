//! The headers and checksums that gzip and zlib put around a deflate stream.

use crate::engine::markup::coding::codec::CodingError;

const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 8];
const HAS_HEADER_CRC: u8 = 2;
const HAS_EXTRA: u8 = 4;
const HAS_NAME: u8 = 8;
const HAS_COMMENT: u8 = 16;
const RESERVED: u8 = 0xe0;

/// The running checksum of a stream's decoded bytes, which also tells the container.
#[derive(Clone, Copy, Debug)]
pub(super) enum Checksum {
    Gzip {
        crc: u32,
        len: u32,
    },
    Zlib {
        adler: u32,
    },
    /// Some servers send `deflate` with no container, and browsers accept that.
    None,
}

impl Checksum {
    pub(super) const GZIP: Self = Self::Gzip { crc: 0, len: 0 };
    pub(super) const ZLIB: Self = Self::Zlib { adler: 1 };

    pub(super) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Gzip { crc, len } => {
                let mut hasher = crc32fast::Hasher::new_with_initial(*crc);
                hasher.update(bytes);
                *crc = hasher.finalize();
                // gzip records the length modulo 2^32.
                *len = len.wrapping_add(bytes.len() as u32);
            }
            Self::Zlib { adler } => *adler = zlib_rs::adler32::adler32(*adler, bytes),
            Self::None => {}
        }
    }

    pub(super) fn header(self) -> &'static [u8] {
        match self {
            Self::Gzip { .. } => &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff],
            Self::Zlib { .. } => &[0x78, 0x9c],
            Self::None => &[],
        }
    }

    pub(super) fn trailer(self) -> Vec<u8> {
        match self {
            Self::Gzip { crc, len } => [crc.to_le_bytes(), len.to_le_bytes()].concat(),
            Self::Zlib { adler } => adler.to_be_bytes().to_vec(),
            Self::None => Vec::new(),
        }
    }
}

/// Whether these bytes open a zlib stream that needs no preset dictionary.
pub(super) fn is_zlib_header([method, flags]: [u8; 2]) -> bool {
    let is_deflate = method & 0x0f == 8 && method >> 4 <= 7;
    is_deflate && flags & 0x20 == 0 && u16::from_be_bytes([method, flags]).is_multiple_of(31)
}

/// Skips a gzip header a byte at a time, keeping none of it.
#[derive(Debug, Default)]
pub(super) struct GzipHeader {
    /// How many of the ten fixed bytes have been seen.
    fixed: usize,
    /// The optional parts still to come.
    flags: u8,
    extra_len_low: Option<u8>,
    skip: usize,
}

impl GzipHeader {
    pub(super) fn starts_with(byte: u8) -> bool {
        byte == GZIP_MAGIC[0]
    }

    /// Takes one byte, and says whether it was the header's last.
    pub(super) fn take(&mut self, byte: u8) -> Result<bool, CodingError> {
        if self.fixed < 10 {
            if self.fixed == 3 {
                self.flags = byte;
            }
            if GZIP_MAGIC.get(self.fixed).is_some_and(|&it| it != byte)
                || self.flags & RESERVED != 0
            {
                return Err(CodingError::Corrupt);
            }
            self.fixed += 1;
        } else if self.skip > 0 {
            self.skip -= 1;
        } else if self.flags & HAS_EXTRA != 0 {
            if let Some(low) = self.extra_len_low.replace(byte) {
                self.skip = u16::from_le_bytes([low, byte]).into();
                self.flags &= !HAS_EXTRA;
            }
        } else if let Some(text) =
            [HAS_NAME, HAS_COMMENT].into_iter().find(|it| self.flags & it != 0)
        {
            if byte == 0 {
                self.flags &= !text;
            }
        } else {
            // The first byte of the header's own checksum.
            (self.flags, self.skip) = (0, 1);
        }
        let optional = HAS_HEADER_CRC | HAS_EXTRA | HAS_NAME | HAS_COMMENT;
        Ok(self.fixed == 10 && self.skip == 0 && self.flags & optional == 0)
    }
}

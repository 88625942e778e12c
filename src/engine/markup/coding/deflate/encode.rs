//! Compresses afresh with zlib-rs, for a body whose edits are not known in advance.

use std::io;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use crate::engine::markup::coding::codec::Encoder;

/// zlib-rs's level 1 uses only the fixed code, and gives much larger pages. Its level 2 is zlib's 1.
const LEVEL: Compression = Compression::new(2);

pub(in crate::engine::markup::coding) fn gzip_encoder() -> Box<dyn Encoder> {
    Box::new(GzEncoder::new(Vec::new(), LEVEL))
}

pub(in crate::engine::markup::coding) fn zlib_encoder() -> Box<dyn Encoder> {
    Box::new(ZlibEncoder::new(Vec::new(), LEVEL))
}

impl Encoder for GzEncoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.finish()
    }
}

impl Encoder for ZlibEncoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.finish()
    }
}

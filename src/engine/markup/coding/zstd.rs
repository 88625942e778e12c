//! Zstandard (RFC 8878).

use std::io;

use ::zstd::stream::write;
use ::zstd::zstd_safe::{CParameter, DCtx, DParameter, InBuffer, OutBuffer, get_error_name};

use super::codec::{CodingError, Decoder, Encoder};

/// The 8 MiB that RFC 9659 allows in HTTP. Only as much of it as is decoded takes memory.
const LARGEST_WINDOW_BITS: u32 = 23;
const LEVEL: i32 = 3;
const WINDOW_BITS: u32 = 18;

struct Zstd {
    state: DCtx<'static>,
    is_whole: bool,
}

pub(super) fn decoder() -> Box<dyn Decoder> {
    let mut state = DCtx::create();
    // The library refuses only a value out of its range, which this is not.
    let _ = state.set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_BITS));
    Box::new(Zstd { state, is_whole: false })
}

impl Decoder for Zstd {
    fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The whole window is allocated as soon as a frame's header has been read.
    fn memory(&self) -> usize {
        self.state.sizeof()
    }

    fn decode(&mut self, input: &mut &[u8], out: &mut [u8]) -> Result<usize, CodingError> {
        loop {
            let (mut from, mut to) = (InBuffer::around(input), OutBuffer::around(&mut *out));
            let remaining = self.state.decompress_stream(&mut to, &mut from).map_err(|code| {
                // The bindings offer no error codes, only the library's message.
                let too_large = get_error_name(code).contains("too much memory");
                if too_large { CodingError::WindowTooLarge } else { CodingError::Corrupt }
            })?;
            let (read, written) = (from.pos(), to.pos());
            if read == 0 && written == 0 {
                return Ok(0);
            }
            *input = input.get(read..).unwrap_or_default();
            self.is_whole = remaining == 0;
            if written > 0 || input.is_empty() {
                return Ok(written);
            }
        }
    }
}

pub(super) fn encoder() -> io::Result<Box<dyn Encoder>> {
    let mut encoder = write::Encoder::new(Vec::new(), LEVEL)?;
    encoder.set_parameter(CParameter::WindowLog(WINDOW_BITS))?;
    Ok(Box::new(encoder))
}

impl Encoder for write::Encoder<'static, Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.finish()
    }
}

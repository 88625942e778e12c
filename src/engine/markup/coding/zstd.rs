//! Zstandard (RFC 8878).

use std::io;

use ::zstd::stream::write;
use ::zstd::zstd_safe::{CParameter, DCtx, DParameter, InBuffer, OutBuffer, get_error_name};

use super::codec::{CodingError, Decoder, Encoder, Footprint};

/// The 8 MiB that RFC 9659 allows in HTTP. Only as much of it as is decoded takes memory.
const LARGEST_WINDOW_BITS: u32 = 23;
/// The decoder's tables, and the block that it decodes ahead of its output.
const OVERHEAD: usize = 224 << 10;

struct Zstd {
    state: DCtx<'static>,
    is_whole: bool,
    /// How many bytes it has read and written in all.
    handled: usize,
}

pub(super) fn decoder() -> Box<dyn Decoder> {
    let mut state = DCtx::create();
    // The library refuses only a value out of its range, which this is not.
    let _ = state.set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_BITS));
    Box::new(Zstd { state, is_whole: false, handled: 0 })
}

impl Decoder for Zstd {
    fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The whole window is allocated at once, but the system provides only the part that is written to.
    fn memory(&self) -> usize {
        self.most_memory().min(OVERHEAD.saturating_add(self.handled))
    }

    fn most_memory(&self) -> usize {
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
            self.handled = self.handled.saturating_add(read + written);
            self.is_whole = remaining == 0;
            if written > 0 || input.is_empty() {
                return Ok(written);
            }
        }
    }
}

pub(super) fn encoder(footprint: Footprint) -> io::Result<Box<dyn Encoder>> {
    let (level, window_bits) = if footprint == Footprint::Usual { (3, 18) } else { (1, 14) };
    let mut encoder = write::Encoder::new(Vec::new(), level)?;
    encoder.set_parameter(CParameter::WindowLog(window_bits))?;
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

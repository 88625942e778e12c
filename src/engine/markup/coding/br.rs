//! Brotli (RFC 7932).

use std::io;

use brotli::enc::StandardAlloc;
use brotli::{
    Allocator, BrotliDecompressStream, BrotliResult, BrotliState, CompressorWriter, SliceWrapper,
};

use super::codec::{CodingError, Decoder, Encoder, Footprint};

/// What encoders use unless told otherwise.
const USUAL_WINDOW: usize = 4 << 20;
const LARGEST_WINDOW: usize = 16 << 20;
/// The decoder asks for a little more than its window.
const SLACK: usize = 4096;
/// About what the decoder needs for its Huffman codes.
const TABLES: usize = 64 << 10;
const WINDOW_BITS: u32 = 18;

/// Refuses large buffers, which the decoder reports as an error.
struct Capped {
    max: usize,
    refused: bool,
}

impl Allocator<u8> for Capped {
    type AllocatedMemory = <StandardAlloc as Allocator<u8>>::AllocatedMemory;

    fn alloc_cell(&mut self, len: usize) -> Self::AllocatedMemory {
        self.refused |= len > self.max;
        StandardAlloc::default().alloc_cell(if len > self.max { 0 } else { len })
    }

    fn free_cell(&mut self, _: Self::AllocatedMemory) {}
}

struct Brotli {
    state: BrotliState<Capped, StandardAlloc, StandardAlloc>,
    is_whole: bool,
}

pub(super) fn decoder(allows_largest_window: bool) -> Box<dyn Decoder> {
    let window = if allows_largest_window { LARGEST_WINDOW } else { USUAL_WINDOW };
    let capped = Capped { max: window + SLACK, refused: false };
    let state = BrotliState::new_strict(capped, StandardAlloc::default(), StandardAlloc::default());
    Box::new(Brotli { state, is_whole: false })
}

impl Decoder for Brotli {
    fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// What it holds now. Its buffer grows with the output, up to the window that the stream names.
    fn memory(&self) -> usize {
        TABLES + self.state.ringbuffer.slice().len()
    }

    fn most_memory(&self) -> usize {
        TABLES + (1 << self.state.window_bits.min(24))
    }

    fn decode(&mut self, input: &mut &[u8], out: &mut [u8]) -> Result<usize, CodingError> {
        if self.is_whole {
            return if input.is_empty() { Ok(0) } else { Err(CodingError::Corrupt) };
        }
        let (mut read, mut written) = (0, 0);
        let result = BrotliDecompressStream(
            &mut input.len(),
            &mut read,
            input,
            &mut out.len(),
            &mut written,
            out,
            &mut 0,
            &mut self.state,
        );
        *input = input.get(read..).unwrap_or_default();
        match result {
            BrotliResult::ResultFailure if self.state.alloc_u8.refused => {
                Err(CodingError::WindowTooLarge)
            }
            BrotliResult::ResultFailure => Err(CodingError::Corrupt),
            BrotliResult::ResultSuccess => {
                self.is_whole = true;
                if written == 0 { self.decode(input, out) } else { Ok(written) }
            }
            BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => Ok(written),
        }
    }
}

pub(super) fn encoder(footprint: Footprint) -> Box<dyn Encoder> {
    // Quality 1 compresses each write by itself, and so keeps no window.
    let quality = if footprint == Footprint::Usual { 4 } else { 1 };
    Box::new(CompressorWriter::new(Vec::new(), 8 << 10, quality, WINDOW_BITS))
}

impl Encoder for CompressorWriter<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.finish()
    }
}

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
/// The most compressed bytes that the decoder is given at once.
const INPUT_STEP: usize = 2 << 10;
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
    /// Whether the last call filled its buffer, so that more may be waiting.
    has_output: bool,
}

pub(super) fn decoder(allows_largest_window: bool) -> Box<dyn Decoder> {
    let window = if allows_largest_window { LARGEST_WINDOW } else { USUAL_WINDOW };
    let capped = Capped { max: window + SLACK, refused: false };
    let state = BrotliState::new_strict(capped, StandardAlloc::default(), StandardAlloc::default());
    Box::new(Brotli { state, is_whole: false, has_output: false })
}

impl Decoder for Brotli {
    fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// What it holds now. Its buffer grows with the output, up to the window that the stream names.
    fn memory(&self) -> usize {
        with_buffer(self.state.ringbuffer.slice().len())
    }

    fn most_memory(&self) -> usize {
        with_buffer(1 << self.state.window_bits.min(24))
    }

    fn decode(&mut self, input: &mut &[u8], out: &mut [u8]) -> Result<usize, CodingError> {
        if self.is_whole {
            return if input.is_empty() { Ok(0) } else { Err(CodingError::Corrupt) };
        }
        loop {
            // The decoder would run ahead to the end of its input, though often only a page's head
            // is wanted. So it gets a little at a time, and none while it has output to give.
            let len = if self.has_output { 0 } else { input.len().min(INPUT_STEP) };
            let (read, written) = self.step(&input[..len], out)?;
            *input = input.get(read..).unwrap_or_default();
            self.has_output = written == out.len();
            if written > 0 {
                return Ok(written);
            } else if self.is_whole {
                return self.decode(input, out);
            } else if input.is_empty() {
                return Ok(0);
            } else if read == 0 && len > 0 {
                return Err(CodingError::Corrupt);
            }
        }
    }
}

/// What a decoder with a buffer of this size takes. The buffer grows by doubling, and the allocator
/// keeps the smaller one for a while.
fn with_buffer(len: usize) -> usize {
    TABLES + len + len / 2
}

impl Brotli {
    /// Returns how many bytes were read, and how many were written.
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Result<(usize, usize), CodingError> {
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
        self.is_whole = matches!(result, BrotliResult::ResultSuccess);
        match result {
            BrotliResult::ResultFailure if self.state.alloc_u8.refused => {
                Err(CodingError::WindowTooLarge)
            }
            BrotliResult::ResultFailure => Err(CodingError::Corrupt),
            _ => Ok((read, written)),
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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn the_start_of_a_page_is_decoded_without_reading_the_rest() {
        let page: String = (0..30_000_u64).map(|it| format!("<p>{}", it * it * it)).collect();
        let mut encoder = encoder(Footprint::Usual);
        encoder.write_all(page.as_bytes()).unwrap();
        let encoded = encoder.end().unwrap();

        let (mut decoder, mut input) = (decoder(false), &encoded[..]);
        let (mut decoded, mut buffer) = (Vec::new(), [0; 256]);
        while let len @ 1.. = decoder.decode(&mut input, &mut buffer).unwrap() {
            decoded.extend_from_slice(&buffer[..len]);
            assert!(encoded.len() - input.len() < decoded.len() + 2 * INPUT_STEP);
        }
        assert!(decoder.is_whole() && decoded == page.as_bytes());
    }
}

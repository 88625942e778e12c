//! Decompresses with zlib-rs, reusing its state from response to response.

use std::cell::RefCell;

use flate2::{Decompress, FlushDecompress, Status};

use super::container::{Checksum, GzipHeader, is_zlib_header};
use crate::engine::markup::coding::codec::{CodingError, Decoder};

/// Spare states kept per thread, of about 45 KB each.
const MAX_SPARES: usize = 8;

thread_local! {
    static SPARES: RefCell<Vec<Decompress>> = const { RefCell::new(Vec::new()) };
}

enum Stage {
    GzipHeader(GzipHeader),
    /// Holds the first byte until the second tells whether they are a header at all.
    ZlibHeader(Option<u8>),
    /// `replay` holds bytes that were taken for a header and were not.
    Blocks {
        replay: Vec<u8>,
    },
    /// The trailer's bytes still expected, last first.
    Trailer(Vec<u8>),
    /// Another gzip member may follow.
    Ended,
    /// Browsers ignore what follows the stream.
    Padding,
}

pub(crate) struct Inflater {
    stage: Stage,
    state: Option<Decompress>,
    checksum: Checksum,
}

impl Inflater {
    pub(crate) fn gzip() -> Self {
        let stage = Stage::GzipHeader(GzipHeader::default());
        Self { stage, state: None, checksum: Checksum::GZIP }
    }

    pub(crate) fn zlib() -> Self {
        Self { stage: Stage::ZlibHeader(None), state: None, checksum: Checksum::ZLIB }
    }

    /// Decodes, and shows `tap` the bare deflate stream as that is used up.
    pub(super) fn decode_tapped(
        &mut self,
        input: &mut &[u8],
        out: &mut [u8],
        mut tap: impl FnMut(&[u8]),
    ) -> Result<usize, CodingError> {
        loop {
            let written = match &mut self.stage {
                Stage::Blocks { replay } if !replay.is_empty() => {
                    let replayed = std::mem::take(replay);
                    let mut rest = &replayed[..];
                    let written = self.inflate(&mut rest, out, &mut tap)?;
                    if let Stage::Blocks { replay } = &mut self.stage {
                        *replay = rest.to_vec();
                    }
                    written
                }
                Stage::Blocks { .. } => match self.inflate(input, out, &mut tap)? {
                    0 if input.is_empty() => return Ok(0),
                    written => written,
                },
                _ => match input.split_off_first() {
                    Some(&byte) => self.take_framing(byte).map(|()| 0)?,
                    None => return Ok(0),
                },
            };
            if written > 0 {
                return Ok(written);
            }
        }
    }

    fn inflate(
        &mut self,
        input: &mut &[u8],
        out: &mut [u8],
        tap: &mut impl FnMut(&[u8]),
    ) -> Result<usize, CodingError> {
        let state = self.state.get_or_insert_with(|| {
            SPARES.with_borrow_mut(Vec::pop).unwrap_or_else(|| Decompress::new(false))
        });
        let before = (state.total_in(), state.total_out());
        let status = state.decompress(input, out, FlushDecompress::None);
        let status = status.map_err(|_| CodingError::Corrupt)?;
        let (read, written) = (state.total_in() - before.0, state.total_out() - before.1);
        tap(input.split_off(..read as usize).unwrap_or_default());
        self.checksum.update(&out[..written as usize]);
        if status == Status::StreamEnd {
            state.reset(false);
            let mut expected = self.checksum.trailer();
            expected.reverse();
            self.stage =
                if expected.is_empty() { Stage::Padding } else { Stage::Trailer(expected) };
        } else if read == 0 && written == 0 && !input.is_empty() {
            return Err(CodingError::Corrupt);
        }
        Ok(written as usize)
    }

    fn take_framing(&mut self, byte: u8) -> Result<(), CodingError> {
        match &mut self.stage {
            Stage::GzipHeader(header) => {
                if header.take(byte)? {
                    self.stage = Stage::Blocks { replay: Vec::new() };
                }
            }
            Stage::ZlibHeader(first @ None) => *first = Some(byte),
            &mut Stage::ZlibHeader(Some(first)) if is_zlib_header([first, byte]) => {
                self.stage = Stage::Blocks { replay: Vec::new() };
            }
            &mut Stage::ZlibHeader(Some(first)) => {
                self.checksum = Checksum::None;
                self.stage = Stage::Blocks { replay: vec![first, byte] };
            }
            Stage::Trailer(expected) => {
                if expected.pop() != Some(byte) {
                    return Err(CodingError::Corrupt);
                } else if expected.is_empty() {
                    self.stage = Stage::Ended;
                }
            }
            Stage::Ended
                if matches!(self.checksum, Checksum::Gzip { .. })
                    && GzipHeader::starts_with(byte) =>
            {
                (self.stage, self.checksum) =
                    (Stage::GzipHeader(GzipHeader::default()), Checksum::GZIP);
                return self.take_framing(byte);
            }
            Stage::Ended | Stage::Padding | Stage::Blocks { .. } => self.stage = Stage::Padding,
        }
        Ok(())
    }
}

impl Decoder for Inflater {
    fn decode(&mut self, input: &mut &[u8], out: &mut [u8]) -> Result<usize, CodingError> {
        self.decode_tapped(input, out, |_| {})
    }

    fn is_whole(&self) -> bool {
        matches!(self.stage, Stage::Ended | Stage::Padding)
    }

    fn memory(&self) -> usize {
        48 << 10
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        let Some(mut state) = self.state.take() else { return };
        state.reset(false);
        // Fails only while the thread is ending, when there is nobody to keep it for.
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() < MAX_SPARES {
                spares.push(state);
            }
        });
    }
}

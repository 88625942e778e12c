//! Applies edits to a body as it streams, in the coding it came in.

use std::collections::VecDeque;
use std::io;

use bytes::{Buf, Bytes};

use super::codec::{CodingError, Decoder, Encoder, Filter, Footprint};
use super::decoder::Extent;
use super::negotiate::Coding;
use crate::engine::markup::splice::{Edit, Piece, Splice};

/// Bytes decoded in one step.
const STEP: usize = 16 << 10;

pub(crate) struct Recoder {
    engine: Engine,
    /// Whether anything went in since the last flush.
    unflushed: bool,
}

enum Engine {
    /// Passes slices of the origin's own buffers.
    Plain(Splice),
    #[cfg(feature = "gzip")]
    Transcoding(Box<super::deflate::Transcoder>),
    Encoding {
        /// `None` if the body is not compressed.
        decoder: Option<Box<dyn Decoder>>,
        splice: Splice,
        filter: Option<Box<dyn Filter>>,
        encoder: Box<dyn Encoder>,
        buffer: Vec<u8>,
    },
}

impl Recoder {
    /// The edits are in source order, and their offsets count decoded bytes. `filter` comes after them.
    pub(crate) fn new(
        coding: Coding,
        edits: Vec<Edit>,
        filter: Option<Box<dyn Filter>>,
        footprint: Footprint,
    ) -> Result<Self, CodingError> {
        let engine = match coding {
            Coding::Identity if filter.is_none() => Engine::Plain(Splice::new(edits)),
            #[cfg(feature = "gzip")]
            Coding::Gzip if filter.is_none() => {
                Engine::Transcoding(super::deflate::Transcoder::gzip(edits))
            }
            #[cfg(feature = "gzip")]
            Coding::Deflate if filter.is_none() => {
                Engine::Transcoding(super::deflate::Transcoder::zlib(edits))
            }
            _ => Engine::Encoding {
                decoder: (coding != Coding::Identity).then(|| coding.decoder(Extent::Whole)),
                splice: Splice::new(edits),
                filter,
                encoder: encoder(coding, footprint)?,
                buffer: Vec::new(),
            },
        };
        Ok(Self { engine, unflushed: false })
    }

    /// About the most that a recoder will hold besides its decoder and its filter: the encoder's
    /// state, and the buffers of one turn.
    pub(crate) fn memory(coding: Coding, is_filtered: bool, footprint: Footprint) -> usize {
        let state = match (coding, footprint) {
            (Coding::Identity, _) => 0,
            #[cfg(feature = "gzip")]
            (Coding::Gzip | Coding::Deflate, _) if is_filtered => 400 << 10,
            #[cfg(feature = "gzip")]
            (Coding::Gzip | Coding::Deflate, _) => 96 << 10,
            #[cfg(feature = "br")]
            (Coding::Brotli, Footprint::Usual) => 2 << 20,
            #[cfg(feature = "br")]
            (Coding::Brotli, Footprint::Small) => 256 << 10,
            #[cfg(feature = "zstd")]
            (Coding::Zstd, Footprint::Usual) => 3 << 19,
            #[cfg(feature = "zstd")]
            (Coding::Zstd, Footprint::Small) => 224 << 10,
        };
        state + if is_filtered { 192 << 10 } else { 0 }
    }

    /// What its decoder holds now, if that can grow.
    pub(crate) fn decoder_memory(&self) -> usize {
        match &self.engine {
            Engine::Encoding { decoder: Some(decoder), .. } => decoder.memory(),
            _ => 0,
        }
    }

    pub(crate) fn filter_memory(&self) -> usize {
        match &self.engine {
            Engine::Encoding { filter: Some(filter), .. } => filter.memory(),
            _ => 0,
        }
    }

    /// Whether it only slices its input, which costs nothing and keeps the length predictable.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.engine, Engine::Plain(_))
    }

    /// Recodes the front of `input`, calls `seen` with the origin's decoded bytes, and returns how
    /// many those were. Call it again until it returns zero, which means that `input` is used up.
    pub(crate) fn step(
        &mut self,
        input: &mut Bytes,
        mut seen: impl FnMut(&[u8]),
        out: &mut VecDeque<Bytes>,
    ) -> Result<usize, CodingError> {
        let mut rest = &input[..];
        let decoded = match &mut self.engine {
            Engine::Plain(splice) => {
                seen(rest);
                splice.next_chunk(rest.len(), |piece| match piece {
                    Piece::Kept(range) => out.push_back(input.slice(range)),
                    Piece::New(bytes) => out.push_back(bytes),
                });
                std::mem::take(&mut rest).len()
            }
            #[cfg(feature = "gzip")]
            Engine::Transcoding(transcoder) => transcoder.step(&mut rest, STEP, seen)?,
            Engine::Encoding { decoder, splice, filter, encoder, buffer } => {
                let decoded = if let Some(decoder) = decoder {
                    buffer.resize(STEP, 0);
                    let len = decoder.decode(&mut rest, buffer)?;
                    &buffer[..len]
                } else {
                    encoder.output().reserve((rest.len() + rest.len() / 16).min(8 * STEP));
                    rest.split_off(..rest.len().min(STEP)).unwrap_or_default()
                };
                seen(decoded);
                let mut written = Ok(());
                splice.next_chunk(decoded.len(), |piece| {
                    let bytes = match &piece {
                        Piece::Kept(range) => &decoded[range.clone()],
                        Piece::New(bytes) => bytes,
                    };
                    match filter {
                        Some(filter) => filter.push(bytes),
                        None if written.is_ok() => written = encoder.write_all(bytes),
                        None => {}
                    }
                });
                written.and_then(|()| pass_on(filter, encoder))?;
                decoded.len()
            }
        };
        input.advance(input.len() - rest.len());
        self.unflushed |= decoded > 0;
        Ok(decoded)
    }

    /// Hands over the compressed bytes that are ready.
    pub(crate) fn drain(&mut self, out: &mut VecDeque<Bytes>) {
        let ready = match &mut self.engine {
            Engine::Plain(_) => Vec::new(),
            #[cfg(feature = "gzip")]
            Engine::Transcoding(transcoder) => transcoder.take_output(),
            Engine::Encoding { encoder, .. } => std::mem::take(encoder.output()),
        };
        out.extend(non_empty(ready));
    }

    /// Hands over enough for the client to decode everything so far.
    pub(crate) fn flush(&mut self, out: &mut VecDeque<Bytes>) -> Result<(), CodingError> {
        match &mut self.engine {
            #[cfg(feature = "gzip")]
            Engine::Transcoding(transcoder) => transcoder.flush(),
            Engine::Encoding { encoder, .. } if self.unflushed => encoder.flush()?,
            _ => {}
        }
        self.unflushed = false;
        self.drain(out);
        Ok(())
    }

    /// Ends the output, unless the input was cut short.
    pub(crate) fn finish(self, out: &mut VecDeque<Bytes>) -> Result<(), CodingError> {
        let rest = match self.engine {
            Engine::Plain(_) => Vec::new(),
            #[cfg(feature = "gzip")]
            Engine::Transcoding(transcoder) => transcoder.finish()?,
            Engine::Encoding { decoder, mut filter, mut encoder, .. } => {
                decoder.map_or(Ok(()), |it| it.finish())?;
                filter.iter_mut().for_each(|filter| filter.finish());
                pass_on(&mut filter, &mut encoder)?;
                encoder.end()?
            }
        };
        out.extend(non_empty(rest));
        Ok(())
    }
}

#[cfg_attr(not(any(feature = "br", feature = "zstd")), allow(unused_variables))]
fn encoder(coding: Coding, footprint: Footprint) -> io::Result<Box<dyn Encoder>> {
    Ok(match coding {
        Coding::Identity => Box::new(Vec::new()),
        #[cfg(feature = "gzip")]
        Coding::Gzip => super::deflate::gzip_encoder(),
        #[cfg(feature = "gzip")]
        Coding::Deflate => super::deflate::zlib_encoder(),
        #[cfg(feature = "br")]
        Coding::Brotli => super::br::encoder(footprint),
        #[cfg(feature = "zstd")]
        Coding::Zstd => super::zstd::encoder(footprint)?,
    })
}

/// Moves what a filter has ready to the encoder.
fn pass_on(filter: &mut Option<Box<dyn Filter>>, encoder: &mut Box<dyn Encoder>) -> io::Result<()> {
    let Some(ready) = filter.as_mut().map(|filter| filter.output()) else { return Ok(()) };
    encoder.write_all(ready).map(|()| ready.clear())
}

fn non_empty(bytes: Vec<u8>) -> Option<Bytes> {
    (!bytes.is_empty()).then(|| bytes.into())
}

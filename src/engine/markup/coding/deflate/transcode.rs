//! Edits a deflate stream symbol by symbol.

use super::bits::BitReader;
use super::code::{Code, FIXED, MAX_DISTANCE, Symbol};
use super::container::Checksum;
use super::inflate::Inflater;
use super::writer::BlockWriter;
use crate::engine::markup::coding::codec::{CodingError, Decoder};
use crate::engine::markup::splice::{Edit, Piece, Splice};

/// The longest match, and so the most decoded bytes that can wait for their symbol.
const MAX_MATCH: usize = 258;

/// The part of the origin's stream that comes next.
enum Block {
    Header,
    Stored { left: usize },
    Coded(Box<Code>),
}

pub(in crate::engine::markup::coding) struct Transcoder {
    inflater: Inflater,
    /// The deflate bytes that the inflater has accepted, and how many of their bits the transcoder
    /// has read.
    accepted: Vec<u8>,
    followed: usize,
    /// Decoded text. Its first `waiting` bytes are those whose symbols the transcoder has yet to
    /// read.
    decoded: Vec<u8>,
    waiting: usize,
    block: Block,
    is_last_block: bool,
    /// A block has ended since the last flush, so the origin may have flushed too.
    may_have_flushed: bool,
    editor: Editor,
    /// Makes the edited text, for its checksum.
    splice: Splice,
    checksum: Checksum,
}

impl Transcoder {
    pub(in crate::engine::markup::coding) fn gzip(edits: Vec<Edit>) -> Box<Self> {
        Self::new(Inflater::gzip(), Checksum::GZIP, edits)
    }

    pub(in crate::engine::markup::coding) fn zlib(edits: Vec<Edit>) -> Box<Self> {
        Self::new(Inflater::zlib(), Checksum::ZLIB, edits)
    }

    fn new(inflater: Inflater, checksum: Checksum, edits: Vec<Edit>) -> Box<Self> {
        let mut editor = Editor::new(edits.clone());
        editor.writer.bits.bytes.extend_from_slice(checksum.header());
        Box::new(Self {
            inflater,
            accepted: Vec::new(),
            followed: 0,
            decoded: Vec::new(),
            waiting: 0,
            block: Block::Header,
            is_last_block: false,
            may_have_flushed: false,
            editor,
            splice: Splice::new(edits),
            checksum,
        })
    }

    /// Decodes up to `step` bytes, shows them to `seen`, and returns their number.
    pub(in crate::engine::markup::coding) fn step(
        &mut self,
        input: &mut &[u8],
        step: usize,
        mut seen: impl FnMut(&[u8]),
    ) -> Result<usize, CodingError> {
        self.decoded.resize(MAX_MATCH + step, 0);
        self.editor.writer.bits.bytes.reserve(step.min(input.len() + input.len() / 16));
        let out = &mut self.decoded[self.waiting..][..step];
        let len = self
            .inflater
            .decode_tapped(input, out, |bytes| self.accepted.extend_from_slice(bytes))?;
        seen(&out[..len]);
        self.splice.next_chunk(len, |piece| match piece {
            Piece::Kept(range) => self.checksum.update(&out[range]),
            Piece::New(bytes) => self.checksum.update(&bytes),
        });
        self.waiting += len;
        self.follow();
        // The inflater and the transcoder agree on any valid stream. If they do not, stop rather
        // than garble the page.
        if self.waiting > MAX_MATCH { Err(CodingError::Corrupt) } else { Ok(len) }
    }

    pub(in crate::engine::markup::coding) fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.editor.writer.bits.bytes)
    }

    /// Flushes only after a block has ended. In mid-block the origin has not flushed either, so the
    /// client is no worse off than with the origin's own bytes.
    pub(in crate::engine::markup::coding) fn flush(&mut self) {
        if std::mem::take(&mut self.may_have_flushed) {
            self.editor.writer.store(&[]);
        }
    }

    pub(in crate::engine::markup::coding) fn finish(mut self) -> Result<Vec<u8>, CodingError> {
        if !self.inflater.is_whole() || self.waiting > 0 {
            return Err(CodingError::Truncated);
        }
        self.editor.writer.end_block();
        self.editor.write_due_edits(&FIXED);
        self.editor.writer.finish();
        let mut output = self.take_output();
        output.extend(self.checksum.trailer());
        Ok(output)
    }

    /// Passes the editor every symbol whose bits and decoded bytes are both at hand.
    fn follow(&mut self) {
        let mut reader = BitReader { bytes: &self.accepted, at: self.followed };
        let mut text = &self.decoded[..self.waiting];
        loop {
            match &mut self.block {
                Block::Header => {
                    let mut ahead = reader;
                    let Some(header) = read_header(&mut ahead) else { break };
                    (reader, (self.is_last_block, self.block)) = (ahead, header);
                    continue;
                }
                Block::Stored { left } => {
                    let len = text.len().min(*left).min(reader.bytes.len() - reader.at / 8);
                    self.editor.pass_stored(text.split_off(..len).unwrap_or_default());
                    reader.at += len * 8;
                    *left -= len;
                    if *left > 0 {
                        break;
                    }
                }
                Block::Coded(code) => {
                    if self.editor.pass_block(code, &mut reader, &mut text).is_none() {
                        break;
                    }
                }
            }
            self.editor.writer.end_block();
            (self.block, self.may_have_flushed) = (Block::Header, true);
            if self.is_last_block {
                reader.align();
            }
        }
        let (at, left) = (reader.at, text.len());
        self.accepted.drain(..at / 8);
        self.followed = at % 8;
        self.decoded.copy_within(self.waiting - left..self.waiting, 0);
        self.waiting = left;
    }
}

fn read_header(reader: &mut BitReader<'_>) -> Option<(bool, Block)> {
    let is_last = reader.read(1)? == 1;
    let block = match reader.read(2)? {
        0 => {
            reader.align();
            Block::Stored { left: usize::from(reader.read(32)? as u16) }
        }
        1 => Block::Coded(Box::new(FIXED.clone())),
        _ => Block::Coded(Box::new(Code::read(reader)?)),
    };
    Some((is_last, block))
}

/// A stretch of the source between two edits.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    start: u64,
    end: u64,
    /// How far the earlier edits shift this stretch.
    shift: i64,
}

/// Writes the edited stream, given the origin's symbols in order.
struct Editor {
    edits: Vec<Edit>,
    /// The stretches reached so far, except the current one.
    passed: Vec<Stretch>,
    current: Stretch,
    /// The source offset of the next symbol.
    at: u64,
    writer: BlockWriter,
}

impl Editor {
    fn new(edits: Vec<Edit>) -> Self {
        let current = Stretch { start: 0, end: Self::start_of(edits.first()), shift: 0 };
        Self { edits, passed: Vec::new(), current, at: 0, writer: BlockWriter::default() }
    }

    fn start_of(edit: Option<&Edit>) -> u64 {
        edit.map_or(u64::MAX, |edit| edit.range.start as u64)
    }

    /// Follows a block to its end, or returns `None` where the bits or the text run out.
    fn pass_block(
        &mut self,
        code: &Code,
        reader: &mut BitReader<'_>,
        text: &mut &[u8],
    ) -> Option<()> {
        loop {
            let bits = reader.peek();
            let (symbol, count) = code.decode(bits)?;
            let (len, distance) = match symbol {
                Symbol::Literal(_) => (1, 0),
                Symbol::Match { len, distance } => (len, u64::from(distance)),
                Symbol::End => return reader.skip(count),
            };
            let (bytes, rest) = text.split_at_checked(len.into())?;
            reader.skip(count)?;
            *text = rest;
            let end = self.at + u64::from(len);
            if self.at >= self.current.start + distance && end <= self.current.end {
                self.writer.copy(symbol, (bits, count), code);
            } else if let Some(distance) = self.shifted(distance, len.into()) {
                self.writer.write(Symbol::Match { len, distance }, code);
            } else {
                self.spell_out(bytes, code);
            }
            self.at = end;
        }
    }

    /// The new distance of a match whose copy and original each lie within one stretch.
    #[inline]
    fn shifted(&self, distance: u64, len: u64) -> Option<u16> {
        let holds = |stretch: &Stretch, at| stretch.start <= at && at + len <= stretch.end;
        let from = self.at.checked_sub(distance).filter(|_| holds(&self.current, self.at))?;
        let original = self.passed[self.passed.partition_point(|it| it.end <= from)..].first()?;
        let distance = distance.checked_add_signed(self.current.shift - original.shift)?;
        (holds(original, from) && distance <= MAX_DISTANCE).then_some(distance as u16)
    }

    /// Writes a symbol's bytes as literals, leaving out and putting in what the edits say.
    #[cold]
    fn spell_out(&mut self, bytes: &[u8], code: &Code) {
        for &byte in bytes {
            self.write_due_edits(code);
            if self.at >= self.current.start {
                self.writer.write(Symbol::Literal(byte), code);
            }
            self.at += 1;
        }
    }

    fn pass_stored(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            self.write_due_edits(&FIXED);
            let is_kept = self.at >= self.current.start;
            let until = if is_kept { self.current.end } else { self.current.start };
            let len = (until - self.at).min(bytes.len() as u64);
            let piece = bytes.split_off(..len as usize).unwrap_or_default();
            if is_kept {
                self.writer.store(piece);
            }
            self.at += len;
        }
    }

    /// Writes the new bytes of each edit that starts at the current offset.
    fn write_due_edits(&mut self, code: &Code) {
        while self.at >= self.current.end
            && let Some(edit) = self.edits.get(self.passed.len())
        {
            edit.bytes.iter().for_each(|&byte| self.writer.write(Symbol::Literal(byte), code));
            self.passed.push(self.current);
            self.current = Stretch {
                start: edit.range.end as u64,
                end: Self::start_of(self.edits.get(self.passed.len())),
                shift: self.current.shift + crate::engine::markup::splice::growth([edit]),
            };
        }
    }
}

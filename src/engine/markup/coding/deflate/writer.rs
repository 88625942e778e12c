//! Writes deflate blocks in the origin's Huffman code, and switches to the fixed code for a symbol
//! that the origin's code lacks.

use super::bits::{BitWriter, low_bits};
use super::code::{Bits, Code, FIXED, Symbol};

/// How many symbols are written in the fixed code after a switch. Switching back is costly, since
/// it repeats the origin's block header.
const DETOUR: u32 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Open {
    #[default]
    Nothing,
    /// A block in the code of the origin's current block, which this ends.
    Origin {
        end: Bits,
    },
    Fixed {
        symbols_left: u32,
    },
}

/// No block is marked as the last until [`finish`](Self::finish) adds an empty one.
#[derive(Default)]
pub(super) struct BlockWriter {
    pub(super) bits: BitWriter,
    open: Open,
}

impl BlockWriter {
    /// Writes a symbol that `origin` spells as the first `count` of `bits`.
    #[inline]
    pub(super) fn copy(&mut self, symbol: Symbol, (bits, count): Bits, origin: &Code) {
        match self.open {
            Open::Origin { .. } => self.bits.write(low_bits(bits, count), count),
            _ => self.write(symbol, origin),
        }
    }

    pub(super) fn write(&mut self, symbol: Symbol, origin: &Code) {
        let (bits, count) = match (self.open, origin.encode(symbol)) {
            (Open::Origin { .. }, Some(bits)) => bits,
            (Open::Nothing | Open::Fixed { symbols_left: 0 }, Some(bits)) => {
                self.start(origin);
                self.open = Open::Origin { end: origin.encode(Symbol::End).unwrap_or_default() };
                bits
            }
            (Open::Fixed { symbols_left }, in_origin) => {
                let symbols_left = if in_origin.is_some() { symbols_left - 1 } else { DETOUR };
                self.open = Open::Fixed { symbols_left };
                FIXED.encode(symbol).unwrap_or_default()
            }
            (_, None) => {
                self.start(&FIXED);
                self.open = Open::Fixed { symbols_left: DETOUR };
                FIXED.encode(symbol).unwrap_or_default()
            }
        };
        self.bits.write(bits, count);
    }

    fn start(&mut self, code: &Code) {
        self.end_block();
        self.bits.write(0, 1);
        code.header.iter().for_each(|&(bits, count)| self.bits.write(bits, count));
    }

    pub(super) fn end_block(&mut self) {
        let (bits, count) = match std::mem::take(&mut self.open) {
            Open::Nothing => return,
            Open::Origin { end } => end,
            Open::Fixed { .. } => FIXED.encode(Symbol::End).unwrap_or_default(),
        };
        self.bits.write(bits, count);
    }

    /// Writes uncompressed blocks. Even an empty one leaves no bit pending.
    pub(super) fn store(&mut self, mut bytes: &[u8]) {
        self.end_block();
        loop {
            let len = u16::try_from(bytes.len()).unwrap_or(u16::MAX);
            self.bits.write(0, 3);
            self.bits.align();
            self.bits.write(u64::from(len) | u64::from(!len) << 16, 32);
            self.bits.bytes.extend_from_slice(bytes.split_off(..len.into()).unwrap_or_default());
            if bytes.is_empty() {
                return;
            }
        }
    }

    pub(super) fn finish(&mut self) {
        self.end_block();
        // The last block, in the fixed code, and its seven-bit end.
        self.bits.write(0b011, 10);
        self.bits.align();
    }
}

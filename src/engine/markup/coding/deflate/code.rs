//! A deflate block's Huffman codes, for reading and writing symbols (RFC 1951, section 3.2).

use std::sync::LazyLock;

use super::bits::{BitReader, MAX_BITS, low_bits};

const END_OF_BLOCK: usize = 256;
const FIRST_LENGTH: usize = 257;
const MAX_SYMBOLS: usize = 288;
const MAX_CODE_LEN: usize = 15;
/// Codes up to this long are found with one look-up.
const TABLE_BITS: u32 = 11;
const CODE_LENGTH_ORDER: [usize; 19] =
    [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// For each length or distance symbol, its least value and the number of extra bits.
#[rustfmt::skip]
const LENGTHS: [(u16, u8); 29] = [
    (3, 0), (4, 0), (5, 0), (6, 0), (7, 0), (8, 0), (9, 0), (10, 0), (11, 1), (13, 1), (15, 1),
    (17, 1), (19, 2), (23, 2), (27, 2), (31, 2), (35, 3), (43, 3), (51, 3), (59, 3), (67, 4),
    (83, 4), (99, 4), (115, 4), (131, 5), (163, 5), (195, 5), (227, 5), (258, 0),
];
#[rustfmt::skip]
const DISTANCES: [(u16, u8); 30] = [
    (1, 0), (2, 0), (3, 0), (4, 0), (5, 1), (7, 1), (9, 2), (13, 2), (17, 3), (25, 3), (33, 4),
    (49, 4), (65, 5), (97, 5), (129, 6), (193, 6), (257, 7), (385, 7), (513, 8), (769, 8),
    (1025, 9), (1537, 9), (2049, 10), (3073, 10), (4097, 11), (6145, 11), (8193, 12),
    (12289, 12), (16385, 13), (24577, 13),
];

pub(super) const MAX_DISTANCE: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symbol {
    Literal(u8),
    Match { len: u16, distance: u16 },
    End,
}

/// Some bits, and how many they are.
pub(super) type Bits = (u64, u32);

#[derive(Clone)]
struct Huffman {
    /// Indexed by the next bits of input. Each entry is the symbol times 16 plus its code's length,
    /// or zero.
    table: [u16; 1 << TABLE_BITS],
    /// Indexed by symbol. Each entry is its code as written and that code's length, which is zero
    /// if it has no code.
    codes: [(u16, u8); MAX_SYMBOLS],
    /// The symbols whose codes the table is too small for.
    long: Vec<u16>,
}

impl Huffman {
    fn new(lengths: &[u8]) -> Self {
        let mut next_code = [0u32; MAX_CODE_LEN + 2];
        for &len in lengths.iter().filter(|&&len| len > 0) {
            next_code[usize::from(len) + 1] += 1;
        }
        for len in 2..=MAX_CODE_LEN {
            next_code[len] = (next_code[len] + next_code[len - 1]) << 1;
        }
        let mut this = Self { table: [0; _], codes: [(0, 0); _], long: Vec::new() };
        for (symbol, &len) in (0u16..).zip(lengths).filter(|(_, len)| **len > 0) {
            let code = (next_code[usize::from(len)] as u16).reverse_bits() >> (16 - len);
            next_code[usize::from(len)] += 1;
            this.codes[usize::from(symbol)] = (code, len);
            if u32::from(len) > TABLE_BITS {
                this.long.push(symbol);
            } else {
                let slots = this.table.iter_mut().skip(code.into()).step_by(1 << len);
                slots.for_each(|slot| *slot = symbol << 4 | u16::from(len));
            }
        }
        this
    }

    #[inline]
    fn decode(&self, bits: u64) -> Option<(usize, u32)> {
        match self.table[low_bits(bits, TABLE_BITS) as usize] {
            0 => self.decode_long(bits),
            entry => Some((usize::from(entry >> 4), u32::from(entry & 15))),
        }
    }

    #[cold]
    fn decode_long(&self, bits: u64) -> Option<(usize, u32)> {
        self.long.iter().find_map(|&symbol| {
            let (code, len) = self.encode(symbol.into())?;
            (low_bits(bits, len) == code).then_some((symbol.into(), len))
        })
    }

    #[inline]
    fn encode(&self, symbol: usize) -> Option<Bits> {
        self.codes
            .get(symbol)
            .filter(|(_, len)| *len > 0)
            .map(|&(code, len)| (code.into(), len.into()))
    }

    /// The code and extra bits for `value`, whose symbols start at `first` and mean `ranges`.
    #[inline]
    fn encode_value(&self, value: u16, first: usize, ranges: &[(u16, u8)]) -> Option<Bits> {
        let index = ranges.partition_point(|&(least, _)| least <= value).checked_sub(1)?;
        let ((least, extra), (code, len)) = (ranges[index], self.encode(first + index)?);
        Some((code | u64::from(value - least) << len, len + u32::from(extra)))
    }
}

#[derive(Clone)]
pub(super) struct Code {
    literals: Huffman,
    distances: Huffman,
    /// What opens a block in this code, after the bit that marks the last block.
    pub(super) header: Vec<Bits>,
}

/// The code that the format defines. It can write any symbol.
pub(super) static FIXED: LazyLock<Code> = LazyLock::new(|| {
    let lengths = [[8].repeat(144), [9].repeat(112), [7].repeat(24), [8].repeat(8)].concat();
    Code {
        literals: Huffman::new(&lengths),
        distances: Huffman::new(&[5; 30]),
        header: vec![(1, 2)],
    }
});

impl Code {
    /// Reads the codes that follow a dynamic block's type. `None` if they are cut short or invalid.
    pub(super) fn read(reader: &mut BitReader<'_>) -> Option<Self> {
        let mut copy = *reader;
        let literals = FIRST_LENGTH + reader.read(5)? as usize;
        let total = literals + 1 + reader.read(5)? as usize;
        let mut meta_lengths = [0; CODE_LENGTH_ORDER.len()];
        for &symbol in CODE_LENGTH_ORDER.iter().take(4 + reader.read(4)? as usize) {
            meta_lengths[symbol] = reader.read(3)? as u8;
        }
        let meta = Huffman::new(&meta_lengths);
        let mut lengths = Vec::with_capacity(total);
        while lengths.len() < total {
            let (symbol, len) = meta.decode(reader.peek())?;
            reader.skip(len)?;
            let (length, times) = match symbol {
                16 => (*lengths.last()?, 3 + reader.read(2)?),
                17 => (0, 3 + reader.read(3)?),
                18 => (0, 11 + reader.read(7)?),
                _ => (symbol as u8, 1),
            };
            lengths.resize(lengths.len() + times as usize, length);
        }
        let mut header = vec![(2, 2)];
        while copy.at < reader.at {
            let count = MAX_BITS.min((reader.at - copy.at) as u32);
            header.push((copy.read(count)?, count));
        }
        let (literals, distances) = lengths[..total].split_at(literals);
        Some(Self { literals: Huffman::new(literals), distances: Huffman::new(distances), header })
    }

    /// The symbol that `bits` start with, and how many of them it takes.
    #[inline]
    pub(super) fn decode(&self, bits: u64) -> Option<(Symbol, u32)> {
        let (symbol, mut used) = self.literals.decode(bits)?;
        if let Ok(byte) = u8::try_from(symbol) {
            return Some((Symbol::Literal(byte), used));
        } else if symbol == END_OF_BLOCK {
            return Some((Symbol::End, used));
        }
        let value = |&(least, extra): &(u16, u8), used: &mut u32| {
            let value = least + low_bits(bits >> *used, extra.into()) as u16;
            *used += u32::from(extra);
            value
        };
        let len = value(LENGTHS.get(symbol - FIRST_LENGTH)?, &mut used);
        let (symbol, count) = self.distances.decode(bits >> used)?;
        used += count;
        let distance = value(DISTANCES.get(symbol)?, &mut used);
        Some((Symbol::Match { len, distance }, used))
    }

    /// `None` if the block had no use for a code that the symbol needs.
    #[inline]
    pub(super) fn encode(&self, symbol: Symbol) -> Option<Bits> {
        match symbol {
            Symbol::Literal(byte) => self.literals.encode(byte.into()),
            Symbol::End => self.literals.encode(END_OF_BLOCK),
            Symbol::Match { len, distance } => {
                let (len, first) = self.literals.encode_value(len, FIRST_LENGTH, &LENGTHS)?;
                let (distance, second) = self.distances.encode_value(distance, 0, &DISTANCES)?;
                Some((len | distance << first, first + second))
            }
        }
    }
}

//! Bit streams in deflate's order: least significant first.

/// The most bits that one read or write may take.
pub(super) const MAX_BITS: u32 = 56;

#[inline]
pub(super) fn low_bits(bits: u64, count: u32) -> u64 {
    bits & ((1 << count) - 1)
}

#[derive(Clone, Copy)]
pub(super) struct BitReader<'a> {
    pub(super) bytes: &'a [u8],
    /// In bits.
    pub(super) at: usize,
}

impl BitReader<'_> {
    /// The next [`MAX_BITS`] bits or more, with zeros past the end.
    #[inline]
    pub(super) fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.at % 8)
    }

    /// Moves on by `count` bits, if there are so many.
    #[inline]
    pub(super) fn skip(&mut self, count: u32) -> Option<()> {
        let next = self.at + count as usize;
        (next <= self.bytes.len() * 8).then(|| self.at = next)
    }

    pub(super) fn read(&mut self, count: u32) -> Option<u64> {
        let bits = low_bits(self.peek(), count);
        self.skip(count).map(|()| bits)
    }

    pub(super) fn align(&mut self) {
        self.at = self.at.next_multiple_of(8);
    }
}

#[derive(Default)]
pub(super) struct BitWriter {
    pub(super) bytes: Vec<u8>,
    /// Fewer than eight bits that fill no byte yet.
    pending: u64,
    count: u32,
}

impl BitWriter {
    /// `bits` must be zero above `count`.
    #[inline]
    pub(super) fn write(&mut self, bits: u64, count: u32) {
        let (word, total) = (self.pending | bits << self.count, self.count + count);
        // Storing the whole word and cutting it back needs no loop and no branch.
        let len = self.bytes.len() + total as usize / 8;
        self.bytes.extend_from_slice(&word.to_le_bytes());
        self.bytes.truncate(len);
        (self.pending, self.count) = (word >> (total & !7), total % 8);
    }

    pub(super) fn align(&mut self) {
        self.write(0, (8 - self.count) % 8);
    }
}

//! Sends a body through a [`Recoder`], and lets the check read along.

use std::collections::VecDeque;

use bytes::Bytes;

use super::inspect::{Changes, Inspection};
use crate::engine::budget::Reservation;
use crate::engine::markup::coding::{CodingError, Footprint, Recoder};

/// The memory reserved for a rewriter before it starts. It needs more only while it reads a single
/// tag, script or feed entry of about this size.
const REWRITER: usize = 256 << 10;

/// A page is seldom more than this many times as long as its compressed form.
const USUAL_RATIO: usize = 10;

pub(super) struct Editor {
    pub(super) recoder: Recoder,
    /// The chunks that the recoder has yet to take.
    pub(super) input: VecDeque<Bytes>,
    /// `None` once it has given its report.
    pub(super) check: Option<Inspection>,
    /// The recoder starts again at the first byte. The check has seen this many of them already.
    already_read: usize,
    /// The memory that is reserved for the encoder and the rewriter.
    for_output: usize,
    /// The memory that is reserved for the decoder, however little it uses.
    for_decoder: usize,
}

impl Editor {
    /// Grows `reservation` to what the edit needs, plus `besides`. Returns `None` if there is no room.
    ///
    /// While memory is plentiful, it reserves enough for a page of any length. Otherwise it takes a
    /// small encoder, and reserves as much of the decoder's window as a body of this `length` is
    /// likely to fill. Any more is reserved as the page fills it.
    pub(super) fn start(
        mut check: Inspection,
        Changes { edits, rewriter }: Changes,
        reservation: &mut Reservation,
        besides: usize,
        length: Option<u64>,
    ) -> Option<Self> {
        let (decoder_now, decoder_at_most) = check.stop_decoding();
        let for_output = |footprint| {
            Recoder::memory(check.coding, rewriter.is_some(), footprint)
                + rewriter.as_ref().map_or(0, |_| REWRITER)
        };
        let length = length.map_or(0, |it| usize::try_from(it).unwrap_or(usize::MAX));
        let decoder_likely = decoder_now.saturating_add(length.saturating_mul(USUAL_RATIO));
        let (footprint, for_decoder) = match reservation
            .budget()
            .has_plenty_for(decoder_at_most + for_output(Footprint::Usual))
        {
            true => (Footprint::Usual, decoder_at_most),
            false => (Footprint::Small, decoder_likely.min(decoder_at_most)),
        };
        let for_output = for_output(footprint);
        if !reservation.resize(besides + check.memory() + for_output + for_decoder) {
            return None;
        }
        Some(Self {
            recoder: Recoder::new(check.coding, edits, rewriter, footprint).ok()?,
            input: VecDeque::new(),
            already_read: check.position,
            check: Some(check),
            for_output,
            for_decoder,
        })
    }

    /// About how many bytes it needs, apart from its check.
    pub(super) fn memory(&self) -> usize {
        self.for_output
            + self.for_decoder.max(self.recoder.decoder_memory())
            + self.recoder.filter_memory().saturating_sub(REWRITER)
    }

    /// Recodes input until it is used up or `most` bytes have been decoded, and returns how many were.
    /// Slicing an uncompressed body costs nothing, so it counts as none.
    pub(super) fn work(
        &mut self,
        most: usize,
        output: &mut VecDeque<Bytes>,
    ) -> Result<usize, CodingError> {
        let mut worked = 0;
        while worked < most
            && let Some(chunk) = self.input.front_mut()
        {
            let show = |decoded: &[u8]| {
                let known = decoded.len().min(self.already_read);
                self.already_read -= known;
                if let Some(check) = &mut self.check {
                    check.inspector.push(&decoded[known..]);
                }
            };
            match self.recoder.step(chunk, show, output)? {
                0 => drop(self.input.pop_front()),
                _ if self.recoder.is_plain() => {}
                decoded => worked += decoded,
            }
        }
        Ok(worked)
    }
}

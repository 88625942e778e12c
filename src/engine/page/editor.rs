//! Sends a body through a [`Recoder`], and lets the check read along.

use std::collections::VecDeque;

use bytes::Bytes;

use super::inspect::{Changes, Inspection};
use crate::engine::markup::coding::{CodingError, Recoder};

/// The memory reserved for a rewriter before it starts. It needs more only while it reads a single
/// tag, script or feed entry of about this size.
const REWRITER: usize = 256 << 10;

pub(super) struct Editor {
    pub(super) recoder: Recoder,
    /// The chunks that the recoder has yet to take.
    pub(super) input: VecDeque<Bytes>,
    /// `None` once it has given its report.
    pub(super) check: Option<Inspection>,
    /// The recoder starts again at the first byte. The check has seen this many of them already.
    already_read: usize,
    /// The most that the codecs will hold, plus the rewriter's usual share.
    reserved: usize,
}

impl Editor {
    /// Returns `None` if `reserve` refuses the memory that the codecs and the rewriter need.
    pub(super) fn start(
        mut check: Inspection,
        Changes { edits, rewriter }: Changes,
        reserve: impl FnOnce(usize) -> bool,
    ) -> Option<Self> {
        // An edit cannot be taken back once its start has gone out, so all it may need is reserved now.
        let reserved = check.stop_decoding()
            + Recoder::memory(check.coding, rewriter.is_some())
            + rewriter.as_ref().map_or(0, |_| REWRITER);
        if !reserve(reserved + check.memory()) {
            return None;
        }
        let recoder = Recoder::new(check.coding, edits, rewriter).ok()?;
        let already_read = check.position;
        Some(Self { recoder, input: VecDeque::new(), check: Some(check), already_read, reserved })
    }

    /// About how many bytes it needs, apart from its check.
    pub(super) fn memory(&self) -> usize {
        self.reserved + self.recoder.filter_memory().saturating_sub(REWRITER)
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

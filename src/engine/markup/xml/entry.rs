//! Keeps back the URLs of a feed's entry until it is known whether the entry has an id, which may
//! come after them.

use std::ops::Range;

use super::format::Role;
use super::link::{Entry, Link};

/// The entry that is being read.
pub(super) struct OpenEntry {
    /// How many elements are around it.
    pub(super) depth: usize,
    kind: Entry,
    /// The URLs that have not been shown, as ranges of the reader's window.
    waiting: Vec<(Role, Range<usize>)>,
}

impl OpenEntry {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, kind: Entry::WithoutId, waiting: Vec::new() }
    }

    pub(super) fn add(&mut self, role: Role, span: Range<usize>) {
        self.waiting.push((role, span));
    }

    pub(super) fn found_id(&mut self) {
        self.kind = Entry::WithId;
    }

    pub(super) fn has_id(&self) -> bool {
        self.kind == Entry::WithId
    }

    /// Gives up the URLs that have waited.
    pub(super) fn links<'a>(&mut self, window: &'a [u8]) -> impl Iterator<Item = Link<'a>> {
        let entry = Some(self.kind);
        let links = self.waiting.drain(..).filter_map(|(role, span)| Link::new(role, window, span));
        links.map(move |link| Link { entry, ..link })
    }

    /// Where the first URL that waits starts. The window must be kept from there on.
    pub(super) fn start(&self) -> Option<usize> {
        self.waiting.first().map(|(_, span)| span.start)
    }

    /// The first `len` bytes of the window are gone.
    pub(super) fn forget(&mut self, len: usize) {
        if len > 0 {
            self.waiting.iter_mut().for_each(|(_, it)| *it = it.start - len..it.end - len);
        }
    }

    pub(super) fn memory(&self) -> usize {
        self.waiting.capacity() * size_of::<(Role, Range<usize>)>()
    }
}

//! Chooses how much to read from a server at once.
//!
//! Large reads are cheaper, but a client that stalls keeps its last read in memory. So reads get
//! smaller as more bodies are in transit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const LARGEST: usize = 256 << 10;
const SMALLEST: usize = 8 << 10;
/// This much is shared out among the bodies in transit.
const TOTAL: usize = 4 << 20;

static IN_TRANSIT: AtomicUsize = AtomicUsize::new(0);

/// Counts a body that takes more than one read, until it is dropped.
pub(super) struct InTransit(());

impl InTransit {
    pub(super) fn new() -> Self {
        IN_TRANSIT.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for InTransit {
    fn drop(&mut self) {
        IN_TRANSIT.fetch_sub(1, Relaxed);
    }
}

/// The most that is read at once.
pub(crate) fn read_size() -> usize {
    for_bodies(IN_TRANSIT.load(Relaxed))
}

fn for_bodies(count: usize) -> usize {
    (TOTAL >> count.next_power_of_two().ilog2()).clamp(SMALLEST, LARGEST)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_shrink_as_bodies_grow_in_number() {
        let kibibytes = [0, 16, 17, 125, 250, 100_000].map(|it| super::for_bodies(it) / 1024);
        assert_eq!(kibibytes, [256, 256, 128, 32, 16, 8]);
    }
}

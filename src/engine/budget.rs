//! One limit on the memory that all responses and request bodies may hold together.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// The default of `limits.memory`.
pub(crate) const DEFAULT_LIMIT: usize = 256 << 20;

#[derive(Debug)]
pub(crate) struct Budget {
    limit: Limit,
    used: AtomicUsize,
    /// Whether some reservation has been allowed past the limit.
    is_overdrawn: AtomicBool,
    pages_skipped: AtomicU64,
    bodies_skipped: AtomicU64,
}

#[derive(Debug)]
enum Limit {
    Bytes(AtomicUsize),
    /// This many percent of what the other users of the whole budget leave free.
    Share {
        whole: Arc<Budget>,
        percent: usize,
    },
}

/// Bytes of a budget, given back when it is dropped.
#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    has_overdraft: bool,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Self::with(Limit::Bytes(limit.into()))
    }

    /// A part of this budget that may take `percent` of what everyone else leaves free. So however
    /// many shares are full, some room is left for the next.
    pub(crate) fn share(self: &Arc<Self>, percent: usize) -> Arc<Self> {
        Self::with(Limit::Share { whole: Arc::clone(self), percent })
    }

    fn with(limit: Limit) -> Arc<Self> {
        Arc::new(Self {
            limit,
            used: 0.into(),
            is_overdrawn: false.into(),
            pages_skipped: 0.into(),
            bodies_skipped: 0.into(),
        })
    }

    /// A lower limit takes nothing back: new reservations fail until enough old ones have ended.
    pub(crate) fn set_limit(&self, limit: usize) {
        match &self.limit {
            Limit::Bytes(bytes) => bytes.store(limit, Relaxed),
            Limit::Share { whole, .. } => whole.set_limit(limit),
        }
    }

    fn limit(&self) -> usize {
        match &self.limit {
            Limit::Bytes(bytes) => bytes.load(Relaxed),
            Limit::Share { whole, percent } => {
                let others = whole.used().saturating_sub(self.used());
                whole.limit().saturating_sub(others).saturating_mul(*percent) / 100
            }
        }
    }

    /// This budget, and then each one that it is a share of.
    fn with_wholes(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |budget| match &budget.limit {
            Limit::Bytes(_) => None,
            Limit::Share { whole, .. } => Some(whole),
        })
    }

    fn take(&self, bytes: usize) -> bool {
        let limit = self.limit();
        let grown = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= limit);
        if self.used.fetch_update(Relaxed, Relaxed, grown).is_err() {
            return false;
        }
        let is_refused = matches!(&self.limit, Limit::Share { whole, .. } if !whole.take(bytes));
        if is_refused {
            self.used.fetch_sub(bytes, Relaxed);
        }
        !is_refused
    }

    fn give_back(&self, bytes: usize) {
        self.with_wholes().for_each(|budget| _ = budget.used.fetch_sub(bytes, Relaxed));
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Whether seven eighths of the budget would still be free if `bytes` more were reserved.
    pub(crate) fn has_plenty_for(&self, bytes: usize) -> bool {
        self.used().saturating_add(bytes) <= self.limit() / 8
    }

    /// Reserves `bytes`. Returns `None` if that many are not free.
    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let mut reservation =
            Reservation { budget: Arc::clone(self), bytes: 0, has_overdraft: false };
        reservation.resize(bytes).then_some(reservation)
    }

    /// How many responses went out without their full check or edit, for lack of memory.
    pub(crate) fn pages_skipped(&self) -> u64 {
        self.pages_skipped.load(Relaxed)
    }

    pub(crate) fn skip_page(&self) {
        self.with_wholes().for_each(|budget| _ = budget.pages_skipped.fetch_add(1, Relaxed));
    }

    /// How many request bodies were streamed instead of buffered, for lack of memory.
    pub(crate) fn bodies_skipped(&self) -> u64 {
        self.bodies_skipped.load(Relaxed)
    }

    pub(crate) fn skip_body(&self) {
        self.with_wholes().for_each(|budget| _ = budget.bodies_skipped.fetch_add(1, Relaxed));
    }
}

impl Reservation {
    /// Returns false, and changes nothing, if the budget has no room to grow. Shrinking always
    /// works.
    pub(crate) fn resize(&mut self, bytes: usize) -> bool {
        if bytes < self.bytes {
            self.budget.give_back(self.bytes - bytes);
        } else if bytes > self.bytes && !self.budget.take(bytes - self.bytes) {
            return false;
        }
        self.bytes = bytes;
        true
    }

    /// Like [`resize`](Self::resize), but one reservation at a time may go past the limit. So when
    /// several need more before they can finish, one of them always can, and then frees its share.
    pub(crate) fn overdraw(&mut self, bytes: usize) -> bool {
        if self.resize(bytes) {
            return true;
        }
        self.has_overdraft = self.has_overdraft || !self.budget.is_overdrawn.swap(true, Relaxed);
        if self.has_overdraft {
            let more = bytes - std::mem::replace(&mut self.bytes, bytes);
            self.budget.with_wholes().for_each(|budget| _ = budget.used.fetch_add(more, Relaxed));
        }
        self.has_overdraft
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.budget
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
        if self.has_overdraft {
            self.budget.is_overdrawn.store(false, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Budget;

    #[test]
    fn reservations_share_the_limit_and_give_it_back() {
        let budget = Budget::new(100);
        let mut first = budget.reserve(60).unwrap();
        assert!(budget.reserve(41).is_none() && budget.reserve(usize::MAX).is_none());
        let second = budget.reserve(40).unwrap();
        assert!(!first.resize(61));
        budget.set_limit(10);
        assert!(first.resize(50));
        assert_eq!(budget.used(), 90);
        drop((first, second));
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn full_shares_leave_room_for_others() {
        let whole = Budget::new(1600);
        let [first, second] = [whole.share(75), whole.share(75)];
        let uploads = first.share(25);
        assert!(uploads.reserve(301).is_none() && first.reserve(1201).is_none());
        let held = [uploads.reserve(300).unwrap(), first.reserve(900).unwrap()];
        assert!(second.reserve(301).is_none() && second.reserve(300).is_some());
        uploads.skip_body();
        assert_eq!((whole.used(), whole.bodies_skipped()), (1200, 1));
        drop(held);
        assert_eq!([&whole, &first, &uploads].map(|it| it.used()), [0; 3]);
    }
}

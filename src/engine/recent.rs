//! A set that forgets its oldest members, so that its size stays bounded.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, RandomState};

/// Remembers at least the last `capacity` members that were inserted, and at most twice as many. It
/// keeps only their hashes.
#[derive(Debug)]
pub(crate) struct RecentSet {
    capacity: usize,
    hasher: RandomState,
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl RecentSet {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, hasher: RandomState::new(), newer: HashSet::new(), older: HashSet::new() }
    }

    pub(crate) fn contains(&self, member: impl Hash) -> bool {
        let key = self.hasher.hash_one(member);
        self.newer.contains(&key) || self.older.contains(&key)
    }

    /// Adds or renews a member, and returns whether it is new.
    pub(crate) fn insert(&mut self, member: impl Hash) -> bool {
        if self.newer.len() >= self.capacity {
            self.older = std::mem::take(&mut self.newer);
        }
        let key = self.hasher.hash_one(member);
        self.newer.insert(key) && !self.older.contains(&key)
    }

    pub(crate) fn remove(&mut self, member: impl Hash) {
        let key = self.hasher.hash_one(member);
        self.newer.remove(&key);
        self.older.remove(&key);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_member_that_is_not_renewed_is_forgotten() {
        let mut set = super::RecentSet::new(2);
        assert_eq!(
            [1, 2, 3, 1, 4, 5].map(|it| set.insert(it)),
            [true, true, true, false, true, true]
        );
        set.remove(4);
        assert_eq!([1, 2, 4, 5].map(|it| set.contains(it)), [true, false, false, true]);
    }
}

//! Counts the memory that a batch uses, so that one site's flood leaves room for the other sites.

use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;

/// The batch has no room for this.
#[derive(Debug)]
pub(super) struct Full;

/// The bytes that one kind of record takes, in all and by site.
#[derive(Default)]
pub(super) struct Meter {
    total: usize,
    by_site: HashMap<String, Usage, FxBuildHasher>,
}

#[derive(Default)]
struct Usage {
    bytes: usize,
    was_refused: bool,
}

/// One site's part of a [`Meter`].
pub(super) struct Account<'a> {
    total: &'a mut usize,
    own: &'a mut Usage,
    sites: usize,
    /// A smaller budget counts as this one.
    least_budget: usize,
}

impl Meter {
    pub(super) fn total(&self) -> usize {
        self.total
    }

    pub(super) fn account(&mut self, site: &str) -> Account<'_> {
        let sites = self.by_site.len() + usize::from(!self.by_site.contains_key(site));
        let own = self.by_site.entry_ref(site).or_default();
        Account { total: &mut self.total, own, sites, least_budget: 0 }
    }

    /// The sites that lost a record for lack of room.
    pub(super) fn refused_sites(&self) -> impl Iterator<Item = &str> {
        self.by_site.iter().filter(|(_, usage)| usage.was_refused).map(|(site, _)| site.as_str())
    }
}

impl Account<'_> {
    pub(super) fn with_least_budget(self, least_budget: usize) -> Self {
        Self { least_budget, ..self }
    }

    /// A site may use whatever is left of a budget. When nothing is left, it still gets its equal
    /// share among the sites in the batch.
    pub(super) fn has_room(&self, budget: usize) -> bool {
        let budget = budget.max(self.least_budget);
        *self.total < budget || self.own.bytes < budget / self.sites
    }

    /// Like [`has_room`](Self::has_room), but a refusal is remembered.
    pub(super) fn admit(&mut self, budget: usize) -> Result<(), Full> {
        let has_room = self.has_room(budget);
        self.own.was_refused |= !has_room;
        if has_room { Ok(()) } else { Err(Full) }
    }

    pub(super) fn charge(&mut self, bytes: usize) {
        *self.total += bytes;
        self.own.bytes += bytes;
    }

    pub(super) fn refund(&mut self, bytes: usize) {
        *self.total = self.total.saturating_sub(bytes);
        self.own.bytes = self.own.bytes.saturating_sub(bytes);
    }
}

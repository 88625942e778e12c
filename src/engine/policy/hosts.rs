//! Which site answers for a host, at a cost that does not grow with the number of sites.

use rustc_hash::FxHashMap;

use super::values::HostPattern;
use crate::engine::url::host::{self, Authority};

/// Sites are known by their position in the configuration. Only that fills the index, so a fast
/// unkeyed hash is safe.
#[derive(Debug, Default)]
pub(crate) struct HostIndex {
    exact: FxHashMap<String, usize>,
    below: FxHashMap<String, usize>,
    /// The first site that wants unknown hosts.
    fallback: Option<usize>,
    sites: usize,
}

impl HostIndex {
    pub(super) fn push(&mut self, host: &str, aliases: &[HostPattern], wants_unknown: bool) {
        self.exact.insert(host.to_owned(), self.sites);
        for alias in aliases {
            let map = if alias.wildcard { &mut self.below } else { &mut self.exact };
            map.insert(alias.name.clone(), self.sites);
        }
        self.fallback = self.fallback.or(wants_unknown.then_some(self.sites));
        self.sites += 1;
    }

    /// The site for `host[:port]`. An exact name wins, then the nearest wildcard.
    pub(crate) fn find(&self, authority: &str) -> usize {
        if let Some(&site) = self.exact.get(authority) {
            return site;
        }
        let named = Authority::parse(authority).ok().and_then(|Authority { host, .. }| {
            let wildcard = || host::parents(&host).find_map(|parent| self.below.get(parent));
            self.exact.get(&*host).or_else(wildcard).copied()
        });
        named.or(self.fallback).unwrap_or(0)
    }
}

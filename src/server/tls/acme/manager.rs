//! Runs one renewal task for each name in the configuration.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::challenges::Challenges;
use super::renew::Renewer;
use super::storage::Storage;
use crate::config::{Acme, SiteConfig};
use crate::server::tls::resolver::Resolver;

pub(crate) struct AcmeManager {
    resolver: Arc<Resolver>,
    challenges: Arc<Challenges>,
    is_primary: watch::Receiver<bool>,
    running: HashMap<(String, Acme), AbortHandle>,
}

impl AcmeManager {
    pub(crate) fn new(
        resolver: Arc<Resolver>,
        challenges: Arc<Challenges>,
        is_primary: watch::Receiver<bool>,
    ) -> Self {
        Self { resolver, challenges, is_primary, running: HashMap::new() }
    }

    /// Renews these sites' names from now on, and no others. Stored certificates are in use on return.
    pub(crate) fn configure(&mut self, sites: &[SiteConfig]) {
        let is_domain = |host: &&str| !host.starts_with('[') && host.parse::<IpAddr>().is_err();
        let wanted: Vec<_> = sites
            .iter()
            .filter_map(|site| Some((site, site.acme.as_ref()?)))
            .flat_map(|(site, acme)| {
                site.exact_hosts().filter(is_domain).map(|name| (name.to_owned(), acme.clone()))
            })
            .collect();
        let (entries, names): (HashSet<_>, HashSet<_>) =
            wanted.iter().map(|entry| (entry, &entry.0)).unzip();
        for ((name, _), task) in self.running.extract_if(|entry, _| !entries.contains(entry)) {
            task.abort();
            // A name that only moves to another authority keeps its certificate until it has a new one.
            if !names.contains(&name) {
                self.resolver.forget(&name);
            }
        }
        for (name, acme) in &wanted {
            self.running.entry((name.clone(), acme.clone())).or_insert_with(|| {
                let renewer = Renewer {
                    name: name.clone(),
                    storage: Storage::open(acme),
                    acme: acme.clone(),
                    resolver: Arc::clone(&self.resolver),
                    challenges: Arc::clone(&self.challenges),
                };
                renewer.adopt_stored();
                tokio::spawn(renewer.run(self.is_primary.clone())).abort_handle()
            });
        }
    }
}

//! Keeps the certificates from PEM files current.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::certificate::Certificate;
use super::resolver::{FileTable, Resolver};
use crate::config::{PemFiles, SiteConfig, Stamp};

#[derive(Default)]
struct Loaded {
    stamps: [Option<Stamp>; 2],
    /// The last pair that worked.
    certificate: Option<Arc<Certificate>>,
}

pub(super) struct PemWatcher {
    resolver: Arc<Resolver>,
    loaded: HashMap<PemFiles, Loaded>,
}

impl PemWatcher {
    pub(super) fn new(resolver: Arc<Resolver>) -> Self {
        Self { resolver, loaded: HashMap::new() }
    }

    /// Adopts a new list of sites.
    pub(super) fn configure(&mut self, sites: &[SiteConfig]) {
        let wanted: HashSet<_> = sites.iter().flat_map(|site| &site.certificates).collect();
        self.loaded.retain(|files, _| wanted.contains(files));
        for files in wanted {
            self.loaded.entry(files.clone()).or_default();
        }
        self.read_changed();
        self.publish(sites);
    }

    pub(super) fn refresh(&mut self, sites: &[SiteConfig]) {
        if self.read_changed() {
            self.publish(sites);
        }
    }

    fn read_changed(&mut self) -> bool {
        let mut changed = false;
        for (files, loaded) in &mut self.loaded {
            let stamps = [&files.cert, &files.key].map(|path| Stamp::of(path).ok().flatten());
            if std::mem::replace(&mut loaded.stamps, stamps) == stamps {
                continue;
            }
            let file = files.cert.display();
            match Certificate::read(files) {
                Ok(certificate) => {
                    if loaded.certificate.replace(certificate).is_some() {
                        tracing::info!(%file, "certificate reloaded");
                    }
                    changed = true;
                }
                // A renewal writes its two files one after the other, so this may pass by itself.
                Err(cause) => tracing::warn!(%file, %cause, "keeping the previous certificate"),
            }
        }
        changed
    }

    fn publish(&self, sites: &[SiteConfig]) {
        let mut table = FileTable::default();
        let mut listed = HashSet::new();
        for site in sites {
            let loaded = |files| Some((files, self.loaded.get(files)?.certificate.as_ref()?));
            let own: Vec<_> = site.certificates.iter().filter_map(loaded).collect();
            for &(_, certificate) in own.iter().filter(|(files, _)| listed.insert(*files)) {
                table.all.push((site.policy.host().to_owned(), Arc::clone(certificate)));
                for name in &certificate.names {
                    table.by_name.entry(name.clone()).or_insert_with(|| Arc::clone(certificate));
                }
            }
            // For its own hosts, a site's certificate goes before another site's that names them too.
            for host in site.exact_hosts() {
                match own.iter().find(|(_, certificate)| certificate.covers(host)) {
                    Some((_, certificate)) => {
                        drop(table.by_name.insert(host.to_owned(), Arc::clone(certificate)))
                    }
                    None if own.is_empty() || site.acme.is_some() => {}
                    None => {
                        tracing::warn!(%host, "none of the site's certificates names this host, so https visitors get a warning")
                    }
                }
            }
        }
        self.resolver.from_files.store(Arc::new(table));
    }
}

//! The thread that reads, orders and stores certificates, so that a slow disk delays no visitor.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};

use super::acme::{AcmeManager, Challenges};
use super::files::PemWatcher;
use super::resolver::Resolver;
use crate::config::SiteConfig;

const CHECK_FILES_EVERY: Duration = Duration::from_secs(1);

/// Keeps a [`Resolver`] supplied, until it is dropped.
pub(crate) struct CertificateKeeper(mpsc::Sender<(Vec<SiteConfig>, oneshot::Sender<()>)>);

impl CertificateKeeper {
    /// Certificates are ordered only while `is_primary` is true.
    pub(crate) fn start(
        resolver: &Arc<Resolver>,
        challenges: &Arc<Challenges>,
        is_primary: watch::Receiver<bool>,
    ) -> io::Result<Self> {
        let mut files = PemWatcher::new(Arc::clone(resolver));
        let mut acme = AcmeManager::new(Arc::clone(resolver), Arc::clone(challenges), is_primary);
        let (sender, mut updates) = mpsc::channel::<(Vec<_>, oneshot::Sender<()>)>(1);
        let work = async move {
            let mut sites = Vec::new();
            loop {
                match tokio::time::timeout(CHECK_FILES_EVERY, updates.recv()).await {
                    Ok(Some((new, done))) => {
                        sites = new;
                        files.configure(&sites);
                        acme.configure(&sites);
                        let _ = done.send(());
                    }
                    Ok(None) => return,
                    Err(_) => files.refresh(&sites),
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let thread = std::thread::Builder::new().name("certificates".into());
        thread.spawn(move || runtime.block_on(work))?;
        Ok(Self(sender))
    }

    /// Switches to these sites. On return, their certificates that are on disk are in use.
    pub(crate) async fn configure(&self, sites: &[SiteConfig]) {
        let (done, is_done) = oneshot::channel();
        let _ = self.0.send((sites.to_vec(), done)).await;
        let _ = is_done.await;
    }
}

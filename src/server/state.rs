//! What all threads share, and the part of it that a reload replaces.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::{Mutex, RwLock, watch};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::descriptors::Descriptors;
use super::outputs::Outputs;
use super::tls::Resolver;
use crate::proxy::Sites;
use crate::server::tls::Challenges;

pub(crate) struct Shared {
    pub(super) live: ArcSwap<Sites>,
    /// What the last reload refused, and why: a site's map, or with `None` the whole configuration.
    pub(super) refusals: ArcSwap<Vec<(Option<String>, String)>>,
    /// Held by a reload and by an edit, since each builds on the configuration that is running.
    pub(super) configuring: Mutex<()>,
    pub(super) outputs: Arc<Outputs>,
    pub(super) tls: TlsAcceptor,
    pub(super) resolver: Arc<Resolver>,
    pub(super) challenges: Arc<Challenges>,
    /// Cancelled once the server has begun to stop.
    pub(super) drain: CancellationToken,
    pub(super) descriptors: Descriptors,
    /// During an upgrade there are two processes. Only the one in which this is true may order
    /// certificates or send alerts.
    pub(super) is_primary: watch::Sender<bool>,
    /// Each courier holds it for reading while it works on an alert.
    pub(super) sending_alerts: Arc<RwLock<()>>,
}

impl Shared {
    pub(super) fn sites(&self) -> Arc<Sites> {
        self.live.load_full()
    }

    pub(super) fn is_primary(&self) -> bool {
        *self.is_primary.borrow()
    }

    /// `limits.connections`, or fewer if file descriptors are short.
    pub(super) fn connection_limit(&self) -> usize {
        self.live.load().config.limits.connections.min(self.descriptors.connections)
    }
}

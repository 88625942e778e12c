//! What all threads share, and the part of it that a reload replaces.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::descriptors::Descriptors;
use super::outputs::Outputs;
use crate::proxy::Sites;
use crate::server::tls::Challenges;

pub(super) struct Shared {
    pub(super) live: ArcSwap<Sites>,
    /// What the last reload refused, and why: a site's map, or with `None` the whole configuration.
    pub(super) refusals: ArcSwap<Vec<(Option<String>, String)>>,
    /// Held by a reload and by an edit, since each builds on the configuration that is running.
    pub(super) configuring: tokio::sync::Mutex<()>,
    pub(super) outputs: Arc<Outputs>,
    pub(super) tls: TlsAcceptor,
    pub(super) challenges: Arc<Challenges>,
    /// Cancelled once the server has begun to stop.
    pub(super) drain: CancellationToken,
    pub(super) descriptors: Descriptors,
}

impl Shared {
    /// `limits.connections`, or fewer if file descriptors are short.
    pub(super) fn connection_limit(&self) -> usize {
        self.live.load().config.limits.connections.min(self.descriptors.connections)
    }
}

//! How many clients the limit on open files has room for.

use crate::config::{Config, Limits};

/// Descriptors kept back for logs, the database, certificates, DNS and the admin listener's
/// clients.
const RESERVED: usize = 48;
const PER_WORKER: usize = 4;
/// A listener is open twice, so that it can be handed over.
const PER_LISTENER: usize = 2;
const MAX_REFUSALS: usize = 256;
/// With room for this many clients, falling short of the default limit is no cause for a warning.
const PLENTY: usize = 4096;

pub(super) struct Descriptors {
    limit: usize,
    /// How many clients fit. Each needs a second descriptor, for the origin.
    pub(super) connections: usize,
    /// How many connections over the limit can be told so at once.
    pub(super) refusals: usize,
}

impl Descriptors {
    /// Raises the soft limit, usually 1,024, to the hard one.
    pub(super) fn claim(config: &Config) -> std::io::Result<Self> {
        let limit = usize::try_from(rlimit::increase_nofile_limit(u64::MAX)?).unwrap_or(usize::MAX);
        let server = &config.server;
        let (listeners, refusals) =
            (server.listen.len() + server.listen_tls.len(), MAX_REFUSALS.min(limit / 16));
        let reserved = RESERVED + PER_WORKER * server.workers + PER_LISTENER * listeners + refusals;
        Ok(Self { limit, connections: (limit.saturating_sub(reserved) / 2).max(1), refusals })
    }

    /// Logs a message if there is no room for `limits.connections`.
    pub(super) fn log_shortfall(&self, limits: &Limits) {
        let (Self { limit, connections, .. }, wanted) = (self, limits.connections);
        if *connections >= wanted {
            return;
        }
        let message = format_args!(
            "the limit of {limit} open files leaves room for {connections} connections, not the \
             {wanted} of limits.connections; raise it (LimitNOFILE, ulimit -n) to {}",
            limit.saturating_add(2 * (wanted - connections) + MAX_REFUSALS)
        );
        if *connections >= PLENTY && wanted == Limits::default().connections {
            tracing::info!("{message}");
        } else {
            tracing::warn!("{message}");
        }
    }
}

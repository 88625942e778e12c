//! One client connection, as its requests see it.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use http::HeaderValue;
use prometheus_client::metrics::gauge::Gauge;

use super::activity::Activity;
use super::state::Shared;
use crate::config::Limits;

pub(super) struct Connection {
    /// A number that no other connection of this process has.
    pub(super) id: u64,
    pub(super) shared: Arc<Shared>,
    pub(super) peer: Peer,
    pub(super) activity: Activity,
    pub(super) _seat: Seat,
}

impl Connection {
    pub(super) fn limits(&self) -> Limits {
        self.shared.live.load().config.limits
    }
}

/// Where a connection came in.
#[derive(Clone, Copy)]
pub(super) struct Entrance {
    pub(super) tls: bool,
    pub(super) port: u16,
}

/// Who is at the other end: the socket's peer, or the client that a PROXY header names.
pub(super) struct Peer {
    pub(super) address: IpAddr,
    /// `address` as a header value.
    pub(super) text: HeaderValue,
    /// Whether the visitor used TLS, if the listener or a PROXY header tells.
    pub(super) https: Option<bool>,
    /// The port that was connected to: the listener's, or the destination in a PROXY header.
    pub(super) port: u16,
    /// The trusted peer that sent a PROXY header.
    pub(super) balancer: Option<IpAddr>,
}

/// Counts one open connection towards its worker's load, until it is dropped.
pub(super) struct Seat(Arc<AtomicUsize>, Gauge);

impl Seat {
    pub(super) fn take(load: &Arc<AtomicUsize>, metric: &Gauge) -> Self {
        load.fetch_add(1, Relaxed);
        metric.inc();
        Self(Arc::clone(load), metric.clone())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
        self.1.dec();
    }
}

/// Counts a request as running, from its head to the end of its response.
pub(super) struct InFlight(Arc<Connection>);

impl InFlight {
    pub(super) fn new(connection: &Arc<Connection>) -> Self {
        connection.activity.request_began();
        Self(Arc::clone(connection))
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.0
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.activity.request_ended();
    }
}

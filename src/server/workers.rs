//! The threads that serve, each with a runtime of its own.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle};

use super::connection::{Entrance, Seat};
use super::protocol;
use super::state::Shared;

pub(super) struct Workers {
    shared: Arc<Shared>,
    all: Vec<(Handle, Arc<AtomicUsize>)>,
}

impl Workers {
    pub(super) fn start(shared: &Arc<Shared>, count: usize) -> io::Result<Self> {
        let start = |index| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let handle = runtime.handle().clone();
            let thread = std::thread::Builder::new().name(format!("worker-{index}"));
            thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
            Ok((handle, Arc::default()))
        };
        Ok(Self {
            shared: Arc::clone(shared),
            all: (0..count).map(start).collect::<io::Result<_>>()?,
        })
    }

    pub(super) fn connections(&self) -> usize {
        self.all.iter().map(|(_, load)| load.load(Relaxed)).sum()
    }

    /// Gives a non-blocking socket to the worker that has the fewest connections.
    pub(super) fn assign(&self, socket: std::net::TcpStream, peer: IpAddr, entrance: Entrance) {
        let Some((runtime, load)) = self.all.iter().min_by_key(|(_, load)| load.load(Relaxed))
        else {
            return;
        };
        let socket = {
            let _in_worker = runtime.enter();
            TcpStream::from_std(socket)
        };
        if let Ok(socket) = socket {
            let seat = Seat::take(load, &self.shared.outputs.metrics.connections);
            runtime.spawn(protocol::serve(Arc::clone(&self.shared), socket, peer, entrance, seat));
        }
    }
}

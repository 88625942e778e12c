//! Listening sockets, and accepting from them.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use super::connection::Entrance;
use super::handover::Listener;
use super::protocol;
use super::state::Shared;
use super::workers::Workers;
use crate::server::telemetry::Occasional;

const BACKLOG: i32 = 4096;
/// The pause when accepting fails, as it does without a free file descriptor.
const BACK_OFF: Duration = Duration::from_millis(50);

/// A listener for each address: the one `inherited` from the previous process, or else a new one.
pub(super) fn open_all(
    addresses: &[SocketAddr],
    mut inherited: Vec<Listener>,
) -> io::Result<Vec<Listener>> {
    let open = |&address: &SocketAddr| {
        let is_same = |(configured, socket): &Listener| {
            *configured == address || socket.local_addr().is_ok_and(|it| it == address)
        };
        match inherited.iter().position(is_same) {
            Some(index) => Ok((address, inherited.remove(index).1)),
            None => Ok((address, bind(address, addresses)?)),
        }
    };
    addresses.iter().map(open).collect()
}

/// `[::]` takes IPv4 too, unless one of the `others` has IPv4 on the same port.
fn bind(address: SocketAddr, others: &[SocketAddr]) -> io::Result<std::net::TcpListener> {
    let open = || {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(
                others.iter().any(|other| other.is_ipv4() && other.port() == address.port()),
            )?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    };
    open().map_err(|cause: io::Error| {
        let hint = match cause.kind() {
            io::ErrorKind::AddrInUse => "; stop the program that has this port, or choose another",
            io::ErrorKind::PermissionDenied => {
                "; ports below 1024 need root or CAP_NET_BIND_SERVICE"
            }
            _ => "",
        };
        io::Error::new(cause.kind(), format!("cannot listen on {address}: {cause}{hint}"))
    })
}

/// Takes connections from listeners and gives them to the workers.
pub(super) struct Acceptor {
    shared: Arc<Shared>,
    pub(super) workers: Workers,
    refusals: Arc<Semaphore>,
    warning: Occasional,
}

impl Acceptor {
    pub(super) fn new(shared: &Arc<Shared>, workers: Workers) -> Arc<Self> {
        let refusals = Arc::new(Semaphore::new(shared.descriptors.refusals));
        Arc::new(Self {
            shared: Arc::clone(shared),
            workers,
            refusals,
            warning: Occasional::default(),
        })
    }

    /// Ends when a drain begins.
    pub(super) async fn run(self: Arc<Self>, listener: TcpListener, entrance: Entrance) {
        loop {
            let accepted = tokio::select! {
                biased;
                () = self.shared.drain.cancelled() => break,
                accepted = listener.accept() => accepted,
            };
            match accepted.and_then(|(socket, peer)| Ok((socket.into_std()?, peer))) {
                Ok((socket, _)) if self.workers.connections() >= self.shared.connection_limit() => {
                    self.refuse(socket, entrance);
                }
                Ok((socket, peer)) => self.assign(socket, peer, entrance),
                Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(cause) => {
                    self.warning.warn(format_args!("accepting is slowed: {cause}"));
                    tokio::time::sleep(BACK_OFF).await;
                }
            }
        }
        // The kernel may have accepted more connections already. Closing the listener would reset
        // them, so they are served.
        let Ok(listener) = listener.into_std() else { return };
        for (socket, peer) in std::iter::from_fn(|| listener.accept().ok()).take(BACKLOG as usize) {
            if socket.set_nonblocking(true).is_ok() {
                self.assign(socket, peer, entrance);
            }
        }
    }

    fn assign(&self, socket: std::net::TcpStream, peer: SocketAddr, entrance: Entrance) {
        if socket.set_nodelay(true).is_ok() {
            self.workers.assign(socket, peer.ip(), entrance);
        }
    }

    /// Plain clients get 503. TLS clients are closed without a handshake, which would cost too much.
    fn refuse(&self, mut socket: std::net::TcpStream, entrance: Entrance) {
        self.shared.outputs.metrics.connections_refused.inc();
        self.warning.warn(
            match self.shared.connection_limit() == self.shared.descriptors.connections {
                true => "refusing connections: the limit on open files has no room for more",
                false => "refusing connections: limits.connections is reached",
            },
        );
        if entrance.tls {
            return;
        }
        // The answer arrives safely only if canonry waits for the client to close, and that takes a
        // descriptor. If none is spare, it is written without waiting.
        let Ok(permit) = Arc::clone(&self.refusals).try_acquire_owned() else {
            return drop(socket.write(protocol::FULL));
        };
        if let Ok(socket) = TcpStream::from_std(socket) {
            tokio::spawn(async move {
                protocol::refuse(socket).await;
                drop(permit);
            });
        }
    }
}

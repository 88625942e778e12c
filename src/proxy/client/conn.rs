//! One connection to a server. It has no task of its own: whoever waits for it polls it.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::task::unconstrained;

use super::socket::{Flags, Socket, Wire};
use super::timer::LazyTimer;
use super::upload::Upload;

const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_FIELDS: usize = 500;

/// Which requests may use a connection next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PoolKey {
    pub(super) server: u64,
    /// Set if only the requests of one client connection may use it.
    pub(super) owner: Option<u64>,
}

pub(super) struct Conn {
    pub(super) sender: SendRequest<Upload>,
    http: Connection<TokioIo<Wire>, Upload>,
    /// Whether hyper has finished with the socket, because it closed or was upgraded.
    has_ended: bool,
    flags: Arc<Flags>,
    pub(super) timer: LazyTimer,
    pub(super) pool: PoolKey,
    /// Zero if the connection is not to be used again.
    pub(super) idle_timeout: Duration,
}

impl Conn {
    pub(super) async fn new(
        socket: Box<dyn Socket>,
        server: u64,
        idle_timeout: Duration,
    ) -> hyper::Result<Box<Self>> {
        let wire = Wire::new(socket);
        let flags = Arc::clone(&wire.flags);
        let (sender, http) = Builder::new()
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_HEAD_BYTES)
            .max_headers(MAX_FIELDS)
            .handshake(TokioIo::new(wire))
            .await?;
        Ok(Box::new(Self {
            sender,
            http,
            has_ended: false,
            flags,
            timer: LazyTimer::default(),
            pool: PoolKey { server, owner: None },
            idle_timeout,
        }))
    }

    /// Lets hyper write and read what it can. hyper reports a failure through the response or its body.
    pub(super) fn drive(&mut self, cx: &mut Context<'_>) {
        self.has_ended = self.has_ended || Pin::new(&mut self.http).poll(cx).is_ready();
    }

    /// The socket, and the bytes that hyper has read but not used.
    pub(super) fn into_socket(self) -> Tunnel {
        let parts = self.http.into_parts();
        (parts.io.into_inner().socket.into_inner(), parts.read_buf)
    }

    /// Has the next read send a TCP acknowledgement.
    pub(super) fn ask_for_quickack(&self) {
        self.flags.wants_quickack.store(true, Relaxed);
    }

    /// Whether the server sent a `Content-Length` with the response that has just come.
    pub(super) fn take_saw_length(&self) -> bool {
        self.flags.saw_length.swap(false, Relaxed)
    }

    /// Whether it can take a request: the last exchange is over, and the server has neither closed the
    /// connection nor sent anything unasked, as far as is known.
    pub(super) fn is_idle(&mut self) -> bool {
        let check = poll_fn(|cx| {
            self.drive(cx);
            (!self.has_ended && self.sender.is_ready()).into()
        });
        // Without `unconstrained`, a task that has run for long would find every socket silent.
        pin!(unconstrained(check)).poll(&mut Context::from_waker(Waker::noop())) == true.into()
    }
}

type Tunnel = (Box<dyn Socket>, Bytes);

/// On a 101 response: its connection. It is shared only because extensions must be `Clone`.
#[derive(Clone)]
pub(crate) struct Upgraded(Arc<Mutex<Option<Tunnel>>>);

impl Upgraded {
    pub(super) fn new(conn: Conn) -> Self {
        Self(Arc::new(Mutex::new(Some(conn.into_socket()))))
    }

    /// The socket, and the bytes that came behind the response's head.
    pub(crate) fn take(self) -> Option<Tunnel> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

//! Upgrading without a gap: the running process starts the binary anew and passes it the listeners.
//!
//! The two talk over a socket pair, which is the new process's standard input:
//!
//! 1. The old one sends a fixed-size record for each listener, with its descriptor attached
//!    (`SCM_RIGHTS`), and then a record without one.
//! 2. The new one does everything that can fail, and sends one byte.
//! 3. The old one stops accepting, ordering certificates and alerting, and closes the socket.
//! 4. The new one sees that, and begins to accept. Meanwhile, clients wait in the kernel's backlog.
//!
//! Different versions speak this to each other, so it must not change.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::process::{Child, Command};

/// Set for a process that is to receive its listeners.
const VARIABLE: &str = "CANONRY_HANDOVER";
/// A record is the listener's address as it was configured, padded with spaces.
const RECORD: usize = 64;
/// How long the new process has to become ready.
const START_TIME: Duration = Duration::from_secs(60);

/// A listening socket, and its address in the configuration, where the port may be 0.
pub(super) type Listener = (SocketAddr, TcpListener);

/// The new process, seen from the old. Dropping it before `release` kills it.
pub(super) struct Successor {
    child: Child,
    channel: tokio::net::UnixStream,
}

impl Successor {
    /// Runs this process's command line again, and waits until that is ready to serve.
    pub(super) async fn start(listeners: &[Listener]) -> io::Result<Self> {
        if std::process::id() == 1 {
            return Err(io::Error::other(
                "canonry is process 1, so its container would end with it; replace the container instead",
            ));
        }
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let channel = tokio::net::UnixStream::from_std(ours)?;
        // The binary may be on a slow disk, and this thread must go on accepting connections.
        let start = move || Ok::<_, io::Error>(Self { child: spawn(theirs)?, channel });
        let mut this = tokio::task::spawn_blocking(start).await??;
        match tokio::time::timeout(START_TIME, this.pass(listeners)).await {
            Ok(Ok(())) => Ok(this),
            Ok(Err(_)) => Err(io::Error::other("the new process ended; its own message says why")),
            Err(_) => Err(io::Error::other(format!(
                "the new process was not ready within {}",
                humantime::format_duration(START_TIME)
            ))),
        }
    }

    async fn pass(&mut self, listeners: &[Listener]) -> io::Result<()> {
        for (address, socket) in listeners {
            let send = || send_listener(&self.channel, *address, socket);
            self.channel.async_io(Interest::WRITABLE, send).await?;
        }
        self.channel.write_all(&[b' '; RECORD]).await?;
        self.channel.read_u8().await.map(drop)
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id().unwrap_or(0)
    }

    /// Lets the new process take over.
    pub(super) fn release(self) {
        // Dropping the handle would kill the process.
        std::mem::forget(self.child);
    }
}

/// Starts the program by its name and not by the running file's path, since that file may have been
/// replaced.
fn spawn(channel: UnixStream) -> io::Result<Child> {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    let mut command = Command::new(&program);
    command.args(arguments).env(VARIABLE, "1").stdin(OwnedFd::from(channel)).kill_on_drop(true);
    command.spawn().map_err(|cause| {
        io::Error::new(cause.kind(), format!("cannot run {}: {cause}", program.display()))
    })
}

fn send_listener(channel: impl AsFd, address: SocketAddr, socket: &TcpListener) -> io::Result<()> {
    let (record, descriptors) = (format!("{address:RECORD$}"), [socket.as_fd()]);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(channel, &[IoSlice::new(record.as_bytes())], &mut control, SendFlags::empty())?;
    Ok(())
}

/// The old process, seen from the new.
pub(super) struct Predecessor(UnixStream);

impl Predecessor {
    /// The process that started this one to take over, if one did, and its listeners.
    pub(super) fn find() -> io::Result<(Option<Self>, Vec<Listener>)> {
        if std::env::var_os(VARIABLE).is_none() {
            return Ok((None, Vec::new()));
        }
        let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let listeners = std::iter::from_fn(|| receive_listener(&channel).transpose());
        let listeners = listeners.collect::<io::Result<_>>().map_err(|cause| {
            io::Error::other(format!("{VARIABLE} is set, but no listeners arrive: {cause}"))
        })?;
        Ok((Some(Self(channel)), listeners))
    }

    /// Says that this process is ready, and waits until the old one has stepped back or is gone.
    pub(super) fn relieve(mut self) {
        let _ = self.0.write_all(b"R").and_then(|()| self.0.read_to_end(&mut Vec::new()));
    }
}

fn receive_listener(channel: &UnixStream) -> io::Result<Option<Listener>> {
    let mut record = [0; RECORD];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(channel, &mut [IoSliceMut::new(&mut record)], &mut control, RecvFlags::WAITALL)?;
    let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() else {
        return Ok(None);
    };
    let Some(socket) = descriptors.next() else { return Ok(None) };
    // Without this, an alert's command and the next upgrade would inherit the socket.
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    let address = String::from_utf8_lossy(&record).trim_end().parse().map_err(io::Error::other)?;
    Ok(Some((address, socket.into())))
}

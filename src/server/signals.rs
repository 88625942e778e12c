//! The signals that control the proxy.

use std::io;

use futures_util::stream::{FuturesUnordered, StreamExt};
use rustix::process;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub(super) enum Command {
    Stop,
    Reload,
    ReopenLog,
    Upgrade,
}

impl Command {
    /// Passes the command on to another canonry process.
    pub(super) fn send_to(self, process: u32) {
        let signal = match self {
            Self::Stop => process::Signal::TERM,
            Self::Reload => process::Signal::HUP,
            Self::ReopenLog => process::Signal::USR1,
            Self::Upgrade => process::Signal::USR2,
        };
        if let Some(process) = i32::try_from(process).ok().and_then(process::Pid::from_raw) {
            let _ = process::kill_process(process, signal);
        }
    }
}

/// Each signal is kept until it is asked for.
pub(super) struct Signals {
    stop: Vec<Signal>,
    hangup: Signal,
    user1: Signal,
    user2: Signal,
}

impl Signals {
    pub(super) fn listen() -> io::Result<Self> {
        Ok(Self {
            stop: Vec::new(),
            hangup: signal(SignalKind::hangup())?,
            user1: signal(SignalKind::user_defined1())?,
            user2: signal(SignalKind::user_defined2())?,
        })
    }

    /// Until this is called, SIGTERM and SIGINT end the process at once.
    pub(super) fn listen_for_stop(&mut self) -> io::Result<()> {
        self.stop = vec![signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        Ok(())
    }

    pub(super) async fn next(&mut self) -> Command {
        tokio::select! {
            biased;
            () = any(&mut self.stop) => Command::Stop,
            _ = self.hangup.recv() => Command::Reload,
            _ = self.user1.recv() => Command::ReopenLog,
            _ = self.user2.recv() => Command::Upgrade,
        }
    }

    /// Waits for SIGTERM or SIGINT. Other signals are kept for `next`.
    pub(super) async fn stop(&mut self) {
        any(&mut self.stop).await;
    }
}

async fn any(signals: &mut [Signal]) {
    FuturesUnordered::from_iter(signals.iter_mut().map(Signal::recv)).next().await;
}

//! The signals that control the proxy.

use std::io;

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

/// The signals other than those that stop the process. Each is kept until it is asked for.
pub(super) struct Commands {
    hangup: Signal,
    user1: Signal,
    user2: Signal,
}

impl Commands {
    pub(super) fn listen() -> io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            user1: signal(SignalKind::user_defined1())?,
            user2: signal(SignalKind::user_defined2())?,
        })
    }
}

pub(super) struct Signals {
    stop: [Signal; 2],
    commands: Commands,
}

impl Signals {
    /// Until this is called, SIGTERM and SIGINT end the process at once.
    pub(super) fn listen(commands: Commands) -> io::Result<Self> {
        let stop = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        Ok(Self { stop, commands })
    }

    pub(super) async fn next(&mut self) -> Command {
        tokio::select! {
            biased;
            () = either(&mut self.stop) => Command::Stop,
            _ = self.commands.hangup.recv() => Command::Reload,
            _ = self.commands.user1.recv() => Command::ReopenLog,
            _ = self.commands.user2.recv() => Command::Upgrade,
        }
    }

    /// Waits for SIGTERM or SIGINT. Other signals are kept for `next`.
    pub(super) async fn stop(&mut self) {
        either(&mut self.stop).await;
    }
}

async fn either([first, second]: &mut [Signal; 2]) {
    tokio::select! {
        _ = first.recv() => {}
        _ = second.recv() => {}
    }
}

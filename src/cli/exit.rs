//! The three exit codes, and messages on stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::config::ConfigError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Clean,
    /// Findings, or bad input lines.
    Findings,
}

pub(super) fn code(outcome: anyhow::Result<Exit>) -> ExitCode {
    let is_broken_pipe = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    };
    match outcome {
        Ok(Exit::Clean) => ExitCode::SUCCESS,
        Ok(Exit::Findings) => ExitCode::from(1),
        // `canonry … | head` is no failure.
        Err(error) if error.chain().any(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            let label = if error.is::<ConfigError>() { "" } else { "error: " };
            tell(format_args!("{label}{error:#}"));
            ExitCode::from(2)
        }
    }
}

/// Like `eprintln!`, which would panic on a closed stderr.
pub(super) fn tell(message: impl Display) {
    // Standard error has no buffer, so each piece of a format would be a write of its own.
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

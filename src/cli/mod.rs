//! The command line: one file per command.

mod args;
mod check;
mod exit;
mod explain;
mod generate;
mod input;
mod normalize;

use std::process::ExitCode;

use clap::Parser;

use args::{Cli, Command};
use exit::Exit;

/// Runs the `canonry` command. Not part of the supported API.
pub fn main() -> ExitCode {
    exit::code(match Cli::parse().command {
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Normalize(args) => normalize::run(args),
        Command::Generate(args) => generate::run(args),
    })
}

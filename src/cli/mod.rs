//! The command line: one file per command.

mod args;
mod audit;
mod check;
mod demo;
mod exit;
mod explain;
mod generate;
mod init;
mod input;
mod normalize;
mod probe;
mod report;
mod request;
mod serve;

use std::process::ExitCode;

use clap::Parser;

use args::{Cli, Command};

/// Runs the `canonry` command. Not part of the supported API.
pub fn main() -> ExitCode {
    exit::code(match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Init(args) => init::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Report(args) => report::run(args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Normalize(args) => normalize::run(args),
        Command::Generate(args) => generate::run(args),
    })
}

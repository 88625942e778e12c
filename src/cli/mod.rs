//! The command line: one file per command.

mod alert;
mod args;
mod audit;
mod check;
mod demo;
mod exit;
mod explain;
mod export;
mod generate;
mod import;
mod init;
mod input;
mod matching;
mod normalize;
mod probe;
mod recheck;
mod report;
mod request;
mod serve;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Gives every page of a site one URL.
#[derive(Parser)]
#[command(
    name = "canonry",
    version,
    after_help = "Exit status: 0 clean, 1 findings or bad input lines, 2 usage or configuration error."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the proxy
    Serve(serve::Args),
    /// Check sites from outside in rounds, with alerts and the dashboard, and proxy nothing
    Watch(watch::Args),
    /// Run the proxy before a small built-in site with planted faults
    Demo(demo::Args),
    /// Write a commented policy file, from flags or from asking the origin
    Init(init::Args),
    /// Ask the real origin whether the policy is safe for it
    Probe(probe::Args),
    /// Show what the running proxy has found
    Report(report::Args),
    /// Send a test alert to each receiver
    Alert(alert::Args),
    /// Validate a policy file exactly as `serve` does, without opening a socket
    Check(check::Args),
    /// Show what `serve` decides for a request, and which step changed what
    Explain(explain::Args),
    /// Print a redirect map from .htaccess, _redirects, nginx or a WordPress plugin
    Import(import::Args),
    /// Print the redirects for Apache, nginx, Netlify, Cloudflare or the Redirection plugin
    Export(export::Args),
    /// Print the redirect map of a migration, by matching old pages with new ones
    Match(matching::Args),
    /// Print one normalized URL per input line, for deduplicating lists
    Normalize(normalize::Args),
    /// Check the canonical tags of files, folders or a live site
    Audit(audit::Args),
    /// Print the man page, shell completions, the policy file's JSON Schema or the WordPress plugin
    Generate(generate::Args),
}

/// Runs the `canonry` command. Not part of the supported API.
pub fn main() -> ExitCode {
    exit::code(match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Init(args) => init::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Report(args) => report::run(args),
        Command::Alert(args) => alert::run(args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Import(args) => import::run(args),
        Command::Match(args) => matching::run(args),
        Command::Export(args) => export::run(args),
        Command::Normalize(args) => normalize::run(args),
        Command::Generate(args) => generate::run(args, Cli::command()),
    })
}

//! The commands, and the options that several share.

use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand, ValueEnum};

use super::{audit, check, demo, explain, generate, init, normalize, probe, report, serve};
use crate::config::{self, Config, Purpose};
use crate::finding::Severity;

/// Gives every page of a site one URL.
#[derive(Parser)]
#[command(
    name = "canonry",
    version,
    after_help = "Exit status: 0 clean, 1 findings or bad input lines, 2 usage or configuration error."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run the proxy
    Serve(serve::Args),
    /// Run the proxy before a small built-in site with planted faults
    Demo(demo::Args),
    /// Write a commented policy file, from flags or from asking the origin
    Init(init::Args),
    /// Ask the real origin whether the policy is safe for it
    Probe(probe::Args),
    /// Show what the running proxy has found
    Report(report::Args),
    /// Validate a policy file exactly as `serve` does, without opening a socket
    Check(check::Args),
    /// Show what `serve` decides for a request, and which step changed what
    Explain(explain::Args),
    /// Print one normalized URL per input line, for deduplicating lists
    Normalize(normalize::Args),
    /// Check the canonical tags of files, folders or a live site
    Audit(audit::Args),
    /// Print the man page, shell completions or the policy file's JSON Schema
    Generate(generate::Args),
}

#[derive(clap::Args)]
pub(super) struct ConfigArg {
    /// The policy file
    #[arg(short, long, value_name = "FILE", default_value = "canonry.toml")]
    pub(super) config: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum LineFormat {
    #[value(alias = "table")]
    Text,
    /// One object per line
    Json,
}

/// The least severity that makes the exit status 1.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum FailOn {
    Info,
    Low,
    Medium,
    High,
    #[value(alias = "none")]
    Never,
}

impl FailOn {
    pub(super) fn covers(self, severity: Severity) -> bool {
        match self {
            Self::Info => true,
            Self::Low => severity >= Severity::Low,
            Self::Medium => severity >= Severity::Medium,
            Self::High => severity >= Severity::High,
            Self::Never => false,
        }
    }
}

/// Loads a policy file and prints its warnings.
pub(super) fn load(path: &Path, purpose: Purpose) -> anyhow::Result<Config> {
    let config = config::load(path, purpose)?;
    for warning in &config.warnings {
        super::exit::tell(format_args!("{warning}\n"));
    }
    Ok(config)
}

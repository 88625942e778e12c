//! The options that several commands share.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::config::{self, Config, Purpose};
use crate::engine::finding::Severity;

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

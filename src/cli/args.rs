//! The options that several commands share.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use toml::Value;

use crate::config::{self, Config, ConfigError, Purpose};
use crate::engine::finding::Severity;
use crate::engine::policy::values::BaseUrl;
use crate::engine::url::host::www_twin;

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

/// The configuration of the site at `url`, with its `www` or bare twin as an alias. The flags become
/// a file, so that they are checked exactly like one.
pub(super) fn from_flags(
    url: &str,
    keys: &[(&str, Option<Value>)],
    purpose: Purpose,
) -> Result<Config, ConfigError> {
    let twin = url.trim().parse().ok().and_then(|url: BaseUrl| www_twin(&url.host));
    let site =
        [("site.url", Some(url.into())), ("site.aliases", Some(Vec::from_iter(twin).into()))];
    let lines =
        site.iter().chain(keys).filter_map(|(key, it)| Some(format!("{key} = {}\n", it.as_ref()?)));
    config::from_text("(flags)", &String::from_iter(lines), Path::new(""), purpose)
}

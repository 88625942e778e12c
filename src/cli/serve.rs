//! `canonry serve`

use std::path::PathBuf;

use super::args::from_flags;
use super::exit::Exit;
use crate::config::{self, Config, ConfigError, Purpose};
use crate::server;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The policy file
    #[arg(
        short,
        long,
        value_name = "FILE",
        default_value = "canonry.toml",
        conflicts_with = "site"
    )]
    config: PathBuf,
    /// Serve without a file: the canonical scheme and host. Its www or bare twin becomes an alias
    #[arg(long, value_name = "URL", requires = "origin")]
    site: Option<String>,
    /// The server behind canonry
    #[arg(long, value_name = "URL", requires = "site")]
    origin: Option<String>,
    /// An address and port for plain HTTP; may be repeated [default: 127.0.0.1:8000]
    #[arg(long, value_name = "ADDRESS", requires = "site")]
    listen: Vec<String>,
    /// Defaults and rules for a known kind of site
    #[arg(long, value_name = "NAME", requires = "site", value_parser = ["wordpress"], ignore_case = true)]
    preset: Option<String>,
    /// An address or range whose forwarded headers count; may be repeated
    #[arg(long, value_name = "ADDRESS", requires = "site", value_delimiter = ',')]
    trusted_proxy: Vec<String>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let load = move |running: Option<&Config>| args.load(running);
    server::run::<anyhow::Error>(load, server::Upgrades::Allowed, drop)?;
    Ok(Exit::Clean)
}

impl Args {
    fn load(&self, running: Option<&Config>) -> Result<Config, ConfigError> {
        let (Some(url), Some(origin)) = (&self.site, &self.origin) else {
            return config::reload(&self.config, Purpose::Serve, running);
        };
        let keys = [
            ("origin.url", Some(origin.as_str().into())),
            ("server.trusted_proxies", Some(self.trusted_proxy.clone().into())),
            ("site.preset", self.preset.as_deref().map(Into::into)),
            ("server.listen", (!self.listen.is_empty()).then(|| self.listen.clone().into())),
        ];
        from_flags(url, &keys, Purpose::Serve)
    }
}

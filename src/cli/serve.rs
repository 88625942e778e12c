//! `canonry serve`

use std::path::{Path, PathBuf};

use super::exit::Exit;
use crate::config::{self, Config, ConfigError, Purpose};
use crate::engine::policy::values::BaseUrl;
use crate::engine::url::host::www_twin;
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
    server::run::<anyhow::Error>(
        move |running| args.load(running),
        server::Upgrades::Allowed,
        drop,
    )?;
    Ok(Exit::Clean)
}

impl Args {
    fn load(&self, running: Option<&Config>) -> Result<Config, ConfigError> {
        let (Some(url), Some(origin)) = (&self.site, &self.origin) else {
            return match running {
                Some(running) => config::reload(&self.config, running),
                None => config::load(&self.config, Purpose::Serve),
            };
        };
        // The flags become a file, so that they are checked exactly like one.
        let mut text = String::new();
        let mut set = |key: &str, value: toml::Value| text.push_str(&format!("{key} = {value}\n"));
        set("site.url", url.as_str().into());
        let twin = url.parse().ok().and_then(|url: BaseUrl| www_twin(&url.host));
        set("site.aliases", Vec::from_iter(twin).into());
        set("origin.url", origin.as_str().into());
        set("server.trusted_proxies", self.trusted_proxy.clone().into());
        if let Some(preset) = &self.preset {
            set("site.preset", preset.as_str().into());
        }
        if !self.listen.is_empty() {
            set("server.listen", self.listen.clone().into());
        }
        config::from_text("(flags)", &text, Path::new(""), Purpose::Serve)
    }
}

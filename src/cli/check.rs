//! `canonry check`

use std::io::{self, Write};
use std::path::Path;

use super::args::{self, ConfigArg};
use super::exit::Exit;
use crate::config::{self, Purpose, SiteConfig};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigArg,
    /// Validate it as `watch` does. A file with [watch] and a site without [origin] always is
    #[arg(long)]
    watch: bool,
}

pub(super) fn run(Args { file, watch }: Args) -> anyhow::Result<Exit> {
    let config = match args::load(&file.config, if watch { Purpose::Watch } else { Purpose::Serve })
    {
        Err(_) if !watch && is_only_watched(&file.config) => {
            args::load(&file.config, Purpose::Watch)?
        }
        loaded => loaded?,
    };
    let sites = match &config.sites[..] {
        [site] => site.policy.origin().to_owned(),
        sites => format!("{} sites", sites.len()),
    };
    let rows = match config.sites.iter().map(|site| site.policy.map_len()).sum() {
        0 if config.sites.iter().all(|site| site.maps.is_empty()) => String::new(),
        1_usize => ", 1 map row".to_owned(),
        rows => format!(", {rows} map rows"),
    };
    writeln!(io::stdout(), "{}: ok, {sites}{rows}", file.config.display())?;
    Ok(Exit::Clean)
}

/// Whether the file has a site that can be watched but not served.
fn is_only_watched(path: &Path) -> bool {
    let has_no_proxy = |site: &SiteConfig| site.watch.is_some() && site.origin.is_none();
    config::load(path, Purpose::Inspect).is_ok_and(|config| config.sites.iter().any(has_no_proxy))
}

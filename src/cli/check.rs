//! `canonry check`

use std::io::{self, Write};

use super::args::{self, ConfigArg};
use super::exit::Exit;
use crate::config::Purpose;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigArg,
}

pub(super) fn run(Args { file }: Args) -> anyhow::Result<Exit> {
    let config = args::load(&file.config, Purpose::Serve)?;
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

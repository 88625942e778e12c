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
    writeln!(io::stdout(), "{}: ok, {sites}", file.config.display())?;
    Ok(Exit::Clean)
}

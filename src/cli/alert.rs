//! `canonry alert`

use std::io::{self, Write};

use anyhow::{bail, ensure};

use super::args::{self, ConfigArg};
use super::exit::{Exit, tell};
use super::request::block_on;
use crate::config::Purpose;
use crate::monitor::alert::{Message, send};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigArg,
    /// Send one alert to each receiver, at once
    #[arg(long, required = true)]
    test: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let config = args::load(&args.file.config, Purpose::Inspect)?;
    ensure!(
        !config.alerts.is_empty(),
        "{} has no [[alert]]; add one with `url` or `command`",
        args.file.config.display()
    );
    let mut failed = 0;
    for receiver in &config.alerts {
        let message = Message::test(config.main_site_of(receiver));
        match block_on(send(receiver, &message, config.dashboard_url.as_ref()))? {
            Ok(()) => writeln!(io::stdout(), "{}: sent", receiver.key)?,
            Err(cause) => {
                tell(format_args!("{}: {cause}", receiver.key));
                failed += 1;
            }
        }
    }
    if failed > 0 {
        bail!("{failed} of {} could not be sent", config.alerts.len());
    }
    Ok(Exit::Clean)
}

//! `canonry export`

use std::io::{self, Write};

use anyhow::{Context, bail};
use clap::ValueEnum;

use super::args::{self, ConfigArg};
use super::exit::{Exit, tell};
use crate::config::Purpose;
use crate::engine::policy::map::export::{MissingPages, System, export};
use crate::engine::policy::values::BaseUrl;
use crate::monitor::report::text::plain;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigArg,
    /// The system that is to do the redirecting
    #[arg(long, value_enum, ignore_case = true)]
    to: Format,
    /// For nginx: the part for the http block, or the one for the site's server block
    #[arg(long, value_enum, ignore_case = true)]
    part: Option<Part>,
    /// The site to export, if the policy file has several
    #[arg(long, value_name = "URL")]
    site: Option<BaseUrl>,
    /// Let each `missing` row that names one URL apply always, even if that page comes back
    #[arg(long)]
    assume_missing: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Htaccess,
    Nginx,
    Netlify,
    Cloudflare,
    Redirection,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Http,
    Server,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let system = match (args.to, args.part) {
        (Format::Nginx, Some(Part::Http)) => System::NginxHttp,
        (Format::Nginx, Some(Part::Server)) => System::NginxServer,
        (Format::Nginx, None) => {
            bail!("nginx needs two files; run this with --part http, and again with --part server")
        }
        (_, Some(_)) => bail!("--part is for nginx"),
        (Format::Htaccess, None) => System::Htaccess,
        (Format::Netlify, None) => System::Netlify,
        (Format::Cloudflare, None) => System::Cloudflare,
        (Format::Redirection, None) => System::Redirection,
    };
    let (config, name) =
        (args::load(&args.file.config, Purpose::Inspect)?, args.file.config.display());
    let site = match (&args.site, &config.sites[..]) {
        (None, [only]) => only,
        (None, sites) => bail!("{name} has {} sites; name one with --site", sites.len()),
        (Some(url), sites) => {
            let site = sites.iter().find(|it| it.policy.owns_host(&url.host));
            site.with_context(|| format!("{name} has no site {url}"))?
        }
    };
    let missing = if args.assume_missing { MissingPages::Assumed } else { MissingPages::Checked };
    let (text, losses) = export(&site.policy, &[], missing, system);
    losses.iter().for_each(|loss| tell(plain(&loss.to_string())));
    io::stdout().write_all(text.as_bytes())?;
    Ok(if losses.is_empty() { Exit::Clean } else { Exit::Findings })
}

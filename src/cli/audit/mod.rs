//! `canonry audit`: checks pages outside of live traffic.

mod diagnostic;
mod expect;
mod files;
mod live;
mod output;
mod print;
mod results;
mod saved;
mod sites;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use url::Url;

pub(super) use self::files::{address, pages_in};
use self::live::{Live, LiveArgs};
pub(super) use self::live::{is_table, progress_bar, without_credentials};
use self::output::Output;
use self::print::Format;
pub(super) use self::saved::Saved;
use self::sites::Sites;
use super::args::{FailOn, load};
use super::exit::Exit;
use crate::config::{Config, Purpose};
use crate::crawl::audit::expect::TargetPattern;
use crate::crawl::fetch::list;
use crate::engine::policy::Policy;
use crate::monitor::store::Settings;

#[derive(clap::Args)]
pub(super) struct Args {
    /// HTML files, folders of them, URLs, lists of URLs (text or CSV), or `-` for standard input
    #[arg(value_name = "TARGET", required_unless_present_any = ["crawl", "sitemap", "expect"])]
    targets: Vec<OsString>,
    /// A policy file, to compare canonicals with. A folder is then taken for the site's root
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address that the file, or the folder, is served at
    #[arg(long, value_name = "URL", value_parser = web_address)]
    url: Option<Url>,
    /// How to print the results
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
    /// The least severity that makes the exit status 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "medium", ignore_case = true)]
    fail_on: FailOn,
    /// Print one file as `repair` would serve it, and its findings on standard error
    #[arg(long)]
    fix: bool,
    /// Ask for each literal row of this redirect map, and check where it leads
    #[arg(long, value_name = "FILE", conflicts_with_all = ["fix", "url", "crawl", "sitemap", "list"])]
    expect: Option<PathBuf>,
    /// With --expect, accept this target although it is noindex: a path or URL, with * for any text
    #[arg(long, value_name = "PATH", requires = "expect")]
    allow_noindex: Vec<TargetPattern>,
    #[command(flatten)]
    live: LiveArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let config = args.config.as_deref().map(|path| load(path, Purpose::Audit)).transpose()?;
    let sites = Sites { config: config.as_ref(), is_public: args.live.public };
    if let Some(file) = &args.expect {
        let site = match &args.targets[..] {
            [] => None,
            [site] => Some(list::parse_url(&site.to_string_lossy()).map_err(anyhow::Error::msg)?),
            _ => bail!("--expect takes one site at a time"),
        };
        return expect::run(file, site, sites, &args.live, args.format, &args.allow_noindex);
    }
    if args.targets.is_empty() && config.is_none() {
        bail!("name a site by its URL, or give its policy file with --config");
    }
    let url = args.url.as_ref();
    let policy = config.as_ref().map(|config| policy_for(config, url)).transpose()?;
    let files = files::Files { policy, url };
    if args.targets.len() > 1 && (args.fix || args.url.is_some()) {
        bail!("{} takes one target at a time", if args.fix { "--fix" } else { "--url" });
    }
    let mut output =
        Output::new(args.format, config.as_ref().map(Settings::of).unwrap_or_default())?;
    let mut live = Live::new(&args.live, sites);
    if args.targets.is_empty() {
        live.take_configured(&mut output);
    }
    for target in &args.targets {
        if args.fix {
            files.fix(Path::new(target), &mut output)?;
        } else if args.url.is_some() || !live.take(Path::new(target), &mut output) {
            files.audit(Path::new(target), &mut output)?;
        }
    }
    live.audit(&mut output)?;
    match args.fix {
        true => output.finish(io::stderr(), args.fail_on),
        false => output.finish(io::stdout(), args.fail_on),
    }
}

/// The site that `url` is on, or else the first.
fn policy_for<'a>(config: &'a Config, url: Option<&Url>) -> anyhow::Result<&'a Policy> {
    let site = url.map_or(config.sites.first(), |url| config.site_of(url));
    let host = url.and_then(Url::host_str).unwrap_or_default();
    Ok(&site.with_context(|| format!("the policy file has no site at {host}"))?.policy)
}

fn web_address(text: &str) -> Result<Url, String> {
    let url = crate::engine::url::parse(text.trim()).map_err(|error| error.to_string())?;
    matches!(url.scheme(), "http" | "https").then_some(url).ok_or("not an http or https URL".into())
}

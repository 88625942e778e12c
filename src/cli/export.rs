//! `canonry export`

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, bail};
use clap::ValueEnum;

use super::args::{self, ConfigArg};
use super::exit::{Exit, tell};
use crate::config::{Config, Purpose};
use crate::engine::policy::map::export::{MissingPages, System, export};
use crate::engine::policy::values::BaseUrl;
use crate::engine::policy::{Policy, RowCells, RowOptions, Target, When};
use crate::monitor::report::text::plain;
use crate::monitor::store::{Filter, Move, Reader};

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
    let learned = learned_rows(&config, &site.policy)?;
    let (text, losses) = export(&site.policy, &learned, missing, system);
    losses.iter().for_each(|loss| tell(plain(&loss.to_string())));
    io::stdout().write_all(text.as_bytes())?;
    Ok(if losses.is_empty() { Exit::Clean } else { Exit::Findings })
}

/// The moves of a site that has `redirect.learn`, as rows for missing pages.
fn learned_rows(config: &Config, policy: &Policy) -> anyhow::Result<Vec<(Arc<str>, RowCells)>> {
    let Some(database) = config.findings.database.as_deref().filter(|_| policy.learns()) else {
        return Ok(Vec::new());
    };
    let filter = Filter { sites: vec![policy.origin().to_owned()], ..Filter::default() };
    let moves = Reader::open_or_empty(database).and_then(|reader| reader.moves(&filter));
    let moves =
        moves.with_context(|| format!("cannot read the moves in {}", database.display()))?;
    // As in the proxy, the owner's own row for a URL comes first.
    let has_row = |it: Target<'_>| {
        policy.has_row(it.path, it.query) || policy.if_missing(it).is_some_and(|row| row.is_literal)
    };
    let applies = |it: &&Move| it.holds() && !Target::parse(&it.from).is_ok_and(has_row);
    // A map would take these characters for a pattern.
    let literal = |url: &str| {
        let path = url.strip_prefix(policy.origin()).filter(|it| !it.starts_with("//"));
        path.unwrap_or(url).replace('*', "%2A").replace('{', "%7B").replace('}', "%7D")
    };
    let (name, options) =
        (Arc::<str>::from("learned"), RowOptions { when: When::Missing, ..RowOptions::default() });
    let rows = (1..).zip(moves.iter().filter(applies)).map(|(line, it)| {
        let (from, to) = (literal(&it.from), literal(&it.to));
        (Arc::clone(&name), RowCells { line, from, to, status: None, options })
    });
    Ok(rows.collect())
}

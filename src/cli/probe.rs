//! `canonry probe`

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, bail};
use serde::Serialize;
use url::Url;

use super::args::{self, ConfigArg, LineFormat};
use super::exit::Exit;
use super::request::{self, RequestArgs};
use crate::config::{self, Purpose};
use crate::crawl::fetch::{RemoteSite, list};
use crate::crawl::probe::{Probed, Topic, Verdict, probe};
use crate::monitor::report::text::{counted, plain};

/// How many unsafe URLs are spelled out for one step.
const EXAMPLES: usize = 5;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigArg,
    /// How many pages to find in each site's links and sitemaps
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..=1000))]
    sample: u16,
    /// How to print the checks
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: LineFormat,
    #[command(flatten)]
    requests: RequestArgs,
    /// More pages to ask about, as URLs or paths
    #[arg(value_name = "PAGE")]
    pages: Vec<String>,
}

#[derive(Serialize)]
struct CheckLine<'a> {
    site: &'a str,
    check: &'a str,
    url: &'a str,
    target: Option<&'a str>,
    verdict: &'static str,
    safe: bool,
    detail: &'a str,
    fix: Option<&'a str>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let config = args::load(&args.file.config, Purpose::Audit)?;
    let named = named_pages(&args.pages, &config.sites)?;
    let (mut out, mut exit) = (io::stdout().lock(), Exit::Clean);
    for (config::SiteConfig { policy, origin, .. }, named) in config.sites.iter().zip(named) {
        let name = policy.origin();
        let origin = origin
            .as_ref()
            .with_context(|| format!("{name} has no origin to ask; set origin.url"))?;
        let probed = request::block_on(async {
            let site = RemoteSite::behind(policy, origin, config.limits, &args.requests.options())?;
            probe(&site, policy, &named, args.sample.into()).await
        })?;
        let probed = probed.with_context(|| format!("cannot probe {name}"))?;
        if probed.topics.iter().any(Topic::is_unsafe) {
            exit = Exit::Findings;
        }
        match args.format {
            LineFormat::Json => print_json(name, &probed, &mut out)?,
            LineFormat::Text => {
                let pages = counted(probed.pages as u64, "page");
                writeln!(out, "{name} at {}, from {pages}", origin.address)?;
                print_text(&probed, &mut out)?;
            }
        }
    }
    Ok(exit)
}

/// Sorts the named pages by site. A bare path is asked for on every site.
fn named_pages(pages: &[String], sites: &[config::SiteConfig]) -> anyhow::Result<Vec<Vec<Url>>> {
    let mut named = vec![Vec::new(); sites.len()];
    for page in pages {
        let mut is_owned = false;
        for (site, named) in sites.iter().zip(&mut named) {
            let base = if page.starts_with('/') { site.policy.origin() } else { "" };
            let url = list::parse_url(&[base, page].concat());
            let url = url
                .map_err(anyhow::Error::msg)
                .with_context(|| format!("cannot ask about {page:?}"))?;
            if site.policy.owns(&url) {
                is_owned = true;
                named.push(url);
            }
        }
        if !is_owned {
            bail!("cannot ask about {page:?}: it is on no site of the policy");
        }
    }
    Ok(named)
}

fn print_json(site: &str, probed: &Probed, out: &mut impl Write) -> io::Result<()> {
    for topic in &probed.topics {
        for check in &topic.checks {
            let safe = !check.verdict.is_unsafe();
            let row = CheckLine {
                site,
                check: &topic.name,
                url: &check.url,
                target: check.target.as_deref(),
                verdict: check.verdict.names().0,
                safe,
                detail: &check.detail,
                fix: (check.verdict >= Verdict::Warning).then_some(&topic.fix),
            };
            writeln!(out, "{}", serde_json::to_string(&row)?)?;
        }
    }
    Ok(())
}

fn print_text(probed: &Probed, out: &mut impl Write) -> io::Result<()> {
    let width = probed.topics.iter().map(|topic| topic.name.len()).max().unwrap_or(0);
    for topic in &probed.topics {
        let mark = match topic.faults().next() {
            _ if topic.is_unsafe() => "UNSAFE",
            Some(_) => "warn",
            None => "ok",
        };
        writeln!(out, "  {mark:<6}  {:<width$}  {}", topic.name, tally(topic))?;
    }
    for topic in probed.topics.iter().filter(|it| it.faults().next().is_some()) {
        writeln!(out, "\n{}:", topic.name)?;
        let faults: Vec<_> = topic.faults().collect();
        for check in faults.iter().take(EXAMPLES) {
            let (verdict, _) = check.verdict.names();
            writeln!(out, "  {verdict}: {}\n    {}", plain(&check.url), plain(&check.detail))?;
        }
        if faults.len() > EXAMPLES {
            writeln!(out, "  and {} more; --format json lists them all", faults.len() - EXAMPLES)?;
        }
        writeln!(out, "  Lines to change:")?;
        topic.fix.lines().try_for_each(|line| writeln!(out, "    {}", plain(line)))?;
    }
    let verdict = if !probed.topics.iter().any(Topic::is_unsafe) {
        "is safe for the pages that were asked about"
    } else {
        "is not safe for this origin yet"
    };
    writeln!(out, "\nThe policy {verdict}.")
}

/// Counts the verdicts, as in "a redirect that agrees (12), not in use (3)".
fn tally(topic: &Topic) -> String {
    if let [only] = &topic.checks[..]
        && only.verdict == Verdict::Ok
    {
        return only.detail.clone();
    }
    let mut counts = BTreeMap::<_, usize>::new();
    topic.checks.iter().for_each(|check| *counts.entry(check.verdict).or_default() += 1);
    let parts =
        counts.iter().rev().map(|(verdict, count)| format!("{} ({count})", verdict.names().1));
    parts.collect::<Vec<_>>().join(", ")
}

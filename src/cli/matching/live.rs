//! Reads a side over HTTP, with the crawler of `audit`.

use std::io;

use anyhow::{Context, anyhow, bail};
use indicatif::ProgressBar;
use url::Url;

use super::side::Side;
use crate::cli::audit::progress_bar;
use crate::cli::exit::tell;
use crate::cli::request::{CrawlArgs, block_on};
use crate::crawl::audit::{Listener, Seed, audit};
use crate::crawl::fetch::RemoteSite;
use crate::crawl::fetch::list::parse_url;
use crate::crawl::fetch::sitemap::{Sitemap, Walk};
use crate::engine::page::Audited;
use crate::engine::privacy::mask;
use crate::monitor::report::text::plain;
use crate::monitor::store::Observation;

#[derive(clap::Args)]
#[command(next_help_heading = "Live sites")]
pub(super) struct LiveArgs {
    /// Ask for the pages that a file lists, to compare their titles and text too
    #[arg(long)]
    pub(super) fetch: bool,
    #[command(flatten)]
    crawl: CrawlArgs,
}

/// Reads the pages of the sitemap at `url`, or else crawls the site that `url` is on.
pub(super) fn read(url: &str, options: &LiveArgs, side: &mut Side) -> anyhow::Result<()> {
    let url = parse_url(url).map_err(anyhow::Error::msg)?;
    let name = url.path().rsplit('/').next().unwrap_or_default().to_lowercase();
    let is_sitemap = [".xml", ".gz", ".txt"].iter().any(|it| name.ends_with(it))
        || url.query().is_some_and(|it| it.contains("sitemap"));
    if !is_sitemap {
        let seeds = vec![Seed::Named(url.clone()), Seed::AnySitemaps];
        return visit(&open(&url, options)?, seeds, true, options, side);
    }
    add_sitemap(Sitemap { sitemaps: vec![url.to_string()], ..Sitemap::default() }, options, side)?;
    fetch_on(&open(&url, options)?, options, side)
}

/// Adds a sitemap's URLs, and those of the sitemaps that it names.
pub(super) fn add_sitemap(
    sitemap: Sitemap,
    options: &LiveArgs,
    side: &mut Side,
) -> anyhow::Result<()> {
    if let Some(finding) = &sitemap.finding {
        side.skip("the sitemap is faulty", &finding.message);
    }
    add_entries(&sitemap.pages, side)?;
    let Some(first) = sitemap.sitemaps.first() else { return Ok(()) };
    let first =
        parse_url(first).map_err(|cause| anyhow!("it names the sitemap {first:?}: {cause}"))?;
    let (site, mut walk) = (open(&first, options)?, Walk::default());
    walk.add(&site, &first, &sitemap.sitemaps);
    block_on(async {
        while let Some((url, pages)) = walk.next(&site).await {
            match pages {
                Ok(pages) => add_entries(&pages, side)?,
                Err(cause) => side.skip(mask(url.as_str()), cause),
            }
        }
        anyhow::Ok(())
    })??;
    walk.foreign.iter().for_each(|url| side.skip(mask(url), "it is on another site"));
    walk.invalid.iter().for_each(|(url, finding)| side.skip(mask(url.as_str()), &finding.message));
    Ok(())
}

fn add_entries(entries: &[String], side: &mut Side) -> anyhow::Result<()> {
    for entry in entries {
        match parse_url(entry) {
            Ok(_) => _ = side.add(entry, "", "")?,
            Err(cause) => side.skip(mask(entry), cause),
        }
    }
    Ok(())
}

/// Reads the listed pages that are on the site of the first whole URL. Paths alone name no site.
pub(super) fn fetch_listed(options: &LiveArgs, side: &mut Side) -> anyhow::Result<()> {
    let first = side.urls().find_map(|url| parse_url(url).ok());
    first.map_or(Ok(()), |url| fetch_on(&open(&url, options)?, options, side))
}

fn fetch_on(site: &RemoteSite, options: &LiveArgs, side: &mut Side) -> anyhow::Result<()> {
    let urls = side.urls().filter_map(|url| parse_url(url).ok()).filter(|url| site.contains(url));
    let seeds = urls.map(Seed::Listed).collect();
    visit(site, seeds, false, options, side)
}

fn open(url: &Url, options: &LiveArgs) -> anyhow::Result<RemoteSite> {
    Ok(RemoteSite::public(url, None, &options.crawl.requests.options())?.keeping_content())
}

fn visit(
    site: &RemoteSite,
    seeds: Vec<Seed>,
    follow_links: bool,
    args: &LiveArgs,
    side: &mut Side,
) -> anyhow::Result<()> {
    let options = args.crawl.options(follow_links);
    // A listed page keeps its URL as it was written, which the URL parser may respell.
    let written =
        side.urls().filter_map(|url| Some((parse_url(url).ok()?, url.to_owned()))).collect();
    let mut collector = Collector {
        side,
        written,
        failures: Vec::new(),
        pages: 0,
        refusal: None,
        bar: progress_bar(),
    };
    let outcome = block_on(audit(site, seeds, options, &mut collector));
    collector.bar.finish_and_clear();
    outcome?
        .and_then(|_| collector.refusal.take().map_or(Ok(()), Err))
        .context("the crawl was stopped")?;
    if let (0, Some((_, cause))) = (collector.pages, collector.failures.first()) {
        bail!("{}", plain(cause));
    }
    collector.failures.into_iter().for_each(|(url, cause)| collector.side.skip(url, cause));
    Ok(())
}

struct Collector<'a> {
    side: &'a mut Side,
    written: std::collections::HashMap<Url, String>,
    failures: Vec<(String, String)>,
    pages: usize,
    /// Why the side takes no more pages. It ends the crawl at its next observation.
    refusal: Option<io::Error>,
    bar: ProgressBar,
}

impl Listener for Collector<'_> {
    fn observe(&mut self, _: &str, _: Observation<'_>) -> io::Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    fn page(&mut self, page: Audited) {
        let Some((url, content)) = page.content.as_deref() else { return };
        self.pages += 1;
        let url = self.written.get(url).map_or(url.as_str(), String::as_str);
        let canonical =
            page.canonical.as_ref().map(Url::as_str).or(page.report.canonical.as_deref());
        if let Err(cause) = self.side.add_read(url, content, canonical) {
            self.refusal = Some(io::Error::other(cause));
        }
    }

    fn failure(&mut self, url: &str, cause: &str) {
        self.failures.push((url.to_owned(), cause.to_owned()));
    }

    fn note(&mut self, text: &str) {
        self.bar.suspend(|| tell(format_args!("note: {}", plain(text))));
    }

    fn progress(&mut self, done: usize, known: usize) {
        self.bar.set_length(known as u64);
        self.bar.set_position(done as u64);
    }
}

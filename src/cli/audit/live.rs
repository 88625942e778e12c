//! Audits pages over HTTP: URLs, lists of them, sitemaps and whole sites.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use url::Url;

use super::output::Output;
use super::sites::Sites;
use crate::cli::exit::tell;
use crate::cli::request::{self, RequestArgs};
use crate::crawl::audit::{Listener, Options, Seed, audit};
use crate::crawl::fetch::RemoteSite;
use crate::crawl::fetch::list::{self, List};
use crate::crawl::fetch::sitemap::{self, Sitemap};
use crate::engine::input::{self, decode};
use crate::engine::page::Audited;
use crate::engine::privacy::mask;
use crate::monitor::report::text::plain;
use crate::monitor::store::Observation;

/// How much of a file is looked at to tell a list from a page.
const SNIFFED_BYTES: u64 = 8 << 10;

#[derive(clap::Args)]
#[command(next_help_heading = "Live sites")]
pub(super) struct LiveArgs {
    /// Follow links within the site. With --config, the target may be left out
    #[arg(long, conflicts_with_all = ["fix", "url"])]
    crawl: bool,
    /// Take each target for a sitemap, or for a site whose sitemaps are to be found
    #[arg(long, conflicts_with_all = ["fix", "url", "list"])]
    sitemap: bool,
    /// Take each file for a list of URLs, whatever it looks like
    #[arg(long, conflicts_with_all = ["fix", "url"])]
    list: bool,
    /// Ask the site's public address, although the policy file names its origin
    #[arg(long)]
    pub(super) public: bool,
    /// The most URLs to audit on one site
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) max_pages: u32,
    /// The most links to follow in a row
    #[arg(long, value_name = "N", default_value_t = 100)]
    max_depth: u32,
    /// The most requests at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=64))]
    pub(super) concurrency: u16,
    /// Also ask for what robots.txt forbids
    #[arg(long)]
    ignore_robots: bool,
    #[command(flatten)]
    pub(super) requests: RequestArgs,
}

/// Gathers the targets that need requests, site by site.
pub(super) struct Live<'a> {
    args: &'a LiveArgs,
    known: Sites<'a>,
    sites: Vec<(RemoteSite, Vec<Seed>)>,
}

impl<'a> Live<'a> {
    pub(super) fn new(args: &'a LiveArgs, known: Sites<'a>) -> Self {
        Self { args, known, sites: Vec::new() }
    }

    /// Takes the home page of each site in the policy file.
    pub(super) fn take_configured(&mut self, output: &mut Output) {
        for site in self.known.all() {
            self.take(Path::new(site.policy.origin()), output);
        }
    }

    /// Returns false for a target that is a saved page or a folder of them.
    pub(super) fn take(&mut self, target: &Path, output: &mut Output) -> bool {
        let name = target.to_string_lossy();
        let taken = if list::is_url(name.trim()) {
            list::parse_url(name.trim()).and_then(|url| self.take_url(url))
        } else if self.args.sitemap {
            self.take_sitemap(target, output)
        } else if self.args.list || is_list(target, self.base()) {
            self.take_list(target, output)
        } else if self.args.crawl {
            Err("--crawl starts from a URL with http:// or https://, or from a list of them".into())
        } else {
            return false;
        };
        if let Err(cause) = taken {
            output.unreadable(&without_credentials(&name), cause);
        }
        true
    }

    /// The site that the paths in a list are on.
    fn base(&self) -> Option<&'a str> {
        if let [only] = self.known.all() { Some(only.policy.origin()) } else { None }
    }

    fn take_url(&mut self, url: Url) -> Result<(), String> {
        let args = self.args;
        let (url, seeds) = self.site_of(url)?;
        if !args.sitemap || (args.crawl && url.path() == "/") {
            seeds.push(Seed::Named(url.clone()));
        }
        if args.sitemap {
            seeds.push(Seed::Sitemap(url));
        }
        Ok(())
    }

    fn take_sitemap(&mut self, path: &Path, output: &mut Output) -> Result<(), String> {
        let mut sitemap = Sitemap::parse(&read(path)?).map_err(|cause| cause.to_string())?;
        let name = path.display().to_string();
        if let Some(finding) = sitemap.finding.take() {
            let mut audited = Audited::default();
            audited.report.findings.push(finding);
            output.file(&name, &name, audited).map_err(|cause| cause.to_string())?;
        }
        let mut urls = sitemap.pages.iter().chain(&sitemap.sitemaps);
        let first = urls
            .find_map(|url| list::parse_url(url).ok())
            .ok_or("it lists no http or https URL")?;
        self.site_of(first)?.1.push(Seed::Saved(sitemap.into(), name));
        Ok(())
    }

    fn take_list(&mut self, path: &Path, output: &mut Output) -> Result<(), String> {
        let text = decode(&read(path)?);
        input::check(&text)?;
        let list = List::parse(&text, is_table(path), self.base());
        if list.entries.is_empty() {
            return Err("it holds no URL that starts with http:// or https://".into());
        }
        if let Some(column) = list.guessed {
            let name = path.display();
            tell(plain(&format!(
                "note: {name} has several columns of URLs; taking column {column}"
            )));
        }
        for entry in list.entries {
            match entry.url.and_then(|url| self.site_of(url)) {
                Ok((url, seeds)) => seeds.push(Seed::Listed(url)),
                Err(cause) => output.bad_line(&path.to_string_lossy(), entry.line, cause),
            }
        }
        Ok(())
    }

    /// The URL as its site spells it, and that site's seeds.
    fn site_of(&mut self, url: Url) -> Result<(Url, &mut Vec<Seed>), String> {
        let configured = self.known.find(&url);
        let is_same = |(known, _): &(RemoteSite, _)| match configured {
            Some(site) => known.policy().is_some_and(|it| it.origin() == site.policy.origin()),
            None => known.contains(&url),
        };
        let at = match self.sites.iter().rposition(is_same) {
            Some(at) => at,
            None => {
                let site = self.known.open(&url, configured, &self.args.requests.options());
                let site = site.map_err(|cause| cause.to_string())?;
                self.sites.push((site, Vec::new()));
                self.sites.len() - 1
            }
        };
        let (site, seeds) = &mut self.sites[at];
        Ok((site.adopt(url.clone()).unwrap_or(url), seeds))
    }

    pub(super) fn audit(self, output: &mut Output) -> anyhow::Result<()> {
        let args = self.args;
        let options = Options {
            follow_links: args.crawl,
            // robots.txt does not apply to pages that the user has named one by one.
            obey_robots: (args.crawl || args.sitemap) && !args.ignore_robots,
            max_pages: args.max_pages as usize,
            max_depth: args.max_depth,
            concurrency: args.concurrency.into(),
        };
        if self.sites.is_empty() {
            return Ok(());
        }
        let mut printer = Printer { output, bar: progress_bar() };
        let outcome = request::block_on(async {
            for (site, seeds) in self.sites {
                audit(&site, seeds, options, &mut printer).await?;
            }
            io::Result::Ok(())
        });
        printer.bar.finish_and_clear();
        Ok(outcome??)
    }
}

/// A bar that draws itself only when stderr is a terminal.
pub(crate) fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} URLs, {elapsed}");
    ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

struct Printer<'a> {
    output: &'a mut Output,
    bar: ProgressBar,
}

impl Listener for Printer<'_> {
    fn observe(&mut self, site: &str, seen: Observation<'_>) -> io::Result<()> {
        self.output.observe(site, seen)
    }

    fn page(&mut self, page: Audited) {
        self.output.page(None, page.report.page.clone(), page);
    }

    fn failure(&mut self, url: &str, cause: &str) {
        self.bar.suspend(|| self.output.unreadable(url, cause));
    }

    fn note(&mut self, text: &str) {
        self.bar.suspend(|| tell(format_args!("note: {}", plain(text))));
    }

    fn progress(&mut self, done: usize, known: usize) {
        self.bar.set_length(known as u64);
        self.bar.set_position(done as u64);
    }
}

fn has_extension(path: &Path, extensions: [&str; 2]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

pub(crate) fn is_table(path: &Path) -> bool {
    has_extension(path, ["csv", "tsv"])
}

/// Whether a file is a list of URLs, judged by its name and its first bytes. Standard input is not
/// consumed.
fn is_list(path: &Path, base: Option<&str>) -> bool {
    let mut start = Vec::new();
    if path == "-" {
        start.extend(io::stdin().lock().fill_buf().unwrap_or_default());
    } else if !path.is_file() || has_extension(path, ["html", "htm"]) {
        return false;
    } else if is_table(path) {
        return true;
    } else if File::open(path)
        .and_then(|it| it.take(SNIFFED_BYTES).read_to_end(&mut start))
        .is_err()
    {
        return false;
    }
    let text = decode(&start);
    let has_url = || List::parse(&text, false, base).entries.iter().any(|it| it.url.is_ok());
    !text.contains('<') && (has_extension(path, ["txt", "list"]) || has_url())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let (limit, mut bytes) = (sitemap::MAX_BYTES, Vec::new());
    let source: io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|it| Box::new(it) as _)
    };
    let length = source.and_then(|it| it.take(limit as u64 + 1).read_to_end(&mut bytes));
    match length.map_err(|cause| cause.to_string())? {
        length if length > limit => Err(format!("it is larger than {} MiB", limit >> 20)),
        _ => Ok(bytes),
    }
}

pub(crate) fn without_credentials(target: &str) -> String {
    let mut url = Url::parse(target).ok().filter(|url| url.password().is_some());
    url.take_if(|url| url.set_password(None).is_err());
    mask(url.as_ref().map_or(target, Url::as_str)).into_owned()
}

//! Audits pages over HTTP: URLs, lists of them, sitemaps and whole sites.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use url::Url;

use super::output::Output;
use super::sites::Sites;
use crate::cli::exit::tell;
use crate::cli::input::open;
use crate::cli::request::{self, CrawlArgs, MAX_DEPTH};
use crate::config::text_file::{bytes_up_to, has_extension};
use crate::crawl::audit::{Options, Seed, audit};
use crate::crawl::fetch::RemoteSite;
use crate::crawl::fetch::list::{self, List};
use crate::crawl::fetch::sitemap::{self, Sitemap};
use crate::engine::input::{self, decode};
use crate::engine::page::Audited;
use crate::engine::privacy::mask;
use crate::monitor::report::text::plain;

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
    /// The most links to follow in a row
    #[arg(long, value_name = "N", default_value_t = MAX_DEPTH)]
    max_depth: u32,
    #[command(flatten)]
    pub(super) limits: CrawlArgs,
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
                let site = self.known.open(&url, configured, &self.args.limits.requests.options());
                let site = site.map_err(|cause| cause.to_string())?;
                self.sites.push((site, Vec::new()));
                self.sites.len() - 1
            }
        };
        let (site, seeds) = &mut self.sites[at];
        Ok((site.adopt(url.clone()).unwrap_or(url), seeds))
    }

    pub(super) fn audit(self, output: &mut Output) -> anyhow::Result<()> {
        let LiveArgs { crawl, sitemap, max_depth, ref limits, .. } = *self.args;
        let options =
            Options { follow_links: crawl, max_depth, ..limits.options(crawl || sitemap) };
        if self.sites.is_empty() {
            return Ok(());
        }
        output.bar = progress_bar();
        let outcome = request::block_on(async {
            for (site, seeds) in self.sites {
                audit(&site, seeds, options, output).await?;
            }
            io::Result::Ok(())
        });
        output.bar.finish_and_clear();
        Ok(outcome??)
    }
}

/// A bar that draws itself only when stderr is a terminal.
pub(crate) fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} URLs, {elapsed}");
    ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub(crate) fn is_table(path: &Path) -> bool {
    has_extension(path, &["csv", "tsv"])
}

/// Whether a file is a list of URLs, judged by its name and its first bytes. Standard input is not
/// consumed.
fn is_list(path: &Path, base: Option<&str>) -> bool {
    let mut start = Vec::new();
    if path == "-" {
        start.extend(io::stdin().lock().fill_buf().unwrap_or_default());
    } else if !path.is_file() || has_extension(path, &["html", "htm"]) {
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
    !text.contains('<') && (has_extension(path, &["txt", "list"]) || has_url())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let too_large = format!("it is larger than {} MiB", sitemap::MAX_BYTES >> 20);
    let bytes = open(path).and_then(|it| bytes_up_to(it, sitemap::MAX_BYTES, &too_large));
    bytes.map_err(|cause| cause.to_string())
}

pub(crate) fn without_credentials(target: &str) -> String {
    let mut url = Url::parse(target).ok().filter(|url| url.password().is_some());
    url.take_if(|url| url.set_password(None).is_err());
    mask(url.as_ref().map_or(target, Url::as_str)).into_owned()
}

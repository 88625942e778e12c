//! Puts the URLs of the command line, of lists and of sitemaps into the frontier.

use std::io;

use url::Url;

use super::frontier::Mentions;
use super::listener::{Listener, fail, report};
use super::run::{Crawl, Seed};
use crate::crawl::fetch::list::parse_url;
use crate::crawl::fetch::sitemap::Walk;
use crate::engine::finding::{PageReport, Resource};
use crate::engine::privacy::mask;
use crate::monitor::report::text::counted;
use crate::monitor::store::Observation;

/// What one seed's sitemaps gave.
#[derive(Default)]
struct Tally {
    files: u64,
    failures: u64,
    own_urls: u64,
    foreign_urls: u64,
}

impl<L: Listener> Crawl<'_, L> {
    pub(super) async fn seed(&mut self, seeds: Vec<Seed>) -> io::Result<()> {
        let (site, mut walk) = (self.site, Walk::default());
        for seed in seeds {
            let mut tally = Tally::default();
            let (name, is_search) = match seed {
                Seed::Named(url) => {
                    self.mention(&url, |it| it.by_user = true);
                    continue;
                }
                Seed::Listed(url) => {
                    self.mention(&url, |it| it.in_list = true);
                    continue;
                }
                Seed::Known(url) => {
                    self.frontier.last.push(url);
                    continue;
                }
                Seed::Sitemap(url) if url.path() == "/" && url.query().is_none() => {
                    walk.discover(site, &url, &self.robots.sitemaps);
                    (url.into(), true)
                }
                Seed::Sitemap(url) => {
                    walk.add(site, &url, &[url.to_string()]);
                    (url.into(), false)
                }
                Seed::AnySitemaps => {
                    walk.discover(site, site.home(), &self.robots.sitemaps);
                    self.read(&mut walk, &mut tally).await?;
                    continue;
                }
                Seed::Saved(sitemap, name) => {
                    walk.add(site, site.home(), &sitemap.sitemaps);
                    self.add_entries(&name, sitemap.pages, &mut tally)?;
                    (name, false)
                }
            };
            self.read(&mut walk, &mut tally).await?;
            self.account_for(&name, is_search, &tally);
        }
        Ok(())
    }

    fn mention(&mut self, url: &Url, mark: fn(&mut Mentions)) {
        if let Some(id) = self.frontier.admit(url, 0) {
            mark(&mut self.frontier.nodes[id].mentions);
        }
    }

    /// Reads the sitemaps that are waiting, and those that they name.
    async fn read(&mut self, walk: &mut Walk, tally: &mut Tally) -> io::Result<()> {
        while !self.frontier.is_past_max_pages
            && let Some((url, pages)) = walk.next(self.site).await
        {
            self.listener.ready().await?;
            match pages {
                Ok(pages) => self.add_entries(url.as_str(), pages, tally)?,
                Err(cause) => {
                    tally.failures += 1;
                    fail(self.listener, url.as_str(), cause);
                }
            }
            self.listener.progress(0, self.frontier.nodes.len());
        }
        for url in walk.foreign.drain(..) {
            self.listener.note(&mask(&format!("{url} is not read: it is on another site")));
        }
        walk.invalid.drain(..).try_for_each(|(url, finding)| {
            let (page, findings) = (mask(url.as_str()).into_owned(), vec![finding]);
            let check =
                PageReport { page, findings, kind: Resource::Sitemap, ..PageReport::default() };
            report(self.listener, self.origin, check)
        })
    }

    fn add_entries(
        &mut self,
        sitemap: &str,
        entries: Vec<String>,
        tally: &mut Tally,
    ) -> io::Result<()> {
        tally.files += 1;
        let mut urls = Vec::new();
        for entry in entries {
            match parse_url(&entry).map(|url| self.site.adopt(url)) {
                Ok(Some(url)) => {
                    tally.own_urls += 1;
                    self.mention(&url, |it| it.in_sitemap = true);
                    urls.push(url.into());
                }
                Ok(None) => tally.foreign_urls += 1,
                Err(cause) => {
                    tally.failures += 1;
                    let cause = format_args!("the entry {entry:?} is unusable: {cause}");
                    fail(self.listener, sitemap, cause);
                }
            }
        }
        self.listener.observe(self.origin, Observation::Listed { sitemap, urls: &urls })
    }

    /// Reports a sitemap that gave nothing to check, which could otherwise be mistaken for a sound
    /// one.
    fn account_for(&mut self, name: &str, is_search: bool, tally: &Tally) {
        if tally.own_urls > 0 && tally.foreign_urls > 0 {
            let skipped = counted(tally.foreign_urls, "URL");
            self.listener.note(&format!("skipped {skipped} of other sites in sitemaps"));
        }
        if tally.own_urls + tally.failures > 0 || self.frontier.is_past_max_pages {
            return;
        }
        let cause = match (tally.files, tally.foreign_urls) {
            (0, _) if is_search => "no sitemap is in robots.txt or the usual places; give its URL",
            // An earlier target has led to it already.
            (0, _) => return,
            (_, 0) => "the sitemap lists no URL",
            _ => "the sitemap lists only URLs of another site",
        };
        fail(self.listener, name, cause);
    }
}

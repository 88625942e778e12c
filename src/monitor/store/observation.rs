//! What can be seen of a site, by the proxy or by a crawl, and how it enters the batch.

use super::batch::Sitemap;
use super::shared::Shared;
use crate::engine::finding::{Finding, PageReport, Resource};
use crate::engine::privacy::{Unmasked, mask};
use crate::engine::rules::site::is_telling;

/// One thing that was seen. Reports and findings come masked; the store masks the other URLs.
#[derive(Clone, Copy)]
pub(crate) enum Observation<'a> {
    /// A page, a sitemap or robots.txt was checked. What the check no longer finds is resolved.
    Page(&'a PageReport),
    /// A page was read only because another names it. Its own faults are not recorded.
    Target(&'a PageReport),
    /// A URL answered with something else than a page. `location` is absolute.
    Answer { url: &'a str, status: u16, location: Option<&'a str> },
    /// A crawl has read all the URLs that a sitemap lists.
    Listed { sitemap: &'a str, urls: &'a [String] },
    /// All that only a whole crawl can find on a URL, such as a broken link to it. It replaces what
    /// an earlier crawl found.
    Concluded { url: &'a str, findings: &'a [Finding] },
}

impl Shared {
    /// Adds an observation to the batch. Returns whether the batch is now worth writing.
    pub(super) fn observe(&self, site: &str, seen: Observation<'_>) -> bool {
        let id_of = |it: &PageReport| self.id(&it.page, it.unmasked.as_ref().map(Unmasked::reveal));
        match seen {
            Observation::Page(report) => {
                let id = id_of(report);
                if report.kind == Resource::Sitemap {
                    let sitemap = Sitemap::of(site, report);
                    self.add(|batch| batch.sitemap(id, sitemap));
                }
                let is_new_fault = !report.findings.is_empty() && self.is_new_fault(id);
                self.add(|batch| batch.page(id, site, report)) || is_new_fault
            }
            Observation::Target(report) => self.add(|it| it.target(id_of(report), site, report)),
            Observation::Answer { url, status, location } => {
                let ((id, url), location) = (self.identify(url), location.map(mask));
                is_telling(status)
                    && self.add(|batch| batch.answer(id, site, &url, status, location.as_deref()))
            }
            Observation::Listed { sitemap, urls } => {
                let (id, url) = self.identify(sitemap);
                let listed = urls.iter().map(|it| mask(it).into_owned() + "\n").collect();
                let sitemap = Sitemap {
                    site: site.into(),
                    url: url.into(),
                    listed,
                    is_whole: true,
                    ..Sitemap::default()
                };
                self.add(|batch| batch.sitemap(id, sitemap))
            }
            Observation::Concluded { url, findings } => {
                let (id, url) = self.identify(url);
                self.add(|batch| batch.concluded(id, site, &url, findings))
            }
        }
    }
}

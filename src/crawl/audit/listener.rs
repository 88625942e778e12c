//! Where a crawl's results go.

use std::fmt::Display;
use std::io;

use url::Url;

use crate::engine::finding::PageReport;
use crate::engine::page::Audited;
use crate::engine::privacy::mask;
use crate::monitor::store::Observation;

/// Receives what a crawl sees. The URLs in pages, failures and notes are masked.
pub(crate) trait Listener {
    /// Takes an observation for the findings store. `site` is an origin.
    fn observe(&mut self, site: &str, seen: Observation<'_>) -> io::Result<()>;
    /// Takes the details of a page that was observed, for whoever prints them.
    fn page(&mut self, page: Audited);
    /// Something that should have been audited was not.
    fn failure(&mut self, url: &str, cause: &str);
    fn note(&mut self, text: &str);
    fn progress(&mut self, done: usize, known: usize);

    /// Whether the crawl may go to a URL of the site that a page or a redirect names.
    fn follows(&mut self, _: &Url) -> bool {
        true
    }

    /// The crawl waits for this before it hands over an answer. An error ends the crawl.
    async fn ready(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Masks the secrets in a failure and passes it on.
pub(super) fn fail(listener: &mut impl Listener, url: &str, cause: impl Display) {
    listener.failure(&mask(url), &mask(&cause.to_string()));
}

/// Passes on the check of robots.txt or of a sitemap. Its details matter only if it has findings.
pub(super) fn report(
    listener: &mut impl Listener,
    site: &str,
    report: PageReport,
) -> io::Result<()> {
    if report.page.is_empty() {
        return Ok(());
    }
    listener.observe(site, Observation::Page(&report))?;
    if !report.findings.is_empty() {
        listener.page(Audited { report, ..Audited::default() });
    }
    Ok(())
}

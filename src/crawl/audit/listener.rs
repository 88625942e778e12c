//! Where a crawl's results go.

use std::fmt::Display;
use std::io;

use crate::engine::finding::{Finding, PageReport};
use crate::engine::page::Audited;
use crate::engine::privacy::mask;

/// Receives what an audit finds. Every URL it is given is masked.
pub(crate) trait Listener {
    fn page(&mut self, page: Audited) -> io::Result<()>;
    /// Something that should have been audited was not.
    fn failure(&mut self, url: &str, cause: &str);
    fn note(&mut self, text: &str);
    fn progress(&mut self, done: usize, known: usize);
}

/// Masks the secrets in a failure and passes it on.
pub(super) fn fail(listener: &mut impl Listener, url: &str, cause: impl Display) {
    listener.failure(&mask(url), &mask(&cause.to_string()));
}

/// Passes on the findings, if any, of a URL that is not being reported as a page.
pub(super) fn report(
    listener: &mut impl Listener,
    url: &str,
    findings: Vec<Finding>,
) -> io::Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let report = PageReport { page: mask(url).into_owned(), findings, ..PageReport::default() };
    listener.page(Audited { report, ..Audited::default() })
}

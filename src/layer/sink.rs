//! Where the page layer sends what it finds.

use crate::engine::finding::PageReport;

/// Receives the outcome of every checked page, clean ones too.
///
/// It is called on the task that serves the response, so it must not block. Closures are sinks:
///
/// ```
/// fn takes(_: impl canonry::FindingSink) {}
///
/// takes(|report: &canonry::PageReport| {
///     for finding in report.findings() {
///         eprintln!("{}: {}", report.page(), finding.message());
///     }
/// });
/// ```
pub trait FindingSink: Send + Sync + 'static {
    /// Takes one page's outcome.
    fn record(&self, report: &PageReport);
}

impl<F: Fn(&PageReport) + Send + Sync + 'static> FindingSink for F {
    fn record(&self, report: &PageReport) {
        self(report);
    }
}

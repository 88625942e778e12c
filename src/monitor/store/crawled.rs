//! A temporary store for a crawl's findings, so that a crawl gets the same report as the proxy.

use rusqlite::Connection;

use super::database;
use super::error::StoreError;
use super::ingest::Ingest;
use super::query::Reader;
use super::settings::Settings;
use super::timestamp::Timestamp;
use crate::engine::finding::PageReport;

pub(crate) struct Crawled(Connection);

impl Crawled {
    pub(crate) fn new() -> Result<Self, StoreError> {
        let connection = database::scratch()?;
        connection.execute_batch("BEGIN")?;
        Ok(Self(connection))
    }

    /// `is_page` is false for a URL that was not checked as a page, such as a broken link's.
    pub(crate) fn add(
        &mut self,
        site: &str,
        report: &PageReport,
        is_page: bool,
    ) -> Result<(), StoreError> {
        let (settings, now) = (Settings::default(), Timestamp::now());
        Ok(Ingest::new(&self.0, &settings, u64::MAX, now, now).verbatim(site, report, is_page)?)
    }

    pub(crate) fn finish(self) -> Result<Reader, StoreError> {
        self.0.execute_batch("COMMIT")?;
        Ok(Reader::of(self.0))
    }
}

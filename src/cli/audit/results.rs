//! Joins the details of each page with what the findings store made of the whole audit.

use std::collections::HashMap;

use crate::config::Ignores;
use crate::engine::finding::{Finding, RuleId};
use crate::engine::page::{Audited, ClosedBy, Metadata, Place};
use crate::monitor::store::{Filter, FindingRow, Reader, StoreError, shown_key};

/// What is printed of one page, file or other URL.
#[derive(Default)]
pub(super) struct Checked {
    /// Its URL, or else the file's name.
    pub(super) name: String,
    pub(super) file: Option<String>,
    pub(super) is_page: bool,
    pub(super) findings: Vec<Finding>,
    pub(super) metadata: Vec<Metadata>,
    pub(super) head_closed_by: Option<ClosedBy>,
    /// The URL that `[[ignore]]` is compared with.
    url: String,
    places: Vec<Place>,
}

impl Checked {
    pub(super) fn new(name: String, file: Option<&str>, page: Audited, has_metadata: bool) -> Self {
        let Audited { report, is_page, metadata, head_closed_by, places, .. } = page;
        let (file, url, findings) = (file.map(str::to_owned), report.page, report.findings);
        let metadata = if has_metadata { metadata } else { Vec::new() };
        Self { name, file, is_page, findings, metadata, head_closed_by, url, places }
    }

    pub(super) fn place(&self, finding: &Finding) -> Option<&Place> {
        self.places.iter().find(|it| it.rule == finding.rule)
    }
}

pub(super) struct Results {
    /// In the order in which they were read. The URLs that are no pages come last.
    pub(super) pages: Vec<Checked>,
    pub(super) ignored: u64,
    pub(super) reader: Reader,
    /// Selects the findings that are not ignored.
    pub(super) filter: Filter,
}

impl Results {
    pub(super) fn new(
        mut pages: Vec<Checked>,
        reader: Reader,
        ignores: Ignores,
    ) -> Result<Self, StoreError> {
        let mut by_key = HashMap::<_, Vec<usize>>::new();
        for (at, page) in pages.iter().enumerate() {
            by_key.entry(shown_key(&page.name)).or_default().push(at);
        }
        let mut rows = Vec::new();
        reader.scan(&Filter::default(), |row| rows.push(row))?;
        rows.sort_by_key(|row| row.id);
        for FindingRow { page: url, rule, severity, message, culprit, .. } in rows {
            let Some(rule) = RuleId::from_name(&rule) else { continue };
            let alike = by_key.entry(shown_key(&url)).or_insert_with(|| {
                pages.push(Checked { name: url.clone(), url, ..Checked::default() });
                vec![pages.len() - 1]
            });
            let has_it = |&at: &usize| pages[at].findings.iter().any(|it| it.rule == rule);
            if !alike.iter().any(has_it) {
                let finding = Finding { severity, culprit, ..Finding::new(rule, message) };
                pages[alike[0]].findings.push(finding);
            }
        }
        let mut ignored = 0;
        pages.retain_mut(|Checked { url, findings, is_page, .. }| {
            let count = findings.extract_if(.., |it| ignores.covers(url, it)).count() as u64;
            ignored += count;
            count == 0 || *is_page || !findings.is_empty()
        });
        Ok(Self { pages, ignored, reader, filter: Filter { ignores, ..Filter::default() } })
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.pages.iter().flat_map(|page| &page.findings)
    }
}

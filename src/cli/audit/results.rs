//! Joins the details of each page with what the findings store made of the whole audit.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::config::Ignores;
use crate::engine::finding::{Finding, RuleId, Severity};
use crate::engine::page::{Audited, ClosedBy, Metadata, Place};
use crate::monitor::store::{Filter, FindingRow, Incident, Reader, Role, StoreError, shown_key};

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

/// One cause, as the table prints it.
pub(super) struct Entry {
    pub(super) severity: Severity,
    /// `None` for a finding that the store could not tell from another file's.
    pub(super) incident: Option<Incident>,
    /// For each of its pages, the positions of the page and of its finding there.
    pub(super) findings: Vec<(usize, usize)>,
}

pub(super) struct Results {
    /// The worst first, then the most widespread.
    pub(super) entries: Vec<Entry>,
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
        let mut memberships = HashMap::new();
        for FindingRow { page: url, rule, severity, message, culprit, incident, role, .. } in rows {
            let Some(rule) = RuleId::from_name(&rule) else { continue };
            let alike = by_key.entry(shown_key(&url)).or_insert_with(|| {
                pages.push(Checked { name: url.clone(), url, ..Checked::default() });
                vec![pages.len() - 1]
            });
            let has_it = |&at: &usize| pages[at].findings.iter().any(|it| it.rule == rule);
            if !alike.iter().any(has_it) {
                let finding =
                    Finding { culprit: culprit.clone(), severity, ..Finding::new(rule, message) };
                pages[alike[0]].findings.push(finding);
            }
            for &at in &*alike {
                let Checked { name, findings, .. } = &mut pages[at];
                let is_same = |it: &&mut Finding| {
                    it.rule == rule && (alike.len() == 1 || it.culprit == culprit)
                };
                if let Some(finding) = findings.iter_mut().find(is_same) {
                    finding.severity = finding.severity.max(severity);
                    memberships.insert((name.clone(), rule), (incident, role));
                }
            }
        }
        let mut ignored = 0;
        pages.retain_mut(|Checked { url, findings, is_page, .. }| {
            let count = findings.extract_if(.., |it| ignores.covers(url, it)).count() as u64;
            ignored += count;
            count == 0 || *is_page || !findings.is_empty()
        });
        let filter = Filter { ignores, ..Filter::default() };
        let entries = entries(&pages, reader.incidents(&filter, 0)?, &memberships);
        Ok(Self { entries, pages, ignored, reader, filter })
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.pages.iter().flat_map(|page| &page.findings)
    }
}

/// The incident of each page's finding by each rule, and what the finding is to it.
type Memberships = HashMap<(String, RuleId), (Option<i64>, Role)>;

fn entries(pages: &[Checked], incidents: Vec<Incident>, memberships: &Memberships) -> Vec<Entry> {
    let entry =
        |it: Incident| Entry { severity: it.severity, incident: Some(it), findings: Vec::new() };
    let mut by_id: HashMap<_, _> = incidents.into_iter().map(|it| (it.id, entry(it))).collect();
    let mut entries = Vec::new();
    for (at, page) in pages.iter().enumerate() {
        for (nth, finding) in page.findings.iter().enumerate() {
            let membership = memberships.get(&(page.name.clone(), finding.rule));
            match membership.and_then(|(id, role)| Some((by_id.get_mut(&(*id)?)?, role))) {
                Some((_, Role::Follower)) => {}
                Some((entry, _)) => entry.findings.push((at, nth)),
                None => entries.push(Entry {
                    severity: finding.severity,
                    incident: None,
                    findings: vec![(at, nth)],
                }),
            }
        }
    }
    entries.extend(by_id.into_values().filter(|it| !it.findings.is_empty()));
    entries.sort_by_key(|it| (Reverse((it.severity, it.findings.len())), it.findings[0]));
    entries
}

//! Prints the results of an audit in the chosen format.

use std::io::Write;

use serde::Serialize;

use super::diagnostic;
use super::results::{Checked, Results};
use crate::engine::finding::Blame;
use crate::engine::page::{ClosedBy, Metadata};
use crate::monitor::report::html;
use crate::monitor::report::html::Contents;
use crate::monitor::report::records::{Encoding, Lines};

const CSV_COLUMNS: &str = "page rule severity message line column culprit repaired";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// Diagnostics for people, as a compiler prints them
    #[value(alias = "text")]
    Table,
    /// One object per page
    Json,
    /// One row per finding
    Csv,
    /// One file to send to a client, like that of `report`
    Html,
}

impl Format {
    /// `None` for the formats that are for people.
    pub(super) fn encoding(self) -> Option<Encoding> {
        match self {
            Self::Json => Some(Encoding::Json),
            Self::Csv => Some(Encoding::Csv),
            Self::Table | Self::Html => None,
        }
    }
}

#[derive(Serialize)]
struct PageRecord<'a> {
    page: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    metadata: &'a [Metadata],
    head_closed_by: Option<&'a ClosedBy>,
    findings: Vec<FindingRecord<'a>>,
}

#[derive(Serialize)]
struct FindingRecord<'a> {
    /// Only in CSV, where a finding is not inside its page's record.
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<&'a str>,
    rule: &'static str,
    severity: &'static str,
    message: &'a str,
    line: Option<usize>,
    column: Option<usize>,
    culprit: Option<&'a str>,
    repaired: bool,
    blame: Option<&'a Blame>,
}

pub(super) fn print(
    results: &Results,
    format: Format,
    has_color: bool,
    mut out: impl Write,
) -> anyhow::Result<()> {
    if let Some(encoding) = format.encoding() {
        let mut lines = Lines::new(encoding, &mut out, CSV_COLUMNS)?;
        for page in results.pages.iter().map(PageRecord::of) {
            if format == Format::Json {
                lines.write(&page)?;
                continue;
            }
            for finding in page.findings {
                lines.write(&FindingRecord { page: Some(page.page), ..finding })?;
            }
        }
        lines.flush()?;
    } else if format == Format::Html {
        let contents = Contents { findings: Some(html::DEPTH), is_crawl: true, ..<_>::default() };
        html::write(&results.reader, &results.filter, contents, &mut out)?;
    } else {
        for entry in &results.entries {
            diagnostic::write(&mut out, &results.pages, entry, has_color)?;
        }
    }
    Ok(out.flush()?)
}

impl<'a> PageRecord<'a> {
    fn of(page: &'a Checked) -> Self {
        let findings = page.findings.iter().map(|it| FindingRecord {
            page: None,
            rule: it.rule.name(),
            severity: it.severity.name(),
            message: &it.message,
            line: page.place(it).map(|place| place.line),
            column: page.place(it).map(|place| place.column),
            culprit: it.culprit(),
            repaired: it.repaired,
            blame: it.blame.as_ref(),
        });
        Self {
            page: &page.name,
            file: page.file.as_deref(),
            metadata: &page.metadata,
            head_closed_by: page.head_closed_by.as_ref(),
            findings: findings.collect(),
        }
    }
}

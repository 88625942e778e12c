//! Prints audited pages in the chosen format, and keeps the score for the exit status.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::bail;
use clap::ValueEnum;
use serde::Serialize;
use url::Url;

use super::diagnostic;
use crate::cli::args::FailOn;
use crate::cli::exit::{Exit, tell};
use crate::config::Ignores;
use crate::engine::finding::{Blame, Finding, PageReport, Severity};
use crate::engine::page::{Audited, ClosedBy, Metadata, Place};
use crate::monitor::report::csv;
use crate::monitor::report::html::write_crawl;
use crate::monitor::report::text::{counted, number, plain};
use crate::monitor::store::Crawled;

const CSV_COLUMNS: [&str; 8] =
    ["page", "rule", "severity", "message", "line", "column", "culprit", "repaired"];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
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

type Stream = BufWriter<Box<dyn Write>>;

enum Printer {
    Table {
        out: Stream,
        has_color: bool,
    },
    Json(Stream),
    Csv(Box<csv::Writer<Stream>>),
    /// Gathers the findings, since the file starts with their summary.
    Html(Stream, Box<Crawled>),
}

pub(super) struct Output {
    printer: Printer,
    fail_on: FailOn,
    ignores: Ignores,
    ignored: u64,
    exit: Exit,
    pages: u64,
    fragments: u64,
    unreadable: u64,
    /// By severity, least first.
    findings: [u64; Severity::ALL.len()],
}

#[derive(Serialize)]
struct PageJson<'a> {
    page: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    metadata: &'a [Metadata],
    head_closed_by: Option<&'a ClosedBy>,
    findings: Vec<FindingJson<'a>>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    rule: &'static str,
    severity: &'static str,
    message: &'a str,
    line: Option<usize>,
    column: Option<usize>,
    culprit: Option<&'a str>,
    repaired: bool,
    blame: Option<&'a Blame>,
}

impl Output {
    pub(super) fn new(
        out: impl Write + IsTerminal + 'static,
        format: Format,
        fail_on: FailOn,
        ignores: Ignores,
    ) -> io::Result<Self> {
        let has_color =
            out.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        let out: Stream = BufWriter::new(Box::new(out));
        let printer = match format {
            Format::Table => Printer::Table { out, has_color },
            Format::Json => Printer::Json(out),
            Format::Html => Printer::Html(out, Box::new(Crawled::new().map_err(io::Error::other)?)),
            Format::Csv => {
                let mut writer = csv::Writer::new(out);
                writer.row(CSV_COLUMNS)?;
                Printer::Csv(Box::new(writer))
            }
        };
        Ok(Self {
            printer,
            fail_on,
            ignores,
            ignored: 0,
            exit: Exit::Clean,
            pages: 0,
            fragments: 0,
            unreadable: 0,
            findings: [0; _],
        })
    }

    /// Prints a page that was fetched from its URL.
    pub(super) fn page(&mut self, audited: Audited) -> io::Result<()> {
        self.print(&audited.report.page.clone(), None, audited)
    }

    pub(super) fn file(&mut self, page: &str, file: &str, audited: Audited) -> io::Result<()> {
        self.print(page, Some(file), audited)
    }

    /// Names a target that could not be read. The run goes on, and fails at its end.
    pub(super) fn unreadable(&mut self, name: &str, cause: impl Display) {
        self.unreadable += 1;
        tell(plain(&format!("error: cannot read {name}: {cause}")));
    }

    /// Names a line of a list that holds no usable URL.
    pub(super) fn bad_line(&mut self, file: &str, line: u64, cause: impl Display) {
        self.exit = Exit::Findings;
        tell(plain(&format!("{file}: line {line}: {cause}")));
    }

    fn print(&mut self, page: &str, file: Option<&str>, mut audited: Audited) -> io::Result<()> {
        let PageReport { page: url, findings, .. } = &mut audited.report;
        let ignored = findings.extract_if(.., |it| self.ignores.covers(url, it)).count();
        self.ignored += ignored as u64;
        if ignored > 0 && findings.is_empty() && !audited.is_page {
            return Ok(());
        }
        self.count(&audited);
        let place = |finding: &Finding| audited.places.iter().find(|it| it.rule == finding.rule);
        let findings = audited.report.findings().iter().map(|finding| (finding, place(finding)));
        match &mut self.printer {
            Printer::Table { out, has_color } => {
                for (finding, place) in findings {
                    diagnostic::write(out, file.unwrap_or(page), finding, place, *has_color)?;
                }
                out.flush()
            }
            Printer::Json(out) => {
                let findings =
                    findings.map(|(finding, place)| FindingJson::new(finding, place)).collect();
                let (metadata, head_closed_by) =
                    (&audited.metadata[..], audited.head_closed_by.as_ref());
                serde_json::to_writer(
                    &mut *out,
                    &PageJson { page, file, metadata, head_closed_by, findings },
                )?;
                out.write_all(b"\n")?;
                out.flush()
            }
            Printer::Html(_, crawled) => {
                let site = Url::parse(page).map(|url| url.origin().ascii_serialization());
                let report = PageReport { page: page.to_owned(), ..audited.report };
                crawled
                    .add(&site.unwrap_or_default(), &report, audited.is_page)
                    .map_err(io::Error::other)
            }
            Printer::Csv(writer) => {
                for it in findings.map(|(finding, place)| FindingJson::new(finding, place)) {
                    let [line, column] = [it.line, it.column]
                        .map(|it| it.map(|n| n.to_string()).unwrap_or_default());
                    let (culprit, repaired) =
                        (it.culprit.unwrap_or_default(), it.repaired.to_string());
                    writer.row([
                        page,
                        it.rule,
                        it.severity,
                        it.message,
                        &line,
                        &column,
                        culprit,
                        &repaired,
                    ])?;
                }
                writer.flush()
            }
        }
    }

    fn count(&mut self, audited: &Audited) {
        self.pages += u64::from(audited.is_page);
        self.fragments += u64::from(!audited.is_page && audited.report.findings().is_empty());
        for finding in audited.report.findings() {
            self.findings[finding.severity as usize] += 1;
            if !finding.repaired && self.fail_on.covers(finding.severity) {
                self.exit = Exit::Findings;
            }
        }
    }

    pub(super) fn finish(self) -> anyhow::Result<Exit> {
        let summary = self.summary();
        match self.printer {
            Printer::Table { .. } => tell(summary),
            Printer::Json(mut out) => out.flush()?,
            Printer::Csv(mut writer) => writer.flush()?,
            Printer::Html(out, crawled) => {
                write_crawl(&crawled.finish()?, out)?;
            }
        }
        if self.unreadable > 0 {
            bail!("{} could not be read", counted(self.unreadable, "target"));
        }
        Ok(self.exit)
    }

    fn summary(&self) -> String {
        let counts = self.findings.iter().zip(Severity::ALL).rev().filter(|(count, _)| **count > 0);
        let counts: Vec<_> =
            counts.map(|(&count, severity)| format!("{} {severity}", number(count))).collect();
        let found = if counts.is_empty() { "no findings".to_owned() } else { counts.join(", ") };
        let mut summary = format!("Checked {}: {found}.", counted(self.pages, "page"));
        if self.fragments > 0 {
            summary += &format!(
                " Passed over {} with no HTML document in it.",
                counted(self.fragments, "target")
            );
        }
        if self.ignored > 0 {
            summary += &format!(" Ignored {}.", counted(self.ignored, "finding"));
        }
        summary
    }
}

impl<'a> FindingJson<'a> {
    fn new(finding: &'a Finding, place: Option<&Place>) -> Self {
        Self {
            rule: finding.rule.name(),
            severity: finding.severity.name(),
            message: &finding.message,
            line: place.map(|it| it.line),
            column: place.map(|it| it.column),
            culprit: finding.culprit(),
            repaired: finding.repaired,
            blame: finding.blame.as_ref(),
        }
    }
}

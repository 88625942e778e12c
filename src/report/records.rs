//! One line for each finding or redirect, as JSON or CSV, streamed in constant memory.

use std::io::{self, Write};

use serde::Serialize;

use super::{ReportError, csv};
use crate::finding::Severity;
use crate::store::{Filter, Reader, RedirectRow, Referrer, Row, Timestamp};

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Json,
    Csv,
}

/// Writes every finding, and returns the severity of the worst open one.
pub(crate) fn findings(
    reader: &Reader,
    filter: &Filter,
    encoding: Encoding,
    out: impl Write,
) -> Result<Option<Severity>, ReportError> {
    let mut lines = Lines::new(encoding, out, FindingRecord::COLUMNS)?;
    let mut worst = None;
    reader.each(filter, |row| {
        worst = worst.max(row.resolved_at.is_none().then_some(row.severity));
        lines.write(&FindingRecord::of(&row), FindingRecord::cells).map_err(ReportError::from)
    })?;
    lines.finish()?;
    Ok(worst)
}

pub(crate) fn redirects<'a>(
    rows: impl IntoIterator<Item = &'a RedirectRow>,
    encoding: Encoding,
    out: impl Write,
) -> io::Result<()> {
    let mut lines = Lines::new(encoding, out, RedirectRecord::COLUMNS)?;
    for row in rows {
        lines.write(&RedirectRecord::of(row), RedirectRecord::cells)?;
    }
    lines.finish()
}

enum Lines<W: Write, const COLUMNS: usize> {
    Json(W),
    Csv(Box<csv::Writer<W>>),
}

impl<W: Write, const COLUMNS: usize> Lines<W, COLUMNS> {
    fn new(encoding: Encoding, out: W, header: [&str; COLUMNS]) -> io::Result<Self> {
        match encoding {
            Encoding::Json => Ok(Self::Json(out)),
            Encoding::Csv => {
                let mut out = Box::new(csv::Writer::new(out));
                out.row(header).map(|()| Self::Csv(out))
            }
        }
    }

    fn write<R: Serialize>(
        &mut self,
        record: &R,
        cells: fn(&R) -> [String; COLUMNS],
    ) -> io::Result<()> {
        match self {
            Self::Json(out) => {
                serde_json::to_writer(&mut *out, record)?;
                out.write_all(b"\n")
            }
            Self::Csv(out) => out.row(cells(record)),
        }
    }

    fn finish(self) -> io::Result<()> {
        match self {
            Self::Json(mut out) => out.flush(),
            Self::Csv(mut out) => out.flush(),
        }
    }
}

#[derive(Serialize)]
struct FindingRecord<'a> {
    page: &'a str,
    rule: &'a str,
    severity: &'static str,
    message: &'a str,
    count: u64,
    first_seen: Timestamp,
    last_seen: Timestamp,
    repaired: bool,
    culprit: Option<&'a str>,
    site: &'a str,
    resolved_at: Option<Timestamp>,
}

impl<'a> FindingRecord<'a> {
    const COLUMNS: [&'static str; 11] = [
        "page",
        "rule",
        "severity",
        "message",
        "count",
        "first_seen",
        "last_seen",
        "repaired",
        "culprit",
        "site",
        "resolved_at",
    ];

    fn of(row: &'a Row) -> Self {
        Self {
            page: &row.page,
            rule: &row.rule,
            severity: row.severity.name(),
            message: &row.message,
            count: row.count,
            first_seen: row.first_seen,
            last_seen: row.last_seen,
            repaired: row.repaired,
            culprit: row.culprit.as_deref(),
            site: &row.site,
            resolved_at: row.resolved_at,
        }
    }

    fn cells(&self) -> [String; 11] {
        [
            self.page.to_owned(),
            self.rule.to_owned(),
            self.severity.to_owned(),
            self.message.to_owned(),
            self.count.to_string(),
            self.first_seen.to_string(),
            self.last_seen.to_string(),
            self.repaired.to_string(),
            self.culprit.unwrap_or_default().to_owned(),
            self.site.to_owned(),
            self.resolved_at.map(|at| at.to_string()).unwrap_or_default(),
        ]
    }
}

#[derive(Serialize)]
struct RedirectRecord<'a> {
    from: &'a str,
    to: Option<&'a str>,
    status: u16,
    reason: &'a str,
    count: u64,
    last_seen: Timestamp,
    dry_run: bool,
    referrers: &'a [Referrer],
    site: &'a str,
}

impl<'a> RedirectRecord<'a> {
    const COLUMNS: [&'static str; 9] =
        ["from", "to", "status", "reason", "count", "last_seen", "dry_run", "referrers", "site"];

    fn of(row: &'a RedirectRow) -> Self {
        Self {
            from: &row.from,
            to: row.to.as_deref(),
            status: row.status,
            reason: &row.reason,
            count: row.count,
            last_seen: row.last_seen,
            dry_run: row.dry_run,
            referrers: &row.referrers,
            site: &row.site,
        }
    }

    fn cells(&self) -> [String; 9] {
        let referrers: Vec<_> = self.referrers.iter().map(|it| it.url.as_str()).collect();
        [
            self.from.to_owned(),
            self.to.unwrap_or_default().to_owned(),
            self.status.to_string(),
            self.reason.to_owned(),
            self.count.to_string(),
            self.last_seen.to_string(),
            self.dry_run.to_string(),
            referrers.join(" "),
            self.site.to_owned(),
        ]
    }
}

//! One line for each row, as JSON or CSV. Findings are streamed in constant memory.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::csv;
use super::error::ReportError;
use crate::engine::finding::{Blame, Severity};
use crate::monitor::store::{Filter, Reader};

const FINDING_COLUMNS: &str = "page rule severity message count first_seen last_seen repaired culprit site resolved_at blame ended";
pub(crate) const INCIDENT_COLUMNS: &str = "site rule severity culprit blame pages examples opened_at resolved_at message lapsed ended section also";
pub(crate) const CHANGE_COLUMNS: &str = "url at field was now site";
pub(crate) const MOVE_COLUMNS: &str = "from to why at count active site state";
pub(crate) const REDIRECT_COLUMNS: &str =
    "from to status reason count last_seen dry_run referrers site map_row target_status at_least";
pub(crate) const NOT_FOUND_COLUMNS: &str =
    "url status count first_seen last_seen agents referrers suggestion site at_least";

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Json,
    Csv,
}

/// One line of `canonry match --format json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct MatchRecord<Text: Default> {
    pub(crate) from: Text,
    pub(crate) to: Option<Text>,
    pub(crate) sure: bool,
    #[serde(default)]
    pub(crate) score: f64,
    #[serde(default)]
    pub(crate) why: Text,
    #[serde(default)]
    pub(crate) others: Vec<Text>,
}

/// Writes every finding, and returns the severity of the worst open one.
pub(crate) fn findings(
    reader: &Reader,
    filter: &Filter,
    encoding: Encoding,
    out: impl Write,
) -> Result<Option<Severity>, ReportError> {
    let mut lines = Lines::new(encoding, out, &with_reason(FINDING_COLUMNS, filter))?;
    let mut worst = None;
    reader.each(filter, |row| {
        worst = worst.max(row.resolved_at.is_none().then_some(row.severity));
        lines.write(&row).map_err(ReportError::from)
    })?;
    lines.flush()?;
    Ok(worst)
}

/// Writes rows that are already read.
pub(crate) fn write<'a, R: Serialize + 'a>(
    rows: impl IntoIterator<Item = &'a R>,
    columns: &str,
    filter: &Filter,
    encoding: Encoding,
    out: impl Write,
) -> io::Result<()> {
    let mut lines = Lines::new(encoding, out, &with_reason(columns, filter))?;
    rows.into_iter().try_for_each(|row| lines.write(row))?;
    lines.flush()
}

fn with_reason(columns: &str, filter: &Filter) -> String {
    [columns, if filter.ignored { " reason" } else { "" }].concat()
}

/// Writes records one by one.
pub(crate) enum Lines<W: Write> {
    Json(W),
    /// With the names of the JSON fields that are its columns.
    Csv(Box<csv::Writer<W>>, Vec<String>),
}

impl<W: Write> Lines<W> {
    /// `columns` names the fields that CSV shows, with spaces between them.
    pub(crate) fn new(encoding: Encoding, out: W, columns: &str) -> io::Result<Self> {
        match encoding {
            Encoding::Json => Ok(Self::Json(out)),
            Encoding::Csv => {
                let mut out = Box::new(csv::Writer::new(out));
                let columns: Vec<_> = columns.split(' ').map(str::to_owned).collect();
                out.row(&columns).map(|()| Self::Csv(out, columns))
            }
        }
    }

    pub(crate) fn write(&mut self, record: &impl Serialize) -> io::Result<()> {
        match self {
            Self::Json(out) => {
                serde_json::to_writer(&mut *out, record)?;
                out.write_all(b"\n")
            }
            Self::Csv(out, columns) => {
                let fields = serde_json::to_value(record)?;
                out.row(columns.iter().map(|name| cell(&fields[name])))
            }
        }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Json(out) => out.flush(),
            Self::Csv(out, _) => out.flush(),
        }
    }
}

/// A JSON value as one cell. A list is joined by spaces, a referrer is its URL, blame is in words
/// and counts are `name=count`.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        Value::Object(fields) if fields.contains_key("url") => cell(&value["url"]),
        Value::Object(fields) => Blame::deserialize(value).map_or_else(
            |_| {
                Vec::from_iter(fields.iter().map(|(name, count)| format!("{name}={count}")))
                    .join(" ")
            },
            |blame| blame.to_string(),
        ),
        other => other.to_string(),
    }
}

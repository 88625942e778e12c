//! Prints the list that the flags ask for, in the format that they ask for.

use std::io::Write;

use super::args::{Args, Format};
use crate::engine::finding::Severity;
use crate::monitor::report::html::{self, Contents};
use crate::monitor::report::records::{
    self, CHANGE_COLUMNS, Encoding, INCIDENT_COLUMNS, MOVE_COLUMNS, NOT_FOUND_COLUMNS,
    REDIRECT_COLUMNS,
};
use crate::monitor::report::{
    Depth, Missing, Redirects, ReportError, Summary, map, table, worst_open,
};
use crate::monitor::store::{Filter, Incident, Reader, Settings, StoreError, Timestamp};

/// The severity of the worst open finding that was listed.
type Printed = Result<Option<Severity>, ReportError>;

/// The default number of rows in a table or in HTML: for a list that was asked for, and for one
/// that follows the findings.
const LONG_LIST: usize = 100;
const SHORT_LIST: usize = 10;
const TABLE_DEPTH: Depth = Depth { causes: 10, examples: 3 };

pub(super) struct Printer<'a> {
    pub(super) args: &'a Args,
    pub(super) reader: &'a Reader,
    pub(super) filter: &'a Filter,
    pub(super) settings: &'a Settings,
}

impl Printer<'_> {
    pub(super) fn print(&self, out: impl Write) -> Printed {
        let (Self { args, reader, filter, .. }, now) = (self, Timestamp::now());
        let (encoding, rows) = match args.format {
            Format::Html => return self.html(out),
            Format::Table => (None, LONG_LIST),
            Format::Map => (None, usize::MAX),
            Format::Json => (Some(Encoding::Json), usize::MAX),
            Format::Csv => (Some(Encoding::Csv), usize::MAX),
        };
        if args.moves {
            let all = reader.moves(filter)?;
            let listed = &all[..all.len().min(args.limit(rows))];
            match encoding {
                Some(it) => records::write(listed, MOVE_COLUMNS, filter, it, out)?,
                None if args.format == Format::Map => map::moves(listed, out)?,
                None => table::moves(&all, listed.len(), out)?,
            }
        } else if args.changes {
            let (changes, total) = reader.changes(filter, args.limit(rows))?;
            match encoding {
                Some(it) => records::write(&changes, CHANGE_COLUMNS, filter, it, out)?,
                None => table::changes(&changes, total, out)?,
            }
        } else if args.not_found {
            let missing = self.missing(rows)?;
            match encoding {
                Some(it) => records::write(&missing.rows, NOT_FOUND_COLUMNS, filter, it, out)?,
                None if args.format == Format::Map => map::write(&missing.rows, out)?,
                None => table::not_found(&missing, now, out)?,
            }
        } else if args.redirects {
            let kinds = self.redirects(rows)?;
            let listed = kinds.iter().flat_map(|kind| &kind.most_requested);
            match encoding {
                Some(it) => records::write(listed, REDIRECT_COLUMNS, filter, it, out)?,
                None => table::write(None, &kinds, now, out)?,
            }
        } else if args.incidents {
            let examples = encoding.map_or(TABLE_DEPTH.examples, |_| Incident::EXAMPLES);
            let incidents = reader.incidents(filter, args.limit(examples))?;
            match encoding {
                Some(it) => records::write(&incidents, INCIDENT_COLUMNS, filter, it, out)?,
                None => table::incidents(&incidents, args.limit(rows), out)?,
            }
            return Ok(worst_open(&incidents));
        } else if let Some(encoding) = encoding {
            return records::findings(reader, filter, encoding, out);
        } else {
            let summary = Summary::read(reader, filter, self.depth(TABLE_DEPTH))?;
            let redirects =
                if self.wants_extras() { self.redirects(SHORT_LIST)? } else { Vec::new() };
            table::write(Some(&summary), &redirects, now, out)?;
            return Ok(summary.worst_open);
        }
        Ok(None)
    }

    fn html(&self, out: impl Write) -> Printed {
        let mut contents = Contents::default();
        if self.args.not_found {
            contents.missing = Some(self.missing(LONG_LIST)?);
        } else if self.args.redirects {
            contents.redirects = Some(self.redirects(LONG_LIST)?);
        } else {
            contents.findings = Some(self.depth(html::DEPTH));
            if self.wants_extras() {
                // A client has no use for the guesses of scanners.
                let mut missing = self.missing(LONG_LIST)?;
                missing.rows.retain(|row| !row.reasons().is_empty());
                contents.missing = Some(missing).filter(|it| !it.rows.is_empty());
                contents.redirects = Some(self.redirects(LONG_LIST)?);
            }
        }
        html::write(self.reader, self.filter, contents, out)
    }

    /// Whether to add the lists of redirects and missing URLs. They are left out when only some
    /// findings were asked for.
    fn wants_extras(&self) -> bool {
        let args = self.args;
        args.rule.is_empty() && args.severity.is_none() && !args.resolved && !args.ignored
    }

    fn depth(&self, default: Depth) -> Depth {
        Depth {
            causes: self.args.limit(default.causes),
            examples: self.args.limit(default.examples),
        }
    }

    fn redirects(&self, default: usize) -> Result<Vec<Redirects>, StoreError> {
        Redirects::read(self.reader, self.filter, self.args.limit(default))
    }

    fn missing(&self, default: usize) -> Result<Missing, StoreError> {
        Missing::read(self.reader, self.filter, self.settings, self.args.limit(default))
    }
}

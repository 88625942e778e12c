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
    Depth, Missing, Redirects, ReportError, Summary, map, moves, table, worst_open,
};
use crate::monitor::store::{Filter, Incident, Reader, Settings, StoreError, Timestamp};

/// The severity of the worst open finding that was listed.
type Printed = Result<Option<Severity>, ReportError>;

/// The default number of rows in a table or in HTML: for a list that was asked for, and for one
/// that follows the findings.
const LONG_LIST: usize = 100;
const SHORT_LIST: usize = 10;
const TABLE_DEPTH: Depth = Depth { causes: 10, examples: 3 };

struct Printer<'a> {
    args: &'a Args,
    reader: &'a Reader,
    filter: &'a Filter,
    settings: &'a Settings,
}

pub(super) fn print(
    args: &Args,
    reader: &Reader,
    filter: &Filter,
    settings: &Settings,
    out: impl Write,
) -> Printed {
    let printer = Printer { args, reader, filter, settings };
    match args.format {
        _ if args.moves => printer.moves(out),
        Format::Table => printer.table(out),
        Format::Json => printer.records(Encoding::Json, out),
        Format::Csv => printer.records(Encoding::Csv, out),
        Format::Html => printer.html(out),
        Format::Map => Ok(map::write(&printer.missing(usize::MAX)?.rows, out).map(|()| None)?),
    }
}

impl Printer<'_> {
    fn moves(&self, out: impl Write) -> Printed {
        let (all, filter) = (self.reader.moves(self.filter)?, self.filter);
        let listed = &all[..all.len().min(self.args.limit(usize::MAX))];
        match self.args.format {
            Format::Json => records::write(listed, MOVE_COLUMNS, filter, Encoding::Json, out)?,
            Format::Csv => records::write(listed, MOVE_COLUMNS, filter, Encoding::Csv, out)?,
            Format::Map => map::moves(listed, out)?,
            Format::Table | Format::Html => moves::write(&all, self.args.limit(LONG_LIST), out)?,
        }
        Ok(None)
    }

    fn table(&self, out: impl Write) -> Printed {
        let (args, now) = (self.args, Timestamp::now());
        if args.changes {
            let (changes, total) = self.reader.changes(self.filter, args.limit(LONG_LIST))?;
            table::changes(&changes, total, out)?;
            Ok(None)
        } else if args.not_found {
            table::not_found(&self.missing(LONG_LIST)?, now, out)?;
            Ok(None)
        } else if args.redirects {
            table::write(None, &self.redirects(LONG_LIST)?, now, out)?;
            Ok(None)
        } else if args.incidents {
            let incidents = self.reader.incidents(self.filter, args.limit(TABLE_DEPTH.examples))?;
            table::incidents(&incidents, args.limit(LONG_LIST), out)?;
            Ok(worst_open(&incidents))
        } else {
            let summary = Summary::read(self.reader, self.filter, self.depth(TABLE_DEPTH))?;
            let redirects =
                if self.wants_extras() { self.redirects(SHORT_LIST)? } else { Vec::new() };
            table::write(Some(&summary), &redirects, now, out)?;
            Ok(summary.worst_open)
        }
    }

    fn records(&self, encoding: Encoding, out: impl Write) -> Printed {
        let Self { args, filter, .. } = self;
        if args.changes {
            let (changes, _) = self.reader.changes(filter, args.limit(usize::MAX))?;
            records::write(&changes, CHANGE_COLUMNS, filter, encoding, out)?;
            Ok(None)
        } else if args.not_found {
            records::write(
                &self.missing(usize::MAX)?.rows,
                NOT_FOUND_COLUMNS,
                filter,
                encoding,
                out,
            )?;
            Ok(None)
        } else if args.redirects {
            let kinds = self.redirects(usize::MAX)?;
            let rows = kinds.iter().flat_map(|kind| &kind.most_requested);
            records::write(rows, REDIRECT_COLUMNS, filter, encoding, out)?;
            Ok(None)
        } else if args.incidents {
            let incidents = self.reader.incidents(filter, args.limit(Incident::EXAMPLES))?;
            records::write(&incidents, INCIDENT_COLUMNS, filter, encoding, out)?;
            Ok(worst_open(&incidents))
        } else {
            records::findings(self.reader, filter, encoding, out)
        }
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

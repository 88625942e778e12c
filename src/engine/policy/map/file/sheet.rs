//! Changes some rows of a map's text, and leaves its comments, notes and other rows as they are.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::columns::{Columns, OPEN_QUOTE, SAMPLE_BYTES, is_url, status};
use super::foreign::Tool;
use crate::engine::input::table::{Dialect, Record, Records, trim};
use crate::engine::policy::RowCells;

const HEADINGS: [&str; 6] = ["from", "to", "status", "when", "query", "match"];
const NEW_FILE: &str = "from,to,status,when\n";

/// A row as text, in the order of [`HEADINGS`]. Two spellings of one status or option are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Cells([String; 6]);

impl Cells {
    pub(crate) fn new(cells: [&str; 6]) -> Self {
        let [from, mut to, mut code, when, query, words] = cells.map(trim);
        let is_gone = |cell| status(cell).is_some_and(|it| it.is_client_error());
        if code.is_empty() && is_gone(to) {
            code = to;
        }
        // A map does not check the target of a page that is gone, so it must not be written.
        if is_gone(code) {
            to = "";
        }
        let code = status(code).map_or(code.to_owned(), |it| it.as_str().to_owned());
        let option = |cell: &str, default: &str| {
            Some(cell.to_ascii_lowercase()).filter(|it| it != default).unwrap_or_default()
        };
        let (when, query) = (option(when, "always"), option(query, "keep"));
        Self([from.to_owned(), to.to_owned(), code, when, query, option(words, "")])
    }

    pub(crate) fn all(&self) -> [&str; 6] {
        self.0.each_ref().map(String::as_str)
    }

    pub(crate) fn source(&self) -> &str {
        &self.0[0]
    }

    pub(crate) fn target(&self) -> &str {
        &self.0[1]
    }

    pub(crate) fn status(&self) -> &str {
        &self.0[2]
    }

    pub(crate) fn when(&self) -> &str {
        &self.0[3]
    }

    pub(crate) fn query(&self) -> &str {
        &self.0[4]
    }

    pub(crate) fn matching(&self) -> &str {
        &self.0[5]
    }
}

impl From<&RowCells> for Cells {
    fn from(row: &RowCells) -> Self {
        let (status, [when, query, words]) = (row.status.as_ref(), row.options.cells());
        Self::new([&row.from, &row.to, status.map_or("", |it| it.as_str()), &when, &query, &words])
    }
}

/// A whole map with these rows.
pub(crate) fn table(rows: impl Iterator<Item = Cells>) -> String {
    let lines = rows.map(|cells| cells.all().map(quote).join(",") + "\n");
    [HEADINGS.join(",") + "\n"].into_iter().chain(lines).collect()
}

/// Adds, changes or deletes one row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RowEdit {
    pub(crate) before: Option<Cells>,
    pub(crate) after: Option<Cells>,
    /// Where the row stands, or stood before it was deleted. With 0, a new row goes last.
    pub(crate) line: u32,
    /// Every cell of a deleted row, so that its notes come back with it.
    record: Vec<String>,
}

impl RowEdit {
    pub(crate) fn new(before: Option<Cells>, after: Option<Cells>) -> Self {
        Self { before, after, ..Self::default() }
    }

    pub(crate) fn reversed(self) -> Self {
        Self { before: self.after, after: self.before, ..self }
    }
}

pub(crate) struct Written {
    /// A note in quotes may take several.
    pub(crate) lines: RangeInclusive<u32>,
    pub(crate) cells: Cells,
    record: Vec<String>,
}

/// A map's text, with `\n` for every line ending.
pub(crate) struct Sheet<'t> {
    text: &'t str,
    separator: u8,
    columns: Columns,
}

impl<'t> Sheet<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        let text = if text.trim().is_empty() { NEW_FILE } else { text };
        let (separator, columns) = Columns::find(Self::sample(text).as_bytes());
        Self { text, separator, columns }
    }

    fn sample(text: &str) -> &str {
        &text[..text.floor_char_boundary(SAMPLE_BYTES)]
    }

    /// The column of each of [`HEADINGS`].
    fn layout(&self) -> [Option<usize>; 6] {
        let Columns { from, to, status, options: [when, query, words], .. } = self.columns;
        [Some(from), Some(to), status, when, query, words]
    }

    fn each(&self, mut visit: impl FnMut(&Record)) -> Result<(), String> {
        let mut records = Records::new(self.text.as_bytes(), self.separator, Dialect::Map);
        while let Some(record) = records.next().map_err(|cause| cause.to_string())? {
            if record.has_swallowed_rows(self.separator) {
                return Err(format!("line {}: {OPEN_QUOTE}", record.line));
            }
            visit(record);
        }
        Ok(())
    }

    /// The rows that are wanted, judged by their line and their `from`.
    pub(crate) fn rows(
        &self,
        mut is_wanted: impl FnMut(u32, &str) -> bool,
    ) -> Result<Vec<Written>, String> {
        let (mut rows, layout) = (Vec::new(), self.layout());
        self.each(|record| {
            let (line, from) = (record.line, record.cell(self.columns.from));
            let is_heading = || !is_url(from) && self.columns.is_heading(from);
            if line > self.columns.header_line && is_wanted(line, from) && !is_heading() {
                rows.push(Written {
                    lines: line..=record.last_line(),
                    cells: Cells::new(layout.map(|column| column.map_or("", |it| record.cell(it)))),
                    record: record.cells().map(str::to_owned).collect(),
                });
            }
        })?;
        Ok(rows)
    }

    /// The new text, and the edits that took effect. An edit has none if its old row is no longer
    /// there, or if it adds a row that is there already.
    pub(crate) fn edit(&self, edits: &[RowEdit]) -> Result<(String, Vec<RowEdit>), String> {
        if self.separator == b' ' || Tool::of(Self::sample(self.text)).is_some() {
            return Err("it is not a table with the columns from, to and status".to_owned());
        }
        let named = edits.iter().flat_map(|it| it.before.iter().chain(&it.after));
        let sources: HashSet<_> = named.map(Cells::source).collect();
        let rows = self.rows(|_, from| sources.contains(from))?;
        let mut present: HashSet<_> = rows.iter().map(|row| &row.cells).collect();
        let mut additions: Vec<_> = (edits.iter())
            .filter(|it| {
                it.before.is_none() && it.after.as_ref().is_some_and(|it| present.insert(it))
            })
            .collect();
        additions.sort_by_key(|it| (it.line == 0, it.line));
        let changes: HashMap<_, _> =
            edits.iter().filter_map(|it| Some((it.before.as_ref()?, it))).collect();

        let (layout, header) = self.widen(edits)?;
        let (text, separator) = (String::with_capacity(self.text.len()), self.separator);
        let mut out = Output { text, lines: 0, separator, layout, applied: Vec::new() };
        if let Some(header) = header.as_ref().filter(|_| self.columns.header_line == 0) {
            out.push(header);
        }
        let mut additions = additions.into_iter().peekable();
        let changed = rows.iter().filter_map(|row| Some((row, *changes.get(&row.cells)?)));
        let mut changed = changed.peekable();
        for (line, text) in (1..).zip(self.text.lines()) {
            let is_body = line > self.columns.header_line;
            while let Some(edit) =
                additions.next_if(|it| is_body && (1..=out.lines + 1).contains(&it.line))
            {
                out.apply(edit, &edit.record, edit.line);
            }
            match (changed.peek().filter(|(row, _)| row.lines.contains(&line)), &header) {
                (Some((row, edit)), _) if line == *row.lines.end() => {
                    out.apply(edit, &row.record, *row.lines.start());
                    changed.next();
                }
                (Some(_), _) => {}
                (None, Some(header)) if line == self.columns.header_line => out.push(header),
                (None, _) => out.push(text),
            }
        }
        additions.for_each(|edit| out.apply(edit, &edit.record, edit.line));
        Ok((out.text, out.applied))
    }

    /// A layout with every column that the edits fill, and the new header if that takes one.
    fn widen(&self, edits: &[RowEdit]) -> Result<([Option<usize>; 6], Option<String>), String> {
        let mut layout = self.layout();
        let is_filled =
            |at: usize| edits.iter().flat_map(|it| &it.after).any(|it| !it.0[at].is_empty());
        let lacking = Vec::from_iter((0..6).filter(|&at| layout[at].is_none() && is_filled(at)));
        if lacking.is_empty() {
            return Ok((layout, None));
        }
        let mut width = layout.iter().flatten().max().map_or(0, |last| last + 1);
        let mut header = Vec::new();
        self.each(|record| {
            width = width.max(record.cells().count());
            if record.line == self.columns.header_line {
                header = record.cells().map(str::to_owned).collect();
            }
        })?;
        for (at, column) in lacking.into_iter().zip(width..) {
            layout[at] = Some(column);
        }
        Ok((layout, Some(join(header, layout, HEADINGS, self.separator))))
    }
}

struct Output {
    text: String,
    lines: u32,
    separator: u8,
    layout: [Option<usize>; 6],
    applied: Vec<RowEdit>,
}

impl Output {
    fn push(&mut self, text: &str) {
        self.text.extend([text, "\n"]);
        self.lines += 1 + memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32;
    }

    /// `record` and `line` are those of the old row.
    fn apply(&mut self, edit: &RowEdit, record: &[String], line: u32) {
        let (line, record) = match &edit.after {
            Some(cells) => {
                let line = self.lines + 1;
                self.push(&join(record.to_vec(), self.layout, cells.all(), self.separator));
                (line, Vec::new())
            }
            None => (line, record.to_vec()),
        };
        self.applied.push(RowEdit { line, record, ..edit.clone() });
    }
}

/// A record's text, with `cells` put into their columns.
fn join(
    mut record: Vec<String>,
    layout: [Option<usize>; 6],
    cells: [&str; 6],
    separator: u8,
) -> String {
    for (column, cell) in layout.into_iter().zip(cells) {
        if let Some(column) = column {
            record.resize(record.len().max(column + 1), String::new());
            cell.clone_into(&mut record[column]);
        }
    }
    let quoted: Vec<_> = record.iter().map(|cell| quote(cell)).collect();
    quoted.join(&char::from(separator).to_string())
}

/// Quotes a cell that holds any separator that a map or a spreadsheet may split at.
pub(crate) fn quote(cell: &str) -> String {
    match cell.contains([',', ';', '|', '\t', ' ', '"', '\r', '\n']) {
        true => format!("\"{}\"", cell.replace('"', "\"\"")),
        false => cell.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A row whose cells are separated by `>`, or no row.
    fn cells(row: &str) -> Option<Cells> {
        let mut cells = row.split('>');
        (!row.is_empty()).then(|| Cells::new([(); 6].map(|()| cells.next().unwrap_or_default())))
    }

    fn edit(text: &str, before: &str, after: &str) -> (String, Vec<RowEdit>) {
        Sheet::new(text).edit(&[RowEdit::new(cells(before), cells(after))]).unwrap()
    }

    #[test]
    fn an_edit_follows_the_files_own_layout() {
        let cases = [
            ("", "", "/a>/b>301>always", "from,to,status,when\n/a,/b,301,\n"),
            ("", "", "/a,b;=c>=1+1>410", "from,to,status,when\n\"/a,b;=c\",,410,\n"),
            ("# Ours\nto;from\n/y;/x", "", "/a>/b", "# Ours\nto;from\n/y;/x\n/b;/a\n"),
            ("/x,/y\n", "", "/a>/b>>Missing", "from,to,status,when\n/x,/y\n/a,/b,,missing\n"),
            (
                "from,to,note\n/x,/y,\"two\nlines\"\n/z,/y\n",
                "/x>/y",
                "/x>/w>302",
                "from,to,note,status\n/x,/w,\"two\nlines\",302\n/z,/y\n",
            ),
            ("from,to\n/x,/y\n /x , /y\n", "/x>/y", "", "from,to\n"),
        ];
        for (text, before, after, expected) in cases {
            assert_eq!(edit(text, before, after).0, expected);
        }
    }

    #[test]
    fn an_edit_that_is_out_of_date_changes_nothing() {
        let text = "from,to\n/x,/y\n";
        for (before, after) in [("/x>/old", "/x>/new"), ("/gone>/y", ""), ("", "/x>/y")] {
            assert_eq!(edit(text, before, after), (text.to_owned(), Vec::new()));
        }
    }

    #[test]
    fn deleted_rows_come_back_in_their_place_with_their_notes() {
        let text = "from,to,note\n/a/*,/b,first\n# Shop\n/c,/d,\n/e,/f,third\n/g,/h,\n";
        let deletions = ["/e>/f", "/a/*>/b"].map(|row| RowEdit::new(cells(row), None));
        let (shorter, applied) = Sheet::new(text).edit(&deletions).unwrap();
        assert_eq!(shorter, "from,to,note\n# Shop\n/c,/d,\n/g,/h,\n");
        let reversed = Vec::from_iter(applied.into_iter().map(RowEdit::reversed));
        assert_eq!(Sheet::new(&shorter).edit(&reversed).unwrap().0, text);
    }
}

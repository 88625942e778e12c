//! Finds the columns of a tool's CSV export, however a spreadsheet has saved it since.

use crate::engine::input::table::{Dialect, Record, Records, sniff};
use crate::engine::policy::RowOptions;
use crate::engine::policy::map::file::columns::{OPEN_QUOTE, SAMPLE_BYTES, is_url, status};
use crate::engine::policy::map::file::note::Note;

/// The columns that a tool writes.
pub(super) struct Layout<const N: usize> {
    /// In the tool's order. Other names for one column follow after `|`.
    pub(super) headings: [&'static str; N],
    /// The positions of the headings that every header has.
    pub(super) required: &'static [usize],
    /// Recognizes a row, for a file whose header is missing or translated.
    pub(super) is_row: fn([&str; N]) -> bool,
}

/// Where each of a tool's columns is in one file.
type Columns<const N: usize> = [Option<usize>; N];

impl<const N: usize> Layout<N> {
    pub(super) fn fits(&self, text: &str) -> bool {
        self.find(text).is_some()
    }

    /// The file's separator, the line of its first row, and its columns.
    fn find(&self, text: &str) -> Option<(u8, (u32, Columns<N>))> {
        let start = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        sniff(start.as_bytes(), Dialect::Map, |separator, records| {
            Some(((), self.first_row(records).filter(|_| separator != b' ')?))
        })
    }

    fn first_row(&self, records: &[Record]) -> Option<(u32, Columns<N>)> {
        for record in records {
            if let Some(columns) = self.header(record) {
                return Some((record.line + 1, columns));
            }
            // A spreadsheet may have added a column before the tool's own.
            let shifted = |shift: usize| std::array::from_fn(|at| Some(at + shift));
            let is_row = |columns: &_| (self.is_row)(cells(record, columns));
            if let Some(columns) = [0, 1].map(shifted).into_iter().find(is_row) {
                return Some((record.line, columns));
            }
            // Only the first row counts, since a map of our own may have the word `regex` too.
            let values = record.cells().filter(|it| is_url(it) || status(it).is_some());
            if values.count() > 1 || record.cells().any(|it| is_one_of(it, &RowOptions::HEADINGS)) {
                break;
            }
        }
        None
    }

    fn header(&self, record: &Record) -> Option<Columns<N>> {
        let columns = self.headings.map(|names| {
            record.cells().position(|cell| names.split('|').any(|it| it.eq_ignore_ascii_case(cell)))
        });
        self.required.iter().all(|&it| columns[it].is_some()).then_some(columns)
    }

    /// Gives `read` each row's line and cells, and collects what it makes of them.
    pub(super) fn read<T>(
        &self,
        text: &str,
        read: impl Fn(u32, [&str; N]) -> Option<T>,
    ) -> Result<Vec<T>, Note> {
        let (separator, (first_line, columns)) = self.find(text).ok_or_else(|| {
            let names = self.headings.map(|it| it.split('|').next().unwrap_or(it)).join(",");
            Note::lost(1, format!("it lacks the header {names}"))
        })?;
        let mut found = Vec::new();
        for record in Records::new(text.as_bytes(), separator, Dialect::Map).owned() {
            if record.has_swallowed_rows(separator) {
                return Err(Note::lost(record.line, OPEN_QUOTE));
            }
            // Files that were joined repeat their header.
            if record.line >= first_line && self.header(&record).is_none() {
                found.extend(read(record.line, cells(&record, &columns)));
            }
        }
        Ok(found)
    }
}

fn cells<'r, const N: usize>(record: &'r Record, columns: &Columns<N>) -> [&'r str; N] {
    columns.map(|column| column.map_or("", |it| record.cell(it)))
}

pub(super) fn is_one_of(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|it| it.eq_ignore_ascii_case(cell))
}

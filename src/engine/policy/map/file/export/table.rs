//! Finds the columns of a tool's CSV export, however a spreadsheet has saved it since.

use super::rules::Unreadable;
use crate::engine::policy::RowOptions;
use crate::engine::policy::map::file::columns::{
    SAMPLE_BYTES, SAMPLE_ROWS, SEPARATORS, is_url, status,
};
use crate::engine::policy::map::file::records::{Record, Records};

/// The columns that a tool writes.
pub(super) struct Layout<const N: usize> {
    /// In the tool's order. Other names for one column follow after `|`.
    pub(super) headings: [&'static str; N],
    /// The positions of the headings that every header has.
    pub(super) required: &'static [usize],
    /// Recognizes a row, for a file whose header is missing or translated.
    pub(super) is_row: fn([&str; N]) -> bool,
}

struct Table<const N: usize> {
    separator: u8,
    first_line: u32,
    columns: [Option<usize>; N],
}

impl<const N: usize> Table<N> {
    fn find(text: &str, layout: &Layout<N>) -> Option<Self> {
        let start = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        SEPARATORS.into_iter().filter(|&it| it != b' ').find_map(|separator| {
            let mut records = Records::new(start.as_bytes(), separator);
            for _ in 0..SAMPLE_ROWS {
                let record = records.next().ok()??;
                let line = record.line;
                if let Some(columns) = layout.header(&record) {
                    return Some(Self { separator, first_line: line + 1, columns });
                }
                // A spreadsheet may have added a column before the tool's own.
                let shifted = |shift: usize| std::array::from_fn(|at| Some(at + shift));
                let is_row = |columns: &_| (layout.is_row)(cells(&record, columns));
                if let Some(columns) = [0, 1].map(shifted).into_iter().find(is_row) {
                    return Some(Self { separator, first_line: line, columns });
                }
                // Only the first row counts, since a map of our own may have the word `regex` too.
                let values = record.cells().filter(|it| is_url(it) || status(it).is_some());
                let is_own_header = record.cells().any(|it| is_one_of(it, &RowOptions::HEADINGS));
                if values.count() > 1 || is_own_header {
                    break;
                }
            }
            None
        })
    }
}

impl<const N: usize> Layout<N> {
    pub(super) fn fits(&self, text: &str) -> bool {
        Table::find(text, self).is_some()
    }

    fn header(&self, record: &Record<'_>) -> Option<[Option<usize>; N]> {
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
    ) -> Result<Vec<T>, Unreadable> {
        let table = Table::find(text, self).ok_or_else(|| {
            let names = self.headings.map(|it| it.split('|').next().unwrap_or(it)).join(",");
            Unreadable::at(1, format!("it lacks the header {names}"))
        })?;
        let (mut records, mut found) = (Records::new(text.as_bytes(), table.separator), Vec::new());
        while let Some(record) = records.next().map_err(|it| Unreadable::at(1, it.to_string()))? {
            if record.has_swallowed_rows() {
                let cause = "a quote is opened here, and takes in the rows below";
                return Err(Unreadable::at(record.line, cause));
            }
            // Files that were joined repeat their header.
            if record.line >= table.first_line && self.header(&record).is_none() {
                found.extend(read(record.line, cells(&record, &table.columns)));
            }
        }
        Ok(found)
    }
}

fn cells<'r, const N: usize>(record: &'r Record<'_>, columns: &[Option<usize>; N]) -> [&'r str; N] {
    columns.map(|column| column.map_or("", |it| record.cell(it)))
}

pub(super) fn is_one_of(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|it| it.eq_ignore_ascii_case(cell))
}

//! A table's records as a stream, each with its line.

use std::io::{self, Read};

use csv::StringRecord;

use crate::engine::input;

pub(super) struct Records<R> {
    reader: csv::Reader<LineFeeds<io::Chain<R, &'static [u8]>>>,
    separator: u8,
    cells: StringRecord,
}

pub(super) struct Record<'a> {
    pub(super) line: u32,
    cells: &'a StringRecord,
    separator: u8,
}

impl<R: Read> Records<R> {
    /// With a space for `separator`, any run of spaces is one.
    pub(super) fn new(text: R, separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).comment(Some(b'#')).has_headers(false).flexible(true);
        // With a last line feed, every record ends in one, and its line can be counted back.
        let text = text.chain(&b"\n"[..]);
        let reader = builder.from_reader(LineFeeds { text, after_return: false, has_ended: false });
        Self { reader, separator, cells: StringRecord::new() }
    }

    /// Skips comments and empty rows.
    pub(super) fn next(&mut self) -> io::Result<Option<Record<'_>>> {
        while self.reader.read_record(&mut self.cells)? {
            if self.separator == b' ' {
                self.cells = self.cells.iter().filter(|cell| !cell.is_empty()).collect();
            }
            let mut cells = self.cells.iter().map(input::cell);
            if cells.find(|cell| !cell.is_empty()).is_some_and(|first| !first.starts_with('#')) {
                let inside = memchr::memchr_iter(b'\n', self.cells.as_slice().as_bytes()).count();
                // An unclosed quote takes in the last line feed too.
                let ending = u64::from(!self.reader.get_ref().has_ended);
                let line =
                    self.reader.position().line().saturating_sub(inside as u64 + ending) as u32;
                return Ok(Some(Record { line, cells: &self.cells, separator: self.separator }));
            }
        }
        Ok(None)
    }
}

impl Record<'_> {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", input::cell)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(input::cell)
    }

    /// Whether a cell of several lines holds what looks like further rows.
    pub(super) fn has_swallowed_rows(&self) -> bool {
        let is_row = |line: &str| {
            let is_url = line.starts_with(['/', '^']) || line.starts_with("http");
            is_url && self.separator != b' ' && line.as_bytes().contains(&self.separator)
        };
        self.cells.as_slice().contains('\n')
            && self.cells.iter().any(|cell| cell.lines().skip(1).any(is_row))
    }
}

/// Makes a line feed of every kind of line ending, since the CSV reader counts only those.
struct LineFeeds<R> {
    text: R,
    after_return: bool,
    has_ended: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, mut kept) = (self.text.read(buffer)?, 0);
            self.has_ended = count == 0;
            if !self.after_return && !buffer[..count].contains(&b'\r') {
                return Ok(count);
            }
            for at in 0..count {
                let byte = buffer[at];
                if !(std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}

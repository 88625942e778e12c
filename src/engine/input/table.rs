//! Reads a table as people and tools save one, and finds its separator.

use std::io::{self, Read};

use csv::StringRecord;

use super::text::LineFeeds;

/// How many records are looked at to find a table's separator and columns.
pub(crate) const SAMPLE_ROWS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// A redirect map. Spaces may separate its cells.
    Map,
    /// A list of URLs. It may have a first column that is headed `#`.
    List,
}

/// Gives `judge` the first records as each separator splits them. Returns the separator with the
/// highest score, and what `judge` found with it. The more usual separator wins a tie.
pub(crate) fn sniff<S: Ord, T>(
    text: &[u8],
    dialect: Dialect,
    judge: impl Fn(u8, &[Record]) -> Option<(S, T)>,
) -> Option<(u8, T)> {
    let separators: &[u8] = if dialect == Dialect::Map { b",\t;| " } else { b"\t;,|" };
    // A reader is costly to set up, and all separators that the text lacks give the same records.
    let absent = separators.iter().find(|it| !text.contains(it));
    let tried = separators.iter().filter(|&it| Some(it) == absent || text.contains(it));
    let judged = tried.rev().filter_map(|&separator| {
        let sample =
            Vec::from_iter(Records::new(text, separator, dialect).owned().take(SAMPLE_ROWS));
        Some((separator, judge(separator, &sample)?))
    });
    judged.max_by(|a, b| a.1.0.cmp(&b.1.0)).map(|(separator, (_, found))| (separator, found))
}

/// A table's records as a stream, without comments and empty rows.
pub(crate) struct Records<R> {
    reader: csv::Reader<LineFeeds<io::Chain<R, &'static [u8]>>>,
    separator: u8,
    dialect: Dialect,
    record: Record,
}

#[derive(Clone, Default)]
pub(crate) struct Record {
    pub(crate) line: u32,
    pub(crate) cells: StringRecord,
}

impl<R: Read> Records<R> {
    /// If `separator` is a space, several in a row count as one.
    pub(crate) fn new(text: R, separator: u8, dialect: Dialect) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        builder.comment((dialect == Dialect::Map).then_some(b'#'));
        // The added line feed makes every record end in one, so its line can be counted back.
        let reader = builder.from_reader(LineFeeds::new(text.chain(&b"\n"[..])));
        Self { reader, separator, dialect, record: Record::default() }
    }

    pub(crate) fn next(&mut self) -> io::Result<Option<&Record>> {
        while self.reader.read_record(&mut self.record.cells)? {
            let Record { line, cells } = &mut self.record;
            if self.separator == b' ' {
                *cells = cells.iter().filter(|cell| !cell.is_empty()).collect();
            }
            let inside = cells.as_slice().matches('\n').count() as u64;
            // An unclosed quote takes in the last line feed too.
            let ending = u64::from(!self.reader.get_ref().has_ended);
            *line = self.reader.position().line().saturating_sub(inside + ending) as u32;
            if self.record.is_content(self.dialect) {
                return Ok(Some(&self.record));
            }
        }
        Ok(None)
    }

    /// The records up to the first that cannot be read.
    pub(crate) fn owned(mut self) -> impl Iterator<Item = Record> {
        std::iter::from_fn(move || self.next().ok()?.cloned())
    }
}

impl Record {
    pub(crate) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", trim)
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(trim)
    }

    /// A cell in quotes may go on over several lines.
    pub(crate) fn last_line(&self) -> u32 {
        self.line + self.cells.as_slice().matches('\n').count() as u32
    }

    /// Whether it is neither empty nor a comment.
    pub(crate) fn is_content(&self, dialect: Dialect) -> bool {
        let Some(first) = self.cells().find(|cell| !cell.is_empty()) else { return false };
        match dialect {
            Dialect::Map => !first.starts_with('#'),
            Dialect::List => {
                !self.cell(0).starts_with('#') || (first == "#" && self.cells.len() > 1)
            }
        }
    }

    /// Whether a cell of several lines holds what looks like further rows of a map.
    pub(crate) fn has_swallowed_rows(&self, separator: u8) -> bool {
        let is_row = |line: &str| {
            let is_url = line.starts_with(['/', '^']) || line.starts_with("http");
            is_url && separator != b' ' && line.as_bytes().contains(&separator)
        };
        self.cells.iter().any(|cell| cell.lines().skip(1).any(is_row))
    }
}

/// A table's cell without the space around it, or the quotes that a space before them hid from the CSV reader.
pub(crate) fn trim(text: &str) -> &str {
    let is_blank =
        |it: char| it.is_whitespace() || matches!(it, '\u{FEFF}' | '\u{200B}' | '\u{1A}');
    let text = text.trim_matches(is_blank);
    let unquoted = ['"', '\''].into_iter().find_map(|it| text.strip_prefix(it)?.strip_suffix(it));
    unquoted.map_or(text, str::trim)
}

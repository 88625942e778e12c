//! Finds a table's separator, header and columns from its first rows.

use http::StatusCode;

use crate::engine::input::table::{Dialect, Record, sniff};
use crate::engine::policy::RowOptions;
use crate::engine::url::is_web_url;

/// How much of a file is looked at to find its separator and columns.
pub(super) const SAMPLE_BYTES: usize = 64 << 10;
pub(super) const OPEN_QUOTE: &str = "a quote is opened here, and takes in the rows below";
/// Words in the headings, in a few languages.
const FROM: &str = "from old source sources src origin original legacy previous request alt alte von \
    quelle ancien ancienne antigua origen";
const TO: &str =
    "to new target destination dest final neu neue nach ziel nouveau nouvelle nueva destino";
/// Headings that name a column only when no other does.
const WEAK_FROM: &str = "url address path page";
const WEAK_TO: &str = "redirect location";
const STATUS: &str = "status code statuscode type http";

#[derive(Debug, Default)]
pub(super) struct Columns {
    /// Rows start after this line. Zero if there is neither title nor header.
    pub(super) header_line: u32,
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) status: Option<usize>,
    /// The columns of [`RowOptions::HEADINGS`].
    pub(super) options: [Option<usize>; 3],
    from_heading: Option<String>,
}

/// Whether a record has a URL together with another one, or with a status.
fn is_complete(record: &Record) -> bool {
    let filled = record.cells().filter(|cell| is_url(cell) || status(cell).is_some());
    record.cells().any(is_url) && filled.count() > 1
}

/// The columns whose heading has one of `words`.
fn headed(header: &Record, words: &'static str) -> impl Iterator<Item = usize> + Clone {
    let is_named = move |&column: &usize| {
        let mut heading = header.cell(column).to_lowercase();
        for word in ["url", "path", "redirect"] {
            heading = heading.replace(word, &format!(" {word} "));
        }
        let mut own = heading.split(|letter: char| !letter.is_alphabetic());
        !is_url(header.cell(column)) && own.any(|word| words.split(' ').any(|known| known == word))
    };
    (0..header.cells.len()).filter(is_named)
}

fn headed_exactly(header: &Record, heading: &str) -> Option<usize> {
    header.cells().position(|cell| cell.eq_ignore_ascii_case(heading))
}

pub(super) fn is_url(cell: &str) -> bool {
    let is_host = |host: &str| host.contains('.') && !host.contains([' ', ',', ';']);
    let has_bare_host = || cell.split_once('/').is_some_and(|(host, _)| is_host(host));
    cell.starts_with(['/', '^']) || is_web_url(cell) || has_bare_host()
}

/// Reads `301`, `301.0`, `3.01E+02`, `301 Moved Permanently` or `permanent`.
pub(super) fn status(cell: &str) -> Option<StatusCode> {
    let (code, rest) = cell.split_at_checked(3)?;
    let is_filler = |letter: char| letter.is_alphabetic() || " -()!".contains(letter);
    let is_plain = rest.is_empty() || (rest.starts_with([' ', '!']) && rest.chars().all(is_filler));
    let as_number = || {
        let number = cell.replace(',', ".").parse::<f64>().ok().filter(|it| it.fract() == 0.0)?;
        StatusCode::from_u16(number as u16).ok()
    };
    let named = || match cell.to_ascii_lowercase().as_str() {
        "permanent" => Some(StatusCode::MOVED_PERMANENTLY),
        "temporary" | "temp" => Some(StatusCode::FOUND),
        "gone" => Some(StatusCode::GONE),
        _ => None,
    };
    code.parse().ok().filter(|_| is_plain).or_else(named).or_else(as_number)
}

impl Columns {
    /// Finds the separator too: the one that gives a header, and else the most complete rows.
    pub(super) fn find(start: &[u8]) -> (u8, Self) {
        let found = sniff(start, Dialect::Map, |separator, rows| {
            let (columns, is_named) = Self::of(rows);
            let complete = rows.iter().filter(|row| is_complete(row)).count();
            // The words of a title must not pass for a header.
            Some(((is_named && separator != b' ', complete), columns))
        });
        found.unwrap_or_default()
    }

    pub(super) fn is_heading(&self, cell: &str) -> bool {
        self.from_heading.as_ref().is_some_and(|heading| heading.eq_ignore_ascii_case(cell))
    }

    /// The columns, and whether a header names them.
    fn of(rows: &[Record]) -> (Self, bool) {
        // A title is a single cell with spaces in it, which may mention a URL.
        let is_title = |row: &Record| {
            row.cells().filter(|it| !it.is_empty()).count() == 1
                && row.cells().any(|it| it.contains(' '))
        };
        let first = rows.iter().position(|row| row.cells().any(is_url) && !is_title(row));
        let (above, body) = rows.split_at(first.unwrap_or(rows.len()));
        let urls = |column: usize| body.iter().filter(|row| is_url(row.cell(column))).count();
        let mut named = above.iter().filter_map(|row| {
            let best = |words, other: Option<usize>| {
                let columns = headed(row, words).filter(|&it| Some(it) != other);
                columns.min_by_key(|&it| urls(it) == 0)
            };
            let to = best(TO, None);
            let from = best(FROM, to).or_else(|| best(WEAK_FROM, to.or(best(WEAK_TO, None))))?;
            let to = to.or_else(|| best(WEAK_TO, Some(from)))?;
            (body.is_empty() || urls(from) + urls(to) > 0).then_some((row, from, to))
        });
        // The header is the candidate nearest to the rows. If no row has a URL, it is the first,
        // since a later `old-page,new-page` is a faulty row.
        let named = if body.is_empty() { named.next() } else { named.next_back() };
        let width = body.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let (header, from, to) =
            named.map(|(row, from, to)| (Some(row), from, to)).unwrap_or_else(|| {
                let from = (0..width).find(|&it| urls(it) > 0).unwrap_or(0);
                // If the paths in the column before lack their slash, it is still `from`, so that
                // the fault gets reported.
                let is_last = (from + 1..width).all(|it| urls(it) == 0);
                let from = from - usize::from(from > 0 && is_last && !body.iter().any(is_complete));
                (None, from, (from + 1..width).find(|&it| urls(it) > 0).unwrap_or(from + 1))
            });
        // Without any URL there is no telling a title from a faulty row, so all rows are read.
        let last_above = header.or(above.last().filter(|_| !body.is_empty()));
        let status = status_column(header, body, [from, to], width);
        let options = RowOptions::HEADINGS.map(|name| headed_exactly(header?, name));
        let from_heading =
            last_above.map(|row| row.cell(from).to_owned()).filter(|it| !it.is_empty());
        let header_line = last_above.map_or(0, |row| row.line);
        (Self { header_line, from, to, status, options, from_heading }, header.is_some())
    }
}

/// Whether a cell looks like a status, even a mistyped one such as `30l` or `3O2`.
fn looks_like_status(cell: &str) -> bool {
    cell.len() == 3 && cell.starts_with(['3', '4'])
}

fn status_column(
    header: Option<&Record>,
    body: &[Record],
    [from, to]: [usize; 2],
    width: usize,
) -> Option<usize> {
    let filled =
        |column: usize| body.iter().map(move |row| row.cell(column)).filter(|it| !it.is_empty());
    let holds_statuses = |&column: &usize| {
        let is_usual = |cell: &&str| {
            status(cell).is_some_and(|it| matches!(it.as_u16(), 301..=308 | 404 | 410))
        };
        column != from
            && column != to
            && filled(column).filter(is_usual).count() * 2 > filled(column).count()
    };
    let Some(header) = header else {
        let is_number = |cell: &str| status(cell).is_some() || looks_like_status(cell);
        return (0..width).find(holds_statuses).or(filled(to + 1).all(is_number).then_some(to + 1));
    };
    // A column such as "Old status" says how a page used to answer, so it is not the row's status.
    let named = headed(header, STATUS).filter(|&it| headed(header, FROM).all(|old| old != it));
    (named.clone().find(holds_statuses))
        .or_else(|| {
            ["status", "status code", "code"].into_iter().find_map(|it| headed_exactly(header, it))
        })
        // A mistyped status is an error, which must not pass for a column of notes.
        .or_else(|| named.clone().find(|&it| filled(it).all(looks_like_status)))
        // A URL with an unquoted comma spills into the next column, where it is then noticed.
        .or((header.cell(to + 1).is_empty() && to + 1 == header.cells.len()).then_some(to + 1))
}

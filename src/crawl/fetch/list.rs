//! Lists of URLs: one a line, or a column of a table that some tool exported.

use url::Url;

use crate::engine::input::table::{Dialect, Record, Records, SAMPLE_ROWS, sniff};
pub(crate) use crate::engine::url::is_web_url as is_url;

/// Headings of the column that holds the page itself, the surest first.
const HEADINGS: &str =
    "url,address,page,page url,top pages,landing page,loc,urls,pages,page path,permalink,link";

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) line: u64,
    pub(crate) url: Result<Url, String>,
    /// Its whole row, as written.
    pub(crate) cells: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct List {
    pub(crate) entries: Vec<Entry>,
    /// Empty if the list has no header.
    pub(crate) header: Vec<String>,
    /// The column that has the URLs.
    pub(crate) column: usize,
    /// The heading of the column that was taken, if it was a guess among several with URLs.
    pub(crate) guessed: Option<String>,
}

/// Reads one http or https URL, dropping its fragment.
pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    if !is_url(text) {
        return Err("it does not start with http:// or https://".into());
    }
    if text.contains('\u{FFFD}') {
        return Err("it is not UTF-8; save the file as UTF-8".into());
    }
    if text.contains(['\t', '\n']) || text.split(' ').skip(1).any(is_url) {
        return Err("it holds more than one URL or field; give one URL a line".into());
    }
    let mut url = crate::engine::url::parse(text).map_err(|cause| cause.to_string())?;
    if url.authority().contains('@') {
        return Err("it has a user name; send credentials with --header 'Authorization: …'".into());
    }
    url.set_fragment(None);
    Ok(url)
}

impl List {
    /// `is_table` says that the file is named as a CSV file. With a `base`, paths count as URLs.
    pub(crate) fn parse(text: &str, is_table: bool, base: Option<&str>) -> Self {
        let is_entry = |cell: &str| is_url(cell) || (base.is_some() && cell.starts_with('/'));
        let delimiter = delimiter(text, is_table, &is_entry);
        let records = |it| Records::new(text.as_bytes(), it, Dialect::List).owned().collect();
        let rows = delimiter.map_or_else(|| lines(text), records);
        let Some(first) = rows.iter().position(|row| row.cells().any(is_entry)) else {
            return Self::default();
        };
        let header = rows[..first].iter().rposition(is_header);
        let header = header.or(first.checked_sub(1).filter(|_| is_table || delimiter.is_some()));
        let above = header.map_or(0, |at| at + 1);
        let header = header.map(|at| &rows[at]);

        let sample = &rows[first..rows.len().min(first + SAMPLE_ROWS)];
        let width = sample.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let has_urls = |&column: &usize| sample.iter().any(|row| is_entry(row.cell(column)));
        let columns: Vec<_> = (0..width).filter(has_urls).collect();
        let rank = |column: usize| header.and_then(|row| rank(row.cell(column)));
        let best = columns.iter().copied().min_by_key(|&it| rank(it).unwrap_or(usize::MAX));
        let column = best.unwrap_or(0);
        let heading = header.map(|row| row.cell(column));

        let guessed = (columns.len() > 1 && rank(column).is_none())
            .then(|| heading.map_or_else(|| (column + 1).to_string(), str::to_owned));
        let cells = |row: &Record| Vec::from_iter(row.cells().map(str::to_owned));
        let header = header.map(cells).unwrap_or_default();

        let entries = rows.into_iter().skip(above).filter_map(|row| {
            let url = match (row.cell(column), base) {
                // Exports that were joined repeat their header.
                (cell, _) if cell.is_empty() || header.get(column).is_some_and(|it| it == cell) => {
                    return None;
                }
                (cell, Some(base)) if cell.starts_with('/') => parse_url(&[base, cell].concat()),
                (cell, _) => parse_url(cell),
            };
            Some(Entry { line: row.line.into(), url, cells: cells(&row) })
        });
        Self { entries: entries.collect(), header, column, guessed }
    }
}

fn is_header(record: &Record) -> bool {
    record.cells().any(|cell| rank(cell).is_some())
}

/// A heading in lower case, with spaces between its words.
pub(crate) fn heading_words(heading: &str) -> String {
    heading.to_lowercase().replace(['_', '-'], " ")
}

/// How surely a heading names the page itself. Zero is the surest.
pub(crate) fn rank(heading: &str) -> Option<usize> {
    let heading = heading_words(heading);
    HEADINGS.split(',').position(|known| known == heading)
}

fn lines(text: &str) -> Vec<Record> {
    let records =
        (1..).zip(text.lines()).map(|(line, cell)| Record { line, cells: vec![cell].into() });
    records.filter(|it| it.is_content(Dialect::List)).collect()
}

/// `None` for one URL a line. URLs may hold commas themselves, so a delimiter counts only if a
/// header has it too, or if it splits every row alike where no plain list would.
fn delimiter(text: &str, is_table: bool, is_entry: &impl Fn(&str) -> bool) -> Option<u8> {
    let found = sniff(text.as_bytes(), Dialect::List, |delimiter, sample| {
        let has_entry = |row: &&Record| row.cells().any(is_entry);
        let (before, body) = sample.split_at(sample.iter().position(|row| has_entry(&row))?);
        let width = body.first()?.cells.len();
        let alike = body.iter().filter(has_entry).all(|row| row.cells.len() == width);
        let header = before.iter().rfind(|row| row.cells.len() > 1);
        let is_named = header.is_some_and(is_header);
        let fits = header.is_some_and(|row| row.cells.len() == width);
        let is_no_plain_list = is_table || delimiter == b'\t' || !is_entry(body.first()?.cell(0));
        let headless = before.is_empty() && width > 1 && alike && is_no_plain_list;
        (is_named || fits || headless).then_some(((is_named, fits, width), ()))
    });
    found.map(|(delimiter, ())| delimiter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, is_table: bool) -> Vec<String> {
        let text = text.replace('@', "https://a.test");
        let entries = List::parse(&text, is_table, Some("https://a.test")).entries.into_iter();
        let show =
            |it: Entry| it.url.map_or(format!("line {}", it.line), |url| url.path().to_owned());
        entries.map(show).collect()
    }

    #[test]
    fn every_shape_of_list_gives_the_same_urls() {
        let cases = [
            ("plain", "# my pages\n@/a,b\n\n  @/c,d#top  \n", false),
            ("one column", "URL\n@/a,b\n\"@/c,d\"", true),
            ("comma", "Title,Canonical,Address\n\"x, y\",@/z,\"@/a,b\"\n,,\nz,,\"@/c,d\"", true),
            ("semicolon", "sep=;\nExport of May\n\nKlicks;Seite\n1,5;@/a,b\n2,5;@/c,d", true),
            ("tabs without a header", "@/a,b\t200\n@/c,d\t200", false),
            ("paths", "# Analytics\nPage path|Views\n/a,b|3\nPage path|Views\n/c,d|4", false),
            ("numbered", "#;url\n1;@/a,b\n2;@/c,d", true),
        ];
        for (name, text, is_table) in cases {
            assert_eq!(read(text, is_table), ["/a,b", "/c,d"], "{name}");
        }
        assert_eq!(read("@/a,200\n@/b,404", true), ["/a", "/b"]);
    }

    #[test]
    fn a_bad_entry_is_named_by_its_line() {
        assert_eq!(read("a.test/x\n@/a\nhttp://[\n", false), ["line 1", "/a", "line 3"]);
        assert_eq!(read("url,n\n@/a,1\n\n\nnope,2", true), ["/a", "line 5"]);
        assert!(parse_url("https://me:secret@a.test/").is_err_and(|it| !it.contains("secret")));
    }

    #[test]
    fn a_guess_between_columns_is_made_known() {
        let text = "From,To\nhttps://a.test/1,https://a.test/2";
        assert_eq!(List::parse(text, true, None).guessed.as_deref(), Some("From"));
    }
}

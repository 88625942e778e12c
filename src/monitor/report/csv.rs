//! CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};

/// Writes rows whose cells never run as formulas.
pub(crate) struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    pub(crate) fn new(out: W) -> Self {
        // Quoted, a cell stays whole in a spreadsheet that splits at semicolons or tabs too.
        Self(csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out))
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
        for cell in cells {
            self.0.write_field(defuse(cell.as_ref()).as_bytes()).map_err(into_io)?;
        }
        self.0.write_record(None::<&[u8]>).map_err(into_io)
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Keeps the kind of an I/O error, so that a closed pipe can still be told from a failure.
fn into_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

/// Puts an apostrophe, the spreadsheet's mark for text, before anything it might evaluate.
fn defuse(cell: &str) -> Cow<'_, str> {
    let visible = cell.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let is_formula = visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula || cell.starts_with(['\t', '\r']) {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_the_rest_stays() {
        let mut out = Vec::new();
        let mut writer = Writer::new(&mut out);
        writer.row(["=1+1", " \n@SUM(A1)", "-2", "\tx", "a;=b \"c\"", "12"]).unwrap();
        drop(writer);
        let expected = "\"'=1+1\",\"' \n@SUM(A1)\",\"'-2\",\"'\tx\",\"a;=b \"\"c\"\"\",12\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}

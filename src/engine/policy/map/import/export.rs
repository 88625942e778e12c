//! Prints the rows that a map would read from a plugin's export, or from an nginx map.

use std::collections::BTreeMap;

use super::note::Note;
use super::rows::Row;
use crate::engine::policy::map::file::export::{ExportedRow, Tool};
use crate::engine::policy::{MapBuilder, Policy, STAY};

/// One round of checking finds 100 loops at most.
const MAX_ROUNDS: usize = 20;

pub(super) fn convert(tool: Tool, text: &str) -> Result<(Vec<Row>, Vec<Note>), String> {
    let export = tool.read(text).map_err(|it| format!("line {}: {}", it.line, it.cause))?;
    let lost = export.lost.into_iter().map(|(line, cause)| Note::lost(line, cause));
    let remarks = export.remarks.into_iter().map(|(line, text)| Note::remark(line, text));
    let (mut rows, mut notes) = (export.rows, Vec::from_iter(lost.chain(remarks)));
    for _ in 0..MAX_ROUNDS {
        let faults = faults(&rows)?;
        if faults.is_empty() {
            notes.sort_by_key(|note| note.line);
            let rows = rows.into_iter().map(|ExportedRow { line, from, to, status, options }| {
                Row { line, from, to, status, options }
            });
            return Ok((rows.collect(), notes));
        }
        // A faulty row still keeps its URLs from later rows, unless its `from` is at fault.
        for (at, cause) in faults.into_iter().rev() {
            let row = &mut rows[at];
            if row.to == STAY {
                rows.remove(at);
            } else {
                notes.push(Note::lost(row.line, cause));
                (row.to, row.status) = (STAY.to_owned(), None);
            }
        }
    }
    Err("it has too many faulty rules; is it in another format?".to_owned())
}

/// What a map has against each row, by position, since the rows of a JSON file may share a line.
fn faults(rows: &[ExportedRow]) -> Result<BTreeMap<usize, String>, String> {
    let policy = Policy::from_toml("site.url = 'https://import.invalid'");
    let policy = policy.map_err(|error| error.to_string())?;
    let mut builder = MapBuilder::new(&policy).listing_all_faults();
    builder.start_file("row");
    for (number, row) in (1..).zip(rows) {
        builder.add(number, &row.row());
        if builder.is_full() {
            return Err("its rows are more than a map can hold".to_owned());
        }
    }
    let problems = builder.finish().1.into_iter();
    Ok(problems.filter_map(|it| Some((it.line.checked_sub(1)?, it.message))).collect())
}

//! Turns a table's records into rows.

use std::io::{self, Read};

use super::columns::{Columns, OPEN_QUOTE, SAMPLE_BYTES, is_url, status};
use super::foreign::Tool;
use super::note::Note;
use crate::engine::input;
use crate::engine::input::table::{Dialect, Record, Records};
use crate::engine::policy::{MapBuilder, MapRow, RowOptions};

/// Streams the file, so that a large one is never in memory beside its rows.
pub(crate) fn read(file: impl Read, builder: &mut MapBuilder<'_>) -> io::Result<()> {
    let (mut text, mut start) = (input::utf8(file), Vec::new());
    text.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut start)?;
    let sample = input::decode(&start);
    input::check(&sample).map_err(io::Error::other)?;
    if let Some(tool) = Tool::of(&sample) {
        text.read_to_end(&mut start)?;
        add_export(tool, &input::decode(&start), builder);
        return Ok(());
    }
    let (separator, columns) = Columns::find(&start);
    let mut records = Records::new(start.as_slice().chain(text), separator, Dialect::Map);
    let mut is_empty = true;
    while let Some(record) = records.next()?.filter(|_| !builder.is_full()) {
        if record.line > columns.header_line {
            is_empty = false;
            match record.has_swallowed_rows(separator) {
                true => builder.error(record.line, OPEN_QUOTE, "close or remove it"),
                false => add(record, &columns, builder),
            }
        }
    }
    if is_empty {
        builder.warn(0, "this map has no rows", "if it should have some, save or export it again");
    }
    Ok(())
}

fn add(record: &Record, columns: &Columns, builder: &mut MapBuilder<'_>) {
    let cell = |column: Option<usize>| column.map_or("", |it| record.cell(it));
    let (line, from, mut to) = (record.line, record.cell(columns.from), record.cell(columns.to));
    let mut code = cell(columns.status);
    if !is_url(from) {
        // Files that were joined repeat their header.
        if columns.is_heading(from) || (from.is_empty() && to.is_empty() && code.is_empty()) {
            return;
        } else if to.is_empty() && code.is_empty() && from.contains(' ') {
            return builder.skip(line, "it holds no URL", "start a comment with #");
        }
    }
    if code.is_empty() && status(to).is_some_and(|it| it.is_client_error()) {
        (to, code) = ("", to);
    }
    let row = match RowOptions::parse(columns.options.map(cell)) {
        Ok(options) => MapRow::new(from, to).options(options),
        Err((message, remedy)) => return builder.error(line, &message, remedy),
    };
    match status(code) {
        Some(status) => builder.add(line, &row.status(status)),
        None if code.is_empty() => builder.add(line, &row),
        None => {
            let remedy = "use 301, 302, 303, 307, 308, 404 or 410, and put quotes \
                around a URL that has a comma";
            builder.error(line, &format!("{code:?} is not a status"), remedy);
        }
    }
}

fn add_export(tool: Tool, text: &str, builder: &mut MapBuilder<'_>) {
    let (rows, notes) = match tool.read(text) {
        Ok(export) => export,
        Err(fault) => return builder.error(fault.line, &fault.text, "mend it, or export it again"),
    };
    for note @ Note { line, text, .. } in &notes {
        if note.is_loss() {
            builder.skip(*line, text, "leave it to the origin, or write a row of your own");
        } else {
            builder.warn(*line, text, "to change that, run `canonry import` and edit the row");
        }
    }
    for row in &rows {
        if builder.is_full() {
            break;
        }
        builder.add(row.line, &row.row().foreign());
    }
}

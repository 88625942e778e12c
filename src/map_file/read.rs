//! Turns a table's records into rows.

use std::io::{self, Read};

use http::StatusCode;

use super::columns::{Columns, is_url, status};
use super::records::{Record, Records};
use crate::input;
use crate::policy::{MapBuilder, MapRow, RowOptions, Syntax};

/// How much of a file is looked at to find its separator and columns.
const SAMPLE_BYTES: u64 = 64 << 10;

/// Streams the file, so that a large one is never in memory beside its rows.
pub(crate) fn read(file: impl Read, builder: &mut MapBuilder<'_>) -> io::Result<()> {
    let (mut text, mut start) = (input::utf8(file), Vec::new());
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start)?;
    input::check(&String::from_utf8_lossy(&start)).map_err(io::Error::other)?;
    let columns = Columns::find(&start);
    let mut records = Records::new(start.as_slice().chain(text), columns.separator);
    let mut is_empty = true;
    while let Some(record) = records.next()?.filter(|_| !builder.is_full()) {
        if record.line > columns.header_line {
            is_empty = false;
            add(&record, &columns, builder);
        }
    }
    if is_empty {
        builder.warn(0, "this map has no rows", "if it should have some, save or export it again");
    }
    Ok(())
}

fn add(record: &Record<'_>, columns: &Columns, builder: &mut MapBuilder<'_>) {
    let cell = |column: Option<usize>| column.map_or("", |it| record.cell(it));
    let (line, from, mut to) = (record.line, record.cell(columns.from), record.cell(columns.to));
    let mut code = cell(columns.status);
    if record.has_swallowed_rows() {
        return builder.error(
            line,
            "a quote is opened here, and takes in the rows below",
            "close or remove it",
        );
    }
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
    if let Some(plugin) = &columns.redirection {
        if !cell(plugin.enabled).eq_ignore_ascii_case("disabled") {
            let is_regex = ["1", "1.0", "true"]
                .iter()
                .any(|yes| record.cell(plugin.regex).eq_ignore_ascii_case(yes));
            add_exported(line, [from, to, code, cell(plugin.action)], is_regex, builder);
        }
        return;
    }
    let row = match RowOptions::parse(columns.options.map(cell)) {
        Ok(options) => MapRow::new(from, to).options(options),
        Err((message, remedy)) => return builder.error(line, &message, remedy),
    };
    match status(code) {
        Some(status) => builder.add(line, &row.status(status)),
        None if code.is_empty() => builder.add(line, &row),
        None => {
            let remedy =
                "use 301, 302, 307, 308, 404 or 410, and put quotes around a URL that has a comma";
            builder.error(line, &format!("{code:?} is not a status"), remedy);
        }
    }
}

/// A row of the Redirection plugin's export.
fn add_exported(
    line: u32,
    [from, to, code, action]: [&str; 4],
    is_regex: bool,
    builder: &mut MapBuilder<'_>,
) {
    let remedy = "leave it to the plugin, or write a row of your own";
    let Some(status) = status(code).or(code.is_empty().then_some(StatusCode::MOVED_PERMANENTLY))
    else {
        return builder.skip(line, &format!("{code:?} is not a status"), remedy);
    };
    if !["", "url", "error"].iter().any(|plain| action.eq_ignore_ascii_case(plain)) {
        return builder.skip(line, &format!("its action {action:?} is no redirect"), remedy);
    }
    if to == "/unknown" && !status.is_client_error() {
        return builder.skip(
            line,
            "its target /unknown stands for a condition, such as a login",
            remedy,
        );
    }
    let to = if is_regex { slash_before_capture(to) } else { to.into() };
    let syntax = if is_regex { Syntax::Regex } else { Syntax::Literal };
    builder.add(line, &MapRow::new(from, to).status(status).syntax(syntax));
}

/// Other tools let a captured path follow the host directly, as in `https://example.com$1`.
pub(crate) fn slash_before_capture(to: &str) -> std::borrow::Cow<'_, str> {
    let host = to.find("://").filter(|&at| !to[..at].contains('/')).map_or(0, |at| at + 3);
    let end =
        to[host..].find(['/', '$']).map(|at| host + at).filter(|&at| to[at..].starts_with('$'));
    // A capture inside the host, as in `https://$1.example.com`, is left to be refused.
    match end.filter(|&at| at == 0 || (host > 0 && to[..at].ends_with(char::is_alphanumeric))) {
        Some(at) => [&to[..at], "/", &to[at..]].concat().into(),
        None => to.into(),
    }
}

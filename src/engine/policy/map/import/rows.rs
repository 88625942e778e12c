//! Writes the planned rules as rows, and the rows as a table.

use std::collections::HashSet;

use http::StatusCode;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::plan::Fate;
use super::rule::{Outcome, Query, Rule, Source};
use crate::engine::policy::{Case, QueryMode, RowCells, RowOptions, When};
use crate::engine::url::path;

/// What a map would read as a name, or drop from the end of a cell.
const IN_TO: &AsciiSet = &CONTROLS.add(b' ').add(b'{').add(b'}');
const IN_FROM: &AsciiSet = &IN_TO.add(b'%').add(b'?').add(b'#').add(b'*');

pub(super) fn write(rules: &[Rule], fates: &[Fate]) -> Vec<RowCells> {
    let (mut rows, mut planned) = (Vec::new(), rules.iter().zip(fates).peekable());
    while let Some((rule, fate)) = planned.next() {
        let joined =
            planned.next_if(|(next, next_fate)| is_one_row([rule, next], [fate, next_fate]));
        let has_slash = matches!(&rule.source, Source::Page { path, .. } if path.ends_with('/'));
        let (rule, fate) = match joined {
            Some(folder @ (Rule { source: Source::Folder { .. }, .. }, _)) => folder,
            _ => (rule, fate),
        };
        let mut row = row(rule, &rule.source, &rule.query);
        row.options.is_ordered = fate.is_ordered;
        if joined.is_some() && !has_slash {
            row.options.exact_slash = false;
        }
        if let Some(status) = fate.outcome.and_then(Outcome::status) {
            let exceptions = rule.exceptions.iter();
            rows.extend(exceptions.map(|(source, query)| stop(self::row(rule, source, query))));
            let when = if fate.outcome == Some(Outcome::Move(status)) {
                When::Always
            } else {
                When::Missing
            };
            rows.push(RowCells {
                to: if status.is_client_error() { String::new() } else { row.to.clone() },
                status: Some(status),
                options: RowOptions { when, ..row.options },
                ..row.clone()
            });
        }
        rows.extend(fate.needs_stop.then(|| stop(row)));
    }
    let mut seen = HashSet::new();
    rows.retain(|row| {
        let RowOptions { query, exact_slash, .. } = stop(row.clone()).options;
        seen.insert((row.from.clone(), row.options.when, query, exact_slash))
    });
    rows
}

/// Whether one row says what a page and the next rule do: the same page with a slash, or its folder.
fn is_one_row([first, second]: [&Rule; 2], [fate, next_fate]: [&Fate; 2]) -> bool {
    let Source::Page { path, to } = &first.source else { return false };
    let are_alike = (first.line, &first.query, fate.outcome, fate.needs_stop)
        == (second.line, &second.query, next_fate.outcome, next_fate.needs_stop);
    are_alike
        && match &second.source {
            Source::Page { path: other, to: other_to } => {
                fate.is_ordered == next_fate.is_ordered
                    && other.strip_suffix('/') == Some(path)
                    && to == other_to
            }
            // A file keeps its literal row, so that `probe` can try it.
            Source::Folder { folder, to: folder_to } => {
                fate.is_alone
                    && folder
                        .strip_prefix(path)
                        .is_some_and(|slash| *folder_to == [to, slash].concat())
                    && (folder_to.ends_with('/') || to.is_empty())
                    && !to.contains(['?', '#'])
                    && !path::last_segment(path).contains('.')
            }
            Source::Pattern { .. } => false,
        }
}

/// The row that matches a source, without its status.
fn row(rule: &Rule, source: &Source, query: &Query) -> RowCells {
    let (from, to) = match source {
        Source::Page { path, to } => {
            let parameters = match query {
                Query::Exactly(all) if !all.is_empty() => ["?", all].concat(),
                _ => String::new(),
            };
            ([&*rule.origin, &escape(path, IN_FROM), &parameters].concat(), to.clone())
        }
        Source::Folder { folder, to } => {
            let is_bare_host = to.split_once("://").is_some_and(|it| !it.1.contains('/'));
            let star = if is_bare_host { "/*" } else { "*" };
            (escape(folder, IN_FROM) + "*", escape(to, IN_TO) + star)
        }
        Source::Pattern { from, to, .. } => (from.clone(), to.clone()),
    };
    let query = match query {
        Query::Kept => QueryMode::Keep,
        Query::Dropped => QueryMode::Drop,
        Query::Exactly(_) => QueryMode::Exact,
        Query::InPattern => QueryMode::Regex,
    };
    // Netlify's names and `*` match with and without a slash, as they do in a map.
    let exact_slash = from.starts_with('^') || !matches!(source, Source::Pattern { .. });
    let options = RowOptions { query, case: Case::Exact, exact_slash, ..RowOptions::default() };
    RowCells { line: rule.line, from, to, status: None, options }
}

/// The row that leaves the same requests to the origin.
fn stop(mut row: RowCells) -> RowCells {
    if row.options.query == QueryMode::Drop {
        row.options.query = QueryMode::Keep;
    }
    RowCells { to: "-".to_owned(), ..row }
}

/// Unicode stays readable.
fn escape(text: &str, set: &'static AsciiSet) -> String {
    let one = |letter: char| match letter.is_ascii() {
        true => utf8_percent_encode(&letter.to_string(), set).to_string(),
        false => letter.to_string(),
    };
    text.chars().map(one).collect()
}

/// A column after `status` is written only if some row needs it.
pub(crate) fn write_csv(rows: &[RowCells], out: impl std::io::Write) -> std::io::Result<()> {
    let options: Vec<_> = rows.iter().map(|row| row.options.cells()).collect();
    let is_used = |at: &usize| options.iter().any(|cells| !cells[*at].is_empty());
    let used: Vec<_> = (0..RowOptions::HEADINGS.len()).filter(is_used).collect();
    let mut table = csv::Writer::from_writer(out);
    let headings = used.iter().map(|&at| RowOptions::HEADINGS[at]);
    table.write_record(["from", "to", "status"].into_iter().chain(headings))?;
    for (row, cells) in rows.iter().zip(&options) {
        let status = row.status.as_ref().map_or("", StatusCode::as_str);
        let cells = used.iter().map(|&at| cells[at].as_str());
        table.write_record([&*row.from, &row.to, status].into_iter().chain(cells))?;
    }
    table.flush()
}

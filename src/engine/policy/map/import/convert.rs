//! From a file's text to a map's rows.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::htaccess::{self, Place};
use super::{netlify, plan, rows};
use crate::engine::policy::map::file::foreign::Tool;
use crate::engine::policy::map::file::note::{Kind, Note};
use crate::engine::policy::values::BaseUrl;
use crate::engine::policy::{MapBuilder, MapRow, Policy, Problem, RowCells, STAY};

/// One round of checking finds 100 loops at most.
const MAX_ROUNDS: usize = 20;
const TOO_FAULTY: &str = "it has too many faulty rules; is it in another format?";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format<'a> {
    Htaccess(Place<'a>),
    Netlify,
    Export(Tool),
}

/// The rows, and the notes in the order of their lines. The error is a limit that was passed.
pub(crate) fn convert(
    name: &str,
    text: &str,
    format: Format<'_>,
) -> Result<(Vec<RowCells>, Vec<Note>), String> {
    let mut notes = Vec::new();
    let mut rules = match format {
        Format::Htaccess(place) => htaccess::read(text, place, &mut notes),
        Format::Netlify => netlify::read(text, &mut notes),
        Format::Export(tool) => return convert_export(tool, text),
    }?;
    // A rule whose row is refused still hides its URLs from the later rules, so those are planned again.
    for _ in 0..MAX_ROUNDS {
        let (fates, more_notes) = plan::make(&rules.list);
        let rows = rows::write(&rules.list, &fates);
        let lines = rows.iter().map(|row| (row.line, row.row()));
        let problems = problems(name, &stand_in(&rows)?, lines)?;
        // A row that only draws a warning, such as one that an earlier row covers, still answers rightly.
        let errors = problems.into_iter().filter(|it| it.is_error);
        let faults: Vec<_> = errors.map(|it| Note::lost(it.line as u32, it.message)).collect();
        if faults.is_empty() {
            notes.extend(more_notes);
            let notes = one_for_each_line(notes, &rows);
            return Ok((rows, notes));
        }
        rules.give_up(&faults.iter().map(|note| note.line).collect())?;
        notes.extend(faults);
    }
    Err(TOO_FAULTY.to_owned())
}

/// The rows that a map would read from a plugin's export, or from an nginx map.
fn convert_export(tool: Tool, text: &str) -> Result<(Vec<RowCells>, Vec<Note>), String> {
    let (mut rows, mut notes) =
        tool.read(text).map_err(|it| format!("line {}: {}", it.line, it.text))?;
    for _ in 0..MAX_ROUNDS {
        // Rows are told apart by position, since those of a JSON file may share a line.
        let numbered = (1..).zip(rows.iter().map(|row| row.row().foreign()));
        let problems = problems("row", &stand_in(&[])?, numbered)?;
        let faults: BTreeMap<_, _> =
            problems.into_iter().map(|it| (it.line - 1, it.message)).collect();
        if faults.is_empty() {
            notes.sort_by_key(|note| note.line);
            return Ok((rows, notes));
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
    Err(TOO_FAULTY.to_owned())
}

/// One line can stand for several rules. Keeps its gravest note, labelled by whether it has a row.
fn one_for_each_line(mut notes: Vec<Note>, rows: &[RowCells]) -> Vec<Note> {
    let carried: HashSet<_> =
        rows.iter().filter(|it| it.status.is_some()).map(|it| it.line).collect();
    notes.sort_by_key(|note| (note.line, note.kind));
    notes.dedup_by_key(|note| note.line);
    notes.retain(|note| note.is_loss() || !carried.contains(&note.line));
    for note in notes.iter_mut().filter(|note| note.is_loss()) {
        note.kind = if carried.contains(&note.line) { Kind::Partial } else { Kind::Lost };
    }
    notes
}

/// What a map has against these rows, each of which comes with the line to report it under.
fn problems<'a>(
    name: &str,
    policy: &Policy,
    rows: impl Iterator<Item = (u32, MapRow<'a>)>,
) -> Result<Vec<Problem>, String> {
    let mut builder = MapBuilder::new(policy).listing_all_faults();
    builder.start_file(name);
    for (line, row) in rows {
        builder.add(line, &row);
        if builder.is_full() {
            return Err("its rows are more than a map can hold".to_owned());
        }
    }
    Ok(builder.finish().1.into_iter().filter(|it| it.line > 0).collect())
}

/// A policy that changes no URL, and has each host that a `from` names as an alias.
fn stand_in(rows: &[RowCells]) -> Result<Policy, String> {
    let origins = rows.iter().filter(|row| !row.from.starts_with(['/', '^']));
    let origins = origins.map(|row| row.from.split('/').take(3).collect::<Vec<_>>().join("/"));
    let hosts = origins.filter_map(|origin| Some(origin.parse::<BaseUrl>().ok()?.host));
    let aliases = Vec::from_iter(hosts.collect::<BTreeSet<_>>());
    let text = format!("site.url = 'https://import.invalid'\nsite.aliases = {aliases:?}");
    Policy::from_toml(&text).map_err(|error| error.to_string())
}

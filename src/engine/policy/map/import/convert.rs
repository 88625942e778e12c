//! From a file's text to a map's rows.

use std::collections::HashSet;

use super::htaccess::{self, Place};
use super::note::{Kind, Note};
use super::rows::{self, Row};
use super::{export, netlify, plan, verify};
use crate::engine::policy::map::file::export::Tool;

/// One round of checking finds 100 loops at most.
const MAX_ROUNDS: usize = 20;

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
) -> Result<(Vec<Row>, Vec<Note>), String> {
    let mut notes = Vec::new();
    let mut rules = match format {
        Format::Htaccess(place) => htaccess::read(text, place, &mut notes),
        Format::Netlify => netlify::read(text, &mut notes),
        Format::Export(tool) => return export::convert(tool, text),
    }?;
    // A rule whose row is refused still hides its URLs from the later rules, so those are planned again.
    for _ in 0..MAX_ROUNDS {
        let (fates, more_notes) = plan::make(&rules.list);
        let rows = rows::write(&rules.list, &fates);
        let faults = verify::faults(name, &rows)?;
        if faults.is_empty() {
            notes.extend(more_notes);
            let notes = one_for_each_line(notes, &rows);
            return Ok((rows, notes));
        }
        rules.give_up(&faults.iter().map(|note| note.line).collect())?;
        notes.extend(faults);
    }
    Err("it has too many faulty rules; is it in another format?".to_owned())
}

/// One line can stand for several rules. Keeps its gravest note, labelled by whether it has a row.
fn one_for_each_line(mut notes: Vec<Note>, rows: &[Row]) -> Vec<Note> {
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

//! Applies a change in memory, and checks the result as `check` would.

use std::collections::HashMap;

use super::change::{Change, EditError, SiteChange};
use super::files::{MAX_BYTES, SiteEdits, TOO_LARGE};
use super::{dismissal, refresh};
use crate::config::map;
use crate::config::model::Config;
use crate::engine::policy::map::file::{Cells, RowEdit, Sheet};
use crate::engine::policy::{Policy, Problem};

/// One round of checking finds 100 loops at most.
const MAX_ROUNDS: usize = 20;

/// The configuration as it would be after a change. Nothing is written yet.
pub(crate) struct Draft {
    pub(crate) config: Config,
    /// The part of the change that takes effect.
    pub(crate) applied: Change,
    pub(crate) added: Vec<AddedRow>,
    pub(crate) left_out: Vec<LeftOut>,
}

/// A row that is new or changed.
pub(crate) struct AddedRow {
    pub(crate) site: String,
    /// Its position in the site's new map.
    pub(crate) id: u32,
    pub(crate) cells: Cells,
    /// What `check` says of it.
    pub(crate) warnings: Vec<String>,
}

/// A row that `check` would refuse or skip.
pub(crate) struct LeftOut {
    pub(crate) cells: Cells,
    pub(crate) cause: String,
}

impl Draft {
    /// Starts from the files as they are on disk, so that what others have written there stays.
    pub(crate) fn new(running: &Config, change: &Change) -> Result<Self, EditError> {
        let mut config = running.clone();
        let (mut applied, mut added, mut left_out) = (Change::default(), Vec::new(), Vec::new());
        let mut wanted = change.0.clone();
        for site in &mut config.sites {
            let Some(mut change) = wanted.remove(site.policy.origin()) else { continue };
            refresh::site(site).map_err(|it| EditError::Conflict(it.brief()))?;
            let Some(edits) = &mut site.edits else { continue };
            edit_ignores(edits, &site.policy, &mut change)?;
            if !change.rows.is_empty() {
                added.extend(edit_map(edits, &mut site.policy, &mut change.rows, &mut left_out)?);
            }
            if change.len() > 0 {
                applied.0.insert(site.policy.origin().to_owned(), change);
            }
        }
        if let Some(site) = wanted.keys().next() {
            return Err(EditError::Conflict(format!("{site} is not among the sites")));
        }
        config.gather_ignores();
        Ok(Self { config, applied, added, left_out })
    }
}

fn edit_ignores(
    edits: &mut SiteEdits,
    policy: &Policy,
    change: &mut SiteChange,
) -> Result<(), EditError> {
    if change.restored.is_empty() && change.dismissed.is_empty() {
        return Ok(());
    }
    let text = dismissal::edit(&edits.ignores.text, &mut change.restored, &mut change.dismissed);
    let name = edits.ignores.name();
    check_size(&name, &text)?;
    edits.entries =
        dismissal::entries(&name, &text, policy).map_err(|it| EditError::Faulty(it.brief()))?;
    edits.ignores.text = text.into();
    Ok(())
}

/// Leaves out the faulty rows until the rest passes. `rows` becomes the edits that took effect.
fn edit_map(
    edits: &mut SiteEdits,
    policy: &mut Policy,
    rows: &mut Vec<RowEdit>,
    left_out: &mut Vec<LeftOut>,
) -> Result<Vec<AddedRow>, EditError> {
    let name = edits.map.name();
    for _ in 0..MAX_ROUNDS {
        let (text, applied) = (Sheet::new(&edits.map.text).edit(rows))
            .map_err(|cause| EditError::Conflict(edits.map.unusable(&cause).brief()))?;
        if applied.is_empty() {
            rows.clear();
            return Ok(Vec::new());
        }
        check_size(&name, &text)?;
        let (new, problems) = map::amend(policy, &name, &text);
        let written: HashMap<_, _> =
            applied.iter().filter_map(|it| Some((it.line, it.after.as_ref()?))).collect();
        let mut remarks = Remarks::default();
        for problem in &problems {
            remarks.add(problem, &name, &written)?;
        }
        let ids: HashMap<_, _> = new.rows_of(&name).map(|id| (new.line_of(id), id)).collect();
        let mut added = Vec::new();
        for (line, cells) in applied.iter().filter_map(|it| Some((it.line, it.after.as_ref()?))) {
            let warnings = remarks.warnings.remove(&line).unwrap_or_default();
            if let Some(&id) = ids.get(&line) {
                let (site, cells) = (new.origin().to_owned(), cells.clone());
                added.push(AddedRow { site, id, cells, warnings });
            } else {
                // A map skips a row that can never match, and takes some for a comment or a header.
                let unread = || "`from` is no URL; write a path such as /page".to_owned();
                let cause = warnings.into_iter().next().unwrap_or_else(unread);
                remarks.errors.entry(line).or_insert(cause);
            }
        }
        if remarks.errors.is_empty() {
            (edits.map.text, *policy, *rows) = (text.into(), new, applied);
            return Ok(added);
        }
        let mut faulty: HashMap<_, _> = (remarks.errors.into_iter())
            .filter_map(|(line, cause)| Some((*written.get(&line)?, Some(cause))))
            .collect();
        rows.retain(|edit| {
            let Some(cells) = &edit.after else { return true };
            let Some(cause) = faulty.get_mut(cells) else { return true };
            left_out.extend(cause.take().map(|cause| LeftOut { cells: cells.clone(), cause }));
            false
        });
    }
    Err(EditError::Faulty("too many of these rows form loops".to_owned()))
}

/// What `check` says of the new rows, by their line.
#[derive(Default)]
struct Remarks {
    errors: HashMap<u32, String>,
    warnings: HashMap<u32, Vec<String>>,
}

impl Remarks {
    /// Fails on an error that no new row can be blamed for.
    fn add(
        &mut self,
        problem: &Problem,
        file: &str,
        new_rows: &HashMap<u32, &Cells>,
    ) -> Result<(), EditError> {
        // A loop is reported at its oldest row, and its message names the others.
        let prefix = format!("{file}:");
        let named = problem.message.split(&prefix).skip(1).filter_map(|rest| {
            rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
        });
        let own = (problem.key == file).then_some(problem.line as u32);
        let line = named.chain(own).filter(|line| new_rows.contains_key(line)).max();
        let text = format!("{}; {}", problem.message, problem.remedy);
        match (line, problem.is_error) {
            (Some(line), true) => drop(self.errors.entry(line).or_insert(text)),
            (Some(line), false) => self.warnings.entry(line).or_default().push(text),
            (None, true) => {
                return Err(EditError::Faulty(format!("{}:{}: {text}", problem.key, problem.line)));
            }
            (None, false) => {}
        }
        Ok(())
    }
}

fn check_size(name: &str, text: &str) -> Result<(), EditError> {
    match text.len() > MAX_BYTES {
        true => Err(EditError::Faulty(format!("{name} is full: {TOO_LARGE}"))),
        false => Ok(()),
    }
}

//! Saves a draft: every file is written in full before the first one is replaced.

use super::change::{Change, EditError};
use super::draft::Draft;
use super::files::EditedFile;
use super::folder::{Folder, Staged};
use super::history;
use crate::config::Stamp;
use crate::config::map_version::MapVersion;
use crate::config::model::Config;

/// How often a change is applied anew because a text editor saved the file meanwhile.
const ATTEMPTS: usize = 5;

impl Draft {
    /// Returns the configuration that has the change, and the action's id in the history.
    /// `running` is the configuration that this draft was made from.
    pub(crate) fn commit(
        mut self,
        running: &Config,
        summary: &str,
        undoes: Option<u64>,
    ) -> Result<(Config, u64), EditError> {
        let off = || EditError::Conflict("`admin.edits` is not set".to_owned());
        let folder = Folder::lock(running.edits.as_deref().ok_or_else(off)?)?;
        for _ in 0..ATTEMPTS {
            let (record, id) = history::stage(&folder, &self.applied, summary, undoes)?;
            if save(&folder, &mut self.config, &self.applied)? {
                // The change is saved, even if it then cannot be undone.
                let _ = record.put_in_place();
                return Ok((self.config, id));
            }
            let again = Self::new(running, &self.applied)?;
            if let Some(row) = again.left_out.first() {
                return Err(EditError::Conflict(row.cause.clone()));
            } else if again.applied.len() != self.applied.len() {
                let cause =
                    "someone else has just made the same change, or another to the same row";
                return Err(EditError::Conflict(cause.to_owned()));
            }
            self = again;
        }
        Err(EditError::Conflict("another program keeps changing the file".to_owned()))
    }
}

/// False, with nothing written, if one of the files has changed since it was read.
fn save(folder: &Folder, config: &mut Config, change: &Change) -> Result<bool, EditError> {
    let mut files = Vec::<(&mut EditedFile, Staged)>::new();
    for site in &mut config.sites {
        let Some((change, edits)) = change.0.get(site.policy.origin()).zip(site.edits.as_mut())
        else {
            continue;
        };
        if !change.rows.is_empty() {
            let staged = folder.stage(&edits.map.path, &edits.map.text)?;
            // A later reload must not take the rows that were deleted for a file that is cut off.
            edits.version = MapVersion::read(staged.file.path()).ok();
            files.push((&mut edits.map, staged));
        }
        if !change.dismissed.is_empty() || !change.restored.is_empty() {
            let staged = folder.stage(&edits.ignores.path, &edits.ignores.text)?;
            files.push((&mut edits.ignores, staged));
        }
    }
    if !files.iter().all(|(file, _)| file.is_current()) {
        return Ok(false);
    }
    for (file, staged) in files {
        file.stamp = staged.put_in_place()?.as_ref().map(Stamp::new);
    }
    Ok(true)
}

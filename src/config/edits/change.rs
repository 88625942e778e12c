//! What one action does to the sites' files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::policy::map::file::{Cells, RowEdit};

/// It names rows and entries by their content, so it still applies after others have been edited.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Change(pub(super) BTreeMap<String, SiteChange>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SiteChange {
    pub(super) rows: Vec<RowEdit>,
    /// The lines of the `[[ignore]]` entries to add, and of those to remove.
    pub(super) dismissed: Vec<String>,
    pub(super) restored: Vec<String>,
    /// The old URLs of learned moves, and whether each is now refused. The findings database keeps
    /// that, so these are here only to be undone.
    #[serde(default)]
    pub(super) moves: Vec<(String, bool)>,
}

impl SiteChange {
    pub(super) fn len(&self) -> usize {
        self.rows.len() + self.dismissed.len() + self.restored.len() + self.moves.len()
    }
}

impl Change {
    fn site(&mut self, origin: &str) -> &mut SiteChange {
        self.0.entry(origin.to_owned()).or_default()
    }

    /// Without `before` the row is added, and without `after` it is deleted.
    pub(crate) fn row(&mut self, site: &str, before: Option<Cells>, after: Option<Cells>) {
        self.site(site).rows.push(RowEdit::new(before, after));
    }

    pub(crate) fn dismiss(&mut self, site: &str, lines: String) {
        self.site(site).dismissed.push(lines);
    }

    pub(crate) fn restore(&mut self, site: &str, lines: String) {
        self.site(site).restored.push(lines);
    }

    pub(crate) fn refuse_move(&mut self, site: &str, from: &str, is_refused: bool) {
        self.site(site).moves.push((from.to_owned(), is_refused));
    }

    pub(crate) fn moves(&self) -> impl Iterator<Item = &(String, bool)> {
        self.0.values().flat_map(|change| &change.moves)
    }

    /// How many rows, entries and moves it touches.
    pub(crate) fn len(&self) -> usize {
        self.0.values().map(SiteChange::len).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn reversed(self) -> Self {
        let reverse = |SiteChange { rows, dismissed, restored, moves }| SiteChange {
            rows: rows.into_iter().map(RowEdit::reversed).collect(),
            dismissed: restored,
            restored: dismissed,
            moves: moves.into_iter().map(|(from, is_refused)| (from, !is_refused)).collect(),
        };
        Self(self.0.into_iter().map(|(site, change)| (site, reverse(change))).collect())
    }
}

/// Why nothing was saved.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EditError {
    /// The result would not pass `check`.
    #[error("{0}")]
    Faulty(String),
    /// The files are no longer what the change was made for.
    #[error("{0}")]
    Conflict(String),
    #[error("cannot write to {}: {cause}", path.display())]
    Unwritable { path: std::path::PathBuf, cause: std::io::Error },
}

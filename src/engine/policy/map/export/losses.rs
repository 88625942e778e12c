//! What an export leaves out.

use std::collections::BTreeMap;
use std::fmt;

use crate::engine::policy::{Case, Policy, TrailingSlash};

#[derive(Debug)]
pub(crate) struct Loss {
    /// A row's file and line, or a key of the policy.
    place: String,
    /// A row's `from`.
    source: Option<String>,
    extent: Extent,
    cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    Part,
    Whole,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.extent == Extent::Whole { "not exported" } else { "partly exported" };
        write!(f, "{}: {label}: ", self.place)?;
        self.source.iter().try_for_each(|source| write!(f, "{source}: "))?;
        f.write_str(&self.cause)
    }
}

#[derive(Default)]
pub(super) struct Losses {
    settings: Vec<Loss>,
    /// The gravest loss of each row.
    rows: BTreeMap<u32, (Extent, String)>,
}

impl Losses {
    pub(super) fn setting(&mut self, key: impl Into<String>, cause: &str) {
        let (place, cause) = (key.into(), cause.to_owned());
        if self.settings.iter().all(|known| (&known.place, &known.cause) != (&place, &cause)) {
            self.settings.push(Loss { place, source: None, extent: Extent::Whole, cause });
        }
    }

    /// The row has no rule.
    pub(super) fn row(&mut self, id: u32, cause: &str) {
        self.add(id, Extent::Whole, cause);
    }

    /// The row has a rule, but some requests get another answer than from canonry.
    pub(super) fn part(&mut self, id: u32, cause: &str) {
        self.add(id, Extent::Part, cause);
    }

    fn add(&mut self, id: u32, extent: Extent, cause: &str) {
        if self.rows.get(&id).is_none_or(|known| known.0 < extent) {
            self.rows.insert(id, (extent, cause.to_owned()));
        }
    }

    /// Names each of the policy's steps on path and query, for a system that can take none.
    pub(super) fn all_steps(&mut self, policy: &Policy, cause: &str) {
        let examples = policy.0.rules.list().iter().map(|it| it.example());
        for (path, query) in examples.chain([("/".to_owned(), None)]) {
            let settings = policy.settings(&path, query.as_deref());
            let steps = [
                ("path.trailing_slash", settings.trailing_slash() != TrailingSlash::Keep),
                ("path.merge_slashes", *settings.merge_slashes),
                ("path.index_files", !settings.index_files.is_empty()),
                ("path.lowercase", settings.lowercase()),
                ("query.remove", !settings.remove.is_empty()),
            ];
            steps.iter().filter(|it| it.1).for_each(|(key, _)| self.setting(*key, cause));
        }
    }

    /// For a system that cannot ignore case.
    pub(super) fn letter_case(&mut self, policy: &Policy, cause: &str) {
        let Some(map) = &policy.0.map else { return };
        for id in (0..map.len()).filter(|&id| map.row(id).traits.ignores_case) {
            match map.row(id).traits.options.case {
                Case::Any => self.part(id, cause),
                _ => self.setting("redirect.maps_ignore_case", cause),
            }
        }
    }

    pub(super) fn into_list(self, policy: &Policy) -> Vec<Loss> {
        let rows = self.rows.into_iter().filter_map(|(id, (extent, cause))| {
            let (file, cells) = policy.map_cells_at(id as usize)?;
            let place = format!("{file}:{}", cells.line);
            Some(Loss { place, source: Some(cells.from), extent, cause })
        });
        self.settings.into_iter().chain(rows).collect()
    }
}

//! Questions about a map's rows by their position, for listing them and counting their use.

use std::ops::Range;

use super::follow::Follow;
use super::table::{Kind, Map};
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::target::Target;
use crate::engine::policy::trace::Recorder;
use crate::engine::url::host::Authority;

impl Policy {
    fn map_with(&self, id: u32) -> Option<&Map> {
        self.0.map.as_deref().filter(|map| id < map.len())
    }

    /// The positions of one file's rows.
    pub(crate) fn rows_of(&self, file: &str) -> Range<u32> {
        self.0.map.as_ref().map_or(0..0, |map| map.rows_of(file))
    }

    pub(crate) fn line_of(&self, id: u32) -> u32 {
        self.map_with(id).map_or(0, |map| map.place(id).line)
    }

    pub(crate) fn is_pattern(&self, id: u32) -> bool {
        self.map_with(id).is_some_and(|map| map.row(id).traits.kind != Kind::Literal)
    }

    /// A row's host, path, query and target as they are stored, which is cheap enough to search.
    pub(crate) fn row_texts(&self, id: u32) -> [&str; 4] {
        let row = self.map_with(id).map(|map| map.row(id));
        row.map_or([""; 4], |row| [row.host, row.path, row.query, row.to])
    }

    /// Names a row by what it matches, which stays the same when its line or its target changes.
    pub(crate) fn row_source(&self, id: u32) -> String {
        let Some(row) = self.map_with(id).map(|map| map.row(id)) else { return String::new() };
        let star = if row.traits.kind == Kind::Prefix { "/*" } else { "" };
        let when = if row.is_for_missing() { "#missing" } else { "" };
        [row.host, row.path, star, if row.query.is_empty() { "" } else { "?" }, row.query, when]
            .concat()
    }

    /// The row that answers a URL without the origin being asked.
    pub(crate) fn first_row(&self, url: &str) -> Option<u32> {
        self.chain_of(url, Follow::All)?.first().copied()
    }

    /// The rows that a request for a URL goes through, at once or once the origin has said 404.
    pub(crate) fn rows_taken(&self, url: &str) -> Vec<u32> {
        let if_missing = || self.has_missing_rows().then(|| self.chain_of(url, Follow::Missing))?;
        self.chain_of(url, Follow::All).or_else(if_missing).unwrap_or_default()
    }

    fn chain_of(&self, url: &str, follow: Follow) -> Option<Vec<u32>> {
        let (target, trace) =
            (self.0.map.as_ref().and(Target::parse(url).ok())?, &mut Recorder(None));
        let host = Authority::parse(target.authority).ok()?.host;
        let settled = self.settle(target.path, target.query, trace);
        Some(self.follow_map(target, &host, &settled, follow, trace)?.rows.to_vec())
    }
}

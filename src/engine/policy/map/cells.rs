//! Lists a map's rows.

use std::sync::Arc;

use http::StatusCode;

use super::fill::marked_group;
use super::options::RowOptions;
use super::row::{MapRow, names_in};
use super::table::{Kind, RowRef, RowView};
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::target::absolute;
use crate::engine::url::path;

/// A row as the cells of a table.
#[derive(Clone, Debug)]
pub(crate) struct RowCells {
    pub(crate) line: u32,
    pub(crate) from: String,
    /// Empty for a 404 or 410, and `-` to leave the URLs to the origin.
    pub(crate) to: String,
    pub(crate) status: Option<StatusCode>,
    pub(crate) options: RowOptions,
}

impl RowCells {
    pub(crate) fn row(&self) -> MapRow<'_> {
        let row = MapRow::new(&*self.from, &*self.to).options(self.options);
        self.status.into_iter().fold(row, MapRow::status)
    }
}

/// A row that names one URL, for checking it on the live site.
#[derive(Clone, Debug)]
pub(crate) struct LiteralRow {
    pub(crate) place: RowRef,
    /// Absolute.
    pub(crate) from: String,
    /// Absolute, as the row says it; `None` for a 404 or 410.
    pub(crate) to: Option<String>,
    pub(crate) status: StatusCode,
}

impl Policy {
    pub(crate) fn map_len(&self) -> usize {
        self.0.map.as_ref().map_or(0, |map| map.len() as usize)
    }

    /// Every row in order, with its file. The cells may be spelled otherwise than in that file, but
    /// they read back as the same row.
    pub(crate) fn map_cells(&self) -> impl Iterator<Item = (Arc<str>, RowCells)> {
        (0..).map_while(|index| self.map_cells_at(index))
    }

    pub(crate) fn map_cells_at(&self, index: usize) -> Option<(Arc<str>, RowCells)> {
        let map = self.0.map.as_ref().filter(|_| index < self.map_len())?;
        let (row, RowRef { file, line }) = (map.row(index as u32), map.place(index as u32));
        // A brace would start a name, and a space would be trimmed from the end of a cell.
        let fixed = row.path.replace('{', "%7B").replace(' ', "%20");
        let path = match row.traits.kind {
            Kind::Literal => fixed,
            Kind::Prefix => fixed + "/*",
            Kind::Template | Kind::Regex => row.path.to_owned(),
        };
        let origin = if row.host.is_empty() { String::new() } else { self.origin_of(row) };
        let from =
            [&*origin, &path, if row.query.is_empty() { "" } else { "?" }, row.query].concat();
        let (status, options) = (row.traits.status, row.traits.options);
        Some((file, RowCells { line, from, to: written_target(row), status, options }))
    }

    /// The map's literal rows, in order.
    pub(crate) fn map_rows(&self) -> impl Iterator<Item = LiteralRow> {
        let rows = self.0.map.iter().flat_map(|map| (0..map.len()).map(move |id| (map, id)));
        let names_move = |row: RowView<'_>| row.traits.kind == Kind::Literal && !row.stays();
        rows.filter(move |(map, id)| names_move(map.row(*id))).map(|(map, id)| {
            let row = map.row(id);
            let query = Some(row.query).filter(|it| !it.is_empty());
            let from = absolute(&self.origin_of(row), &path::normalize(row.path), query);
            let base = if row.to.starts_with('/') { self.origin() } else { "" };
            let to = (!row.is_gone()).then(|| [base, row.to].concat());
            let status = row.traits.status.unwrap_or(self.0.status);
            LiteralRow { place: map.place(id), from, to, status }
        })
    }

    fn origin_of(&self, row: RowView<'_>) -> String {
        match row.host {
            "" => self.origin().to_owned(),
            host => format!("{}://{host}", self.0.url.scheme()),
        }
    }
}

/// A stored target, with `${1}`, `{name}` or `*` in place of each group's character.
fn written_target(row: RowView<'_>) -> String {
    let spell = |letter: char| match (marked_group(letter), row.traits.kind) {
        (None, Kind::Regex) if letter == '$' => "$$".to_owned(),
        (None, _) => letter.to_string(),
        (Some(group), Kind::Regex) => format!("${{{group}}}"),
        (Some(group), Kind::Template) => {
            names_in(row.path).nth(group - 1).unwrap_or("*").to_owned()
        }
        (Some(_), _) => "*".to_owned(),
    };
    row.to.chars().map(spell).collect()
}

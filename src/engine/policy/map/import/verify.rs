//! Finds the rows that a map would refuse.

use std::collections::BTreeSet;

use super::note::Note;
use super::rows::Row;
use crate::engine::policy::values::BaseUrl;
use crate::engine::policy::{MapBuilder, MapRow, Policy};

pub(super) fn faults(name: &str, rows: &[Row]) -> Result<Vec<Note>, String> {
    let policy = stand_in(rows)?;
    let mut builder = MapBuilder::new(&policy).listing_all_faults();
    builder.start_file(name);
    for row in rows {
        if builder.is_full() {
            return Err("its rows are more than a map can hold".to_owned());
        }
        let plain = MapRow::new(&*row.from, &*row.to).options(row.options);
        builder.add(row.line, &row.status.into_iter().fold(plain, MapRow::status));
    }
    // A row that merely draws a warning, as one that an earlier row covers, still answers rightly.
    let errors = builder.finish().1.into_iter().filter(|it| it.is_error && it.line > 0);
    Ok(errors.map(|it| Note::lost(it.line as u32, it.message)).collect())
}

/// A policy that changes no URL, and has each host that a `from` names as an alias.
fn stand_in(rows: &[Row]) -> Result<Policy, String> {
    let origins = rows.iter().filter(|row| !row.from.starts_with(['/', '^']));
    let origins = origins.map(|row| row.from.split('/').take(3).collect::<Vec<_>>().join("/"));
    let hosts = origins.filter_map(|origin| Some(origin.parse::<BaseUrl>().ok()?.host));
    let aliases = Vec::from_iter(hosts.collect::<BTreeSet<_>>());
    let text = format!("site.url = 'https://import.invalid'\nsite.aliases = {aliases:?}");
    Policy::from_toml(&text).map_err(|error| error.to_string())
}

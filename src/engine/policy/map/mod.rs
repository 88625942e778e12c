//! The redirect map: rows that say where old URLs have moved.
//!
//! `row` and `options` read one row, `build` collects the rows into the compact `table`, and
//! `cells` and `positions` list them again. `pattern` holds the regular expressions, `regex` runs
//! them, and `index` narrows them down. `search` finds the row for a URL, and `fill` completes its target. `follow` goes from row
//! to row and through the policy. `check` does so in advance to find loops, and `missing` does so
//! after the origin has answered 404 or 410.

mod build;
mod captures;
mod cells;
mod check;
#[cfg(feature = "cli")]
pub(crate) mod export;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) mod file;
mod fill;
mod follow;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) mod import;
mod index;
mod lint;
mod missing;
mod options;
mod pattern;
#[cfg(feature = "cli")]
mod positions;
mod regex;
mod row;
mod search;
mod spelling;
mod table;

pub(crate) use build::{MAX_PATTERN_BYTES, MAX_PATTERNS, MapBuilder};
pub(crate) use cells::{LiteralRow, RowCells};
pub(super) use follow::{End, Follow};
pub(crate) use index::PatternIndex;
pub(crate) use missing::Fallback;
pub use options::When;
pub(crate) use options::{Case, QueryMode, RowOptions};
pub use row::MapRow;
pub(crate) use row::is_map_status;
pub(super) use table::Map;
pub(crate) use table::{RowRef, STAY};

//! Reads a redirect map, as people and plugins save tables.
//!
//! `columns` finds out which column is which, and `read` makes rows of the records. `foreign` reads
//! the exports of other tools, `pcre` translates their regular expressions, and a `note` tells the
//! user what was left out. A `sheet` changes rows in place.

mod columns;
pub(crate) mod foreign;
pub(crate) mod note;
pub(crate) mod pcre;
mod read;
#[cfg(feature = "cli")]
mod sheet;

pub(crate) use foreign::slash_before_capture;
pub(crate) use read::read;
#[cfg(feature = "cli")]
pub(crate) use sheet::{Cells, RowEdit, Sheet, quote, table};

//! Reads a redirect map, as people and plugins save tables.
//!
//! `records` splits the text into cells, `columns` finds out which is which, and `read` makes rows
//! of them. `export` reads the files of other tools, whose rows mean something of their own.

mod columns;
pub(crate) mod export;
mod read;
mod records;

pub(crate) use export::slash_before_capture;
pub(crate) use read::read;

//! Reads a redirect map, as people and plugins save tables.
//!
//! `records` splits the text into cells, `columns` finds out which is which, and `read` makes rows
//! of them. `export` reads the files of other tools, whose rows mean something of their own, and
//! `pcre` translates their regular expressions.

mod columns;
pub(crate) mod export;
pub(crate) mod pcre;
mod read;
mod records;

pub(crate) use export::slash_before_capture;
pub(crate) use read::read;

//! Reads users' files: `text` turns bytes into text, and `table` turns text into records.

pub(crate) mod table;
mod text;

pub(crate) use text::{LineFeeds, check, decode, utf8};

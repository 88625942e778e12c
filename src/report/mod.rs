//! Presents stored findings to people and to programs.

pub(crate) mod csv;
pub(crate) mod text;

//! Reads the redirects of an `.htaccess` file. Apache runs `rewrite` before `alias`, whatever the
//! order of their lines.
//!
//! `directive` splits the file into words. `flags`, `condition`, `expression` and `target` read the
//! parts of a rule, and `lower` joins them into what the importer calls rules. `second_pass` finds
//! the redirects that follow an internal rewrite.

mod alias;
mod condition;
mod directive;
mod expression;
mod file;
mod flags;
mod lower;
mod rewrite;
mod second_pass;
mod target;

pub(crate) use file::Place;
pub(super) use file::read;

//! The screens about redirect maps.
//!
//! `list` finds the rows that `screen` shows. `moves` lists the learned moves. `import` previews
//! an uploaded file, and `review` goes through the guesses of `canonry match`. `warnings` says what
//! harm a new row could do, and `source` writes a URL as a row's `from`.

pub(super) mod import;
pub(super) mod list;
pub(super) mod moves;
pub(super) mod review;
pub(super) mod screen;
pub(super) mod source;
pub(super) mod warnings;

//! Reads the redirects that another tool has exported, for `maps` and for `import` alike.
//!
//! For any URL, the rows answer as the tool would, or leave it to the origin with a note. `detect`
//! tells which tool wrote a file, and `table` finds the columns of those that write CSV. One file
//! for each tool turns its entries into rules, `regex` translates their patterns, and `rules`
//! writes rows under which the same rule wins. `own` reads back what `canonry export` has written.

mod detect;
mod nginx;
#[cfg(feature = "cli")]
pub(crate) mod own;
mod rank_math;
mod redirection;
mod regex;
mod rules;
mod table;
mod yoast;

pub(crate) use detect::Tool;
pub(crate) use redirection::TOKENS;
pub(crate) use regex::slash_before_capture;

#[cfg(test)]
mod tests;

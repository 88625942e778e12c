//! Turns another server's redirects into rows of a map.
//!
//! For any URL the map must answer as that server would, or else leave the URL to the origin, with
//! a note that names the rule.
//!
//! `htaccess` and `netlify` read a file into `rule`s, in the order in which that server tries them.
//! A rule that is no redirect, or that no row can express, is kept too, since it takes URLs from
//! the later ones. `pattern` compares regular expressions, and `index` finds the rules for a path.
//! `plan` decides what becomes of each rule, `rows` writes the result, and `convert` finds the rows
//! that a map would refuse.

mod convert;
mod htaccess;
mod index;
mod netlify;
mod pattern;
mod plan;
mod rows;
mod rule;

pub(crate) use convert::{Format, convert};
pub(crate) use htaccess::Place;
pub(crate) use rows::write_csv;

#[cfg(test)]
mod tests;

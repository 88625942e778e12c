//! A site's choices: reading them from TOML, and deciding each URL by them.
//!
//! `schema` is the file as written, and `compile` turns it into a [`Policy`]. `rules` finds the
//! settings for a path, `settle` applies them, and `map` holds the moved pages. `decide` says where
//! a URL leads, and `request` gives the whole verdict on a request.

mod compile;
mod compiled;
mod decide;
pub(crate) mod document;
mod explain;
mod harmless;
mod hosts;
mod learned;
mod link;
mod lint;
mod location;
pub(crate) mod map;
pub(crate) mod names;
pub(crate) mod pattern;
mod problem;
mod request;
mod rules;
pub(crate) mod schema;
mod settle;
mod target;
mod trace;
mod typed;
pub(crate) mod values;

pub use compiled::Policy;
pub(crate) use decide::Verdict;
pub use explain::{Action, Decision};
pub(crate) use hosts::HostIndex;
pub(crate) use link::Respell;
pub(crate) use location::{Located, OwnUrl};
pub(crate) use map::{
    Case, Fallback, LiteralRow, MAX_PATTERN_BYTES, MAX_PATTERNS, MapBuilder, PatternIndex,
    QueryMode, RowCells, RowOptions, RowRef, STAY, is_map_status,
};
pub use map::{MapRow, When};
pub(crate) use names::is_tracker;
pub use problem::PolicyError;
pub(crate) use problem::Problem;
pub(crate) use request::{Ruling, Visit};
pub(crate) use rules::{Settings, Signals};
pub(crate) use schema::{HtmlMode, Signal, TrailingSlash};
pub(crate) use target::{Target, with_fragment};
pub(crate) use trace::{Reason, Reasons};
pub use trace::{Step, Trace};
pub(crate) use typed::{Refused, typed_url};

#[cfg(test)]
mod tests;

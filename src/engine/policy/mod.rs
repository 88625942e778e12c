//! A site's choices: reading them from TOML, and deciding each URL by them.
//!
//! `schema` is the file as written, `compile` turns it into a [`Policy`], `rules` finds the settings
//! for a path, `settle` applies them, `map` holds the moved pages, and `decide` gives the answer to a request.

mod compile;
mod compiled;
mod decide;
pub(crate) mod document;
mod explain;
mod glob;
mod harmless;
mod hosts;
mod link;
mod lint;
mod location;
pub(crate) mod map;
mod matched;
pub(crate) mod names;
pub(crate) mod pattern;
mod problem;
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
    QueryMode, RowOptions, RowRef, STAY, compile_regex, is_map_status,
};
pub use map::{MapRow, When};
pub(crate) use names::is_tracker;
pub use problem::PolicyError;
pub(crate) use problem::Problem;
pub(crate) use rules::{Settings, Signals};
pub(crate) use schema::{HtmlMode, Signal, TrailingSlash};
pub(crate) use target::{Target, with_fragment};
pub(crate) use trace::{Reason, Reasons};
pub use trace::{Step, Trace};
pub(crate) use typed::{Refused, typed_url};

#[cfg(test)]
mod tests;

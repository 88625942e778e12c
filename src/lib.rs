//! Gives every page of a site one URL.

mod finding;
#[cfg(feature = "tower")]
mod layer;

pub use finding::{Finding, PageReport, RuleId, Severity};
#[cfg(feature = "tower")]
pub use layer::FindingSink;

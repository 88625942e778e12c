//! Keeps secrets that travel in URLs out of logs, findings and reports.

mod mask;
mod token;

pub(crate) use mask::{Unmasked, is_masked, mask};
pub(crate) use token::{may_hold_token, uuids};

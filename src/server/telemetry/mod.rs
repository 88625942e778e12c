//! What the running proxy tells its operator: logs that never stall traffic, and metrics.

mod access;
mod diagnostics;
mod findings;
mod metrics;
mod output;
mod writer;

pub(crate) use access::AccessLine;
pub(crate) use diagnostics::{Occasional, start_diagnostics};
pub(crate) use findings::FindingLog;
pub(crate) use metrics::Metrics;
pub(crate) use writer::LogWriter;

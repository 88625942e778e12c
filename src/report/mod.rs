//! Presents stored findings to people and to programs.
//!
//! [`records`] streams one line per finding. [`Summary`] groups findings by rule and culprit for
//! the [`table`], the [`html`] file and the dashboard, which share their templates and styles.

pub(crate) mod chart;
pub(crate) mod csv;
pub(crate) mod html;
pub(crate) mod records;
mod summary;
pub(crate) mod table;
pub(crate) mod text;

pub(crate) use summary::{Depth, Redirects, Summary, remedy};

use crate::store::StoreError;

/// Why a report stopped short.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Output(#[from] std::io::Error),
}

//! Presents what is stored to people and to programs.
//!
//! [`records`] streams one line per row. The [`table`] is for a terminal. The [`html`] file and the
//! dashboard show incidents in a [`Group`] for each rule, and share their templates and styles.

pub(crate) mod chart;
pub(crate) mod csv;
mod error;
mod group;
pub(crate) mod html;
pub(crate) mod map;
mod period;
pub(crate) mod records;
mod remedies;
mod review;
mod sites;
mod summary;
pub(crate) mod table;
pub(crate) mod text;
mod traffic;
mod view;

pub(crate) use error::ReportError;
pub(crate) use group::{Group, extent, remedy, remedy_of, worst_open};
pub(crate) use period::Span;
pub(crate) use sites::choose_sites;
pub(crate) use summary::{Depth, Summary};
pub(crate) use traffic::{Missing, Redirects};
pub(crate) use view::{Links, View};

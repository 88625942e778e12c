//! Handles one HTTP response: tells whether it is a page, a sitemap, a feed or robots.txt, finds
//! what is wrong with it, and sends it repaired.
//!
//! Nothing here does I/O or reads a clock. The HTML layer drives a [`Pipeline`]; `audit` and the
//! crawler drive an [`Audit`]. Both rest on the same `Check`, so they cannot disagree.

mod audit;
mod check;
mod conditions;
mod editor;
mod etag;
mod headers;
mod inspect;
mod kind;
mod link;
mod pipeline;
mod request;
mod rivals;
mod robots;
mod sitemap;
#[cfg(test)]
#[cfg(feature = "cli")]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use audit::read_whole;
pub(crate) use audit::{Audit, Audited, ClosedBy, Metadata, Place};
pub(crate) use headers::{is_html, strip_digests};
pub(crate) use kind::WholeIfEditable;
pub(crate) use pipeline::{Next, Pipeline};
pub(crate) use request::{Clock, PageRequest};
pub(crate) use rivals::LateRivals;
pub(crate) use robots::robots_report;
pub(crate) use sitemap::MAX_SITEMAP;

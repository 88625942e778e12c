//! The tower layers. They need no runtime, and each works alone.

#[cfg(feature = "html")]
mod html;
mod marks;
mod sink;

#[cfg(feature = "html")]
pub use html::{HtmlBody, HtmlFuture, HtmlLayer, HtmlService};
pub(crate) use marks::OtherSite;
pub use sink::FindingSink;

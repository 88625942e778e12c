//! Reads and edits what a site sends, as it streams: content codings, HTML, XML and robots.txt.

pub(crate) mod coding;
pub(crate) mod html;
pub(crate) mod rewrite;
pub(crate) mod robots;
pub(crate) mod splice;
pub(crate) mod xml;

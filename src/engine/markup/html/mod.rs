//! Reads a page as a browser parses it, far enough to know what lands in the head.
//!
//! A [`Tracker`] keeps the page's bytes and feeds its tokens to `head`, which follows the WHATWG
//! insertion modes. All facts are byte ranges of the source, so an edit can keep every other byte,
//! whatever the charset. An [`ElementStream`] reads the same tokens but keeps nothing. It serves the
//! search of a body for late tags, and the rewriting of links.
//!
//! Both get their tokens from `tokenizer`, which uses `fast` for ordinary markup and lol_html
//! (`scan`) for the rest. Two shortcuts avoid making tokens at all: `skim` in the head, and
//! `prefilter` in the body.

mod document;
mod facts;
mod fast;
mod head;
mod late;
mod open;
mod prefilter;
mod role;
mod scan;
mod search;
mod skim;
mod sniff;
mod stream;
mod tag;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod tokenizer;
mod tracker;

pub(crate) use document::Document;
pub(crate) use facts::{Culprit, CulpritKind, Entry, Hint, Kind, Obstacle};
pub(crate) use stream::{Element, ElementStream, Visitor};
pub(crate) use tag::{Name, Tag};
pub(crate) use text::{canonical_tag, has_placeholder, has_token, keywords, quoted, unescape};
pub(crate) use tracker::{Scope, Tracker};

//! gzip and deflate (RFC 1950 to 1952).
//!
//! Searching for matches is nearly all that compressing costs, and the origin has done it already.
//! So an edited page is not compressed again: the [`Transcoder`] copies the origin's symbols, and
//! rewrites only those that overlap an edit or refer back across one. zlib-rs inflates the same
//! bytes just ahead of it, so it only ever follows a stream known to be valid.

mod bits;
mod code;
mod container;
mod encode;
mod inflate;
mod transcode;
mod writer;

pub(super) use encode::{gzip_encoder, zlib_encoder};
pub(crate) use inflate::Inflater;
pub(super) use transcode::Transcoder;

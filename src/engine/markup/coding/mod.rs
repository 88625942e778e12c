//! Content codings, read and written in steps of bounded size.
//!
//! A [`Decoder`] fills the caller's buffer, so a compression bomb costs only what the caller reads.
//! A [`Recoder`] applies edits, and perhaps a [`Filter`], to a body and keeps its coding.

#[cfg(feature = "br")]
mod br;
mod codec;
mod decoder;
#[cfg(feature = "gzip")]
mod deflate;
mod negotiate;
mod recoder;
#[cfg(test)]
#[cfg(feature = "cli")]
pub(crate) mod tests;
#[cfg(feature = "zstd")]
mod zstd;

pub(crate) use codec::{CodingError, Decoder, Filter, Footprint};
pub(crate) use decoder::{Extent, decode_all};
pub(crate) use negotiate::{ACCEPTED, Coding, narrow};
pub(crate) use recoder::Recoder;

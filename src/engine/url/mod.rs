//! The steps of RFC 3986 that respell a URL without changing what it names.
//!
//! They work on the bytes as sent and borrow their input when it is already normal.

pub(crate) mod bytes;
pub(crate) mod host;
mod key;
pub(crate) mod path;
pub(crate) mod percent;
pub(crate) mod query;
mod split;
pub(crate) mod tail;
mod text;
mod whole;

pub(crate) use key::{key, key_of, location_key, path_of};
pub(crate) use split::Split;
pub(crate) use text::{address_of, is_web_url, split_fragment, split_origin, with_query};
pub use whole::{UrlError, normalize};
pub(crate) use whole::{parse, rewrite};
#[cfg(feature = "cli")]
pub(crate) mod readable;

#[cfg(test)]
mod tests;

//! Everything that canonry decides about URLs and pages. It is pure: it uses no file, socket, clock or
//! runtime, so the proxy, the tower layers and every command get the same answers from it.

#[cfg(feature = "html")]
pub(crate) mod budget;
pub(crate) mod finding;
pub(crate) mod identity;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) mod input;
#[cfg(feature = "html")]
pub(crate) mod markup;
#[cfg(feature = "cli")]
pub(crate) mod matching;
#[cfg(feature = "html")]
pub(crate) mod page;
pub(crate) mod policy;
pub(crate) mod privacy;
#[cfg(feature = "html")]
pub(crate) mod recent;
#[cfg(feature = "html")]
pub(crate) mod rules;
pub(crate) mod url;

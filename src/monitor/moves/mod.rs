//! Finds out where a known page went, once the origin no longer serves it at its URL.
//!
//! The [`Learner`] decides which URLs are looked for, and how often. A `search` follows the page's
//! identity or its content, makes each `visit` to the origin, and accepts a page only with `proof`
//! that it is the same one. Nothing that a visitor sends counts as evidence.

mod learner;
mod proof;
mod ration;
mod search;
mod visit;

pub(crate) use learner::Learner;

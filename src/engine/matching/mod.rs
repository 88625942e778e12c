//! Finds which new page an old one became, in any language and without a model.
//!
//! A [`Page`] is a URL with the `words` of its title and text. The `index` holds the new pages and
//! finds a few candidates for an old one, by `phrases`, `typos` and the words of each `field`. The
//! `evidence` for a candidate is scored, and the `verdict` says whether the best is beyond doubt.
//!
//! [`Migration`] does this for two whole sites, and [`Migration::map`] turns the result into
//! redirect rows. [`Index::suggest`] does it for one missing URL. [`Content`] and [`Fingerprint`]
//! reduce a page's HTML to what is worth remembering.

mod address;
mod boilerplate;
mod content;
mod evidence;
mod field;
mod fingerprint;
mod folders;
mod hosts;
mod index;
mod map;
mod migration;
mod page;
mod patterns;
mod phrases;
#[cfg(test)]
mod tests;
mod typos;
mod verdict;
mod words;

pub(crate) use address::split;
pub(crate) use content::Content;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use index::Index;
pub(crate) use map::RedirectMap;
pub(crate) use migration::Migration;
pub(crate) use page::Page;
pub(crate) use verdict::Reason;

//! Reads sitemaps and feeds as they stream. The proxy's check, the rewriter and the crawler all
//! use the one [`Reader`]. It parses, its `outline` judges the syntax, and `finder` picks out URLs.

mod finder;
mod format;
mod link;
mod outline;
mod reader;
#[cfg(test)]
mod tests;
mod window;

pub(crate) use format::Role;
pub(crate) use link::{Entry, Link};
pub(crate) use outline::{Fault, Flaw, State};
pub(crate) use reader::{Reader, Visitor};

//! Reads sitemaps and feeds as they stream. The proxy's check, the rewriter and the crawler all
//! use the one [`Reader`].

mod entry;
mod fault;
mod format;
mod link;
mod reader;
#[cfg(test)]
mod tests;

pub(crate) use fault::{Fault, Flaw};
pub(crate) use format::Role;
pub(crate) use link::{Entry, Link};
pub(crate) use reader::{Reader, Visitor};

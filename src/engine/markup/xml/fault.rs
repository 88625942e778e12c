//! What can be wrong with a sitemap or a feed.

/// The first thing wrong with a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) flaw: Flaw,
    pub(crate) line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    /// Whitespace before the XML declaration.
    LeadingSpace,
    /// The start of some output that is no part of the document, such as a PHP warning.
    Stray(Vec<u8>),
    /// An `&` that starts no reference known to XML, with what follows it.
    Ampersand(Vec<u8>),
    /// The parser could not go on, for this reason.
    Broken(String),
}

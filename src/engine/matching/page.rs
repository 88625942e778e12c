//! A page, reduced to what is compared.

use super::address::Address;
use super::words::{Term, terms};

/// Words beyond these are not compared.
const MAX_WORDS: usize = 100_000;

/// A page of either side. Its title and its text may be empty.
#[derive(Clone, Debug)]
pub(crate) struct Page {
    url: String,
    pub(super) address: Address,
    pub(super) title: String,
    pub(super) words: Vec<Term>,
    pub(super) is_target: bool,
}

impl Page {
    /// `url` is a whole URL, or a path.
    pub(crate) fn new(url: impl Into<String>, title: &str, text: &str) -> Self {
        let (url, mut words) = (url.into(), terms(text));
        words.truncate(MAX_WORDS);
        words.shrink_to_fit();
        Self { address: Address::of(&url), url, title: title.to_owned(), words, is_target: true }
    }

    /// Marks a page that exists, but that no other should be sent to, such as a duplicate.
    pub(crate) fn rule_out_as_target(&mut self) {
        self.is_target = false;
    }

    /// The URL as it was given.
    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn set_url(&mut self, url: String) {
        (self.address, self.url) = (Address::of(&url), url);
    }

    pub(crate) fn has_title_of(&self, other: &Self) -> bool {
        self.title == other.title
    }

    /// Roughly the bytes that it holds.
    pub(crate) fn size(&self) -> usize {
        2 * self.url.len() + self.title.len() + size_of_val(&self.words[..])
    }
}

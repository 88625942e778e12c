//! Remembers what a link is rewritten to, since a site's menus and assets repeat on every page.
//!
//! Each thread has one memo for all sites. It holds only URLs, never a page or a verdict on one.

use std::cell::RefCell;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::engine::policy::Respell;

/// The memo starts afresh once it holds this many bytes, which is about 20,000 URLs.
const MAX_BYTES: usize = 4 << 20;
/// A longer URL seldom repeats.
const MAX_URL: usize = 512;
/// What an entry takes besides its text, allowing for the slack of the table.
const OVERHEAD: usize = 80;

thread_local! {
    static MEMO: RefCell<Memo> = RefCell::default();
}

/// Everything that the new form of a link depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Link<'a> {
    /// The serial number of the policy.
    pub(super) policy: u64,
    pub(super) respell: Respell,
    pub(super) url: &'a [u8],
}

struct Entry {
    policy: u64,
    respell: Respell,
    /// The URL as it was written, and then its new form if it has one.
    text: Box<[u8]>,
    url_len: usize,
}

impl Entry {
    fn link(&self) -> Link<'_> {
        Link { policy: self.policy, respell: self.respell, url: &self.text[..self.url_len] }
    }

    fn new_form(&self) -> Option<&[u8]> {
        Some(&self.text[self.url_len..]).filter(|it| !it.is_empty())
    }
}

#[derive(Default)]
struct Memo {
    hasher: DefaultHashBuilder,
    entries: HashTable<Entry>,
    bytes: usize,
}

/// Calls `replace` with the new form of a link, if it changes. `rewrite` works that form out, unless
/// it is remembered.
pub(super) fn with_new_form(
    link: Link<'_>,
    rewrite: impl FnOnce() -> Option<Vec<u8>>,
    replace: impl FnOnce(&[u8]),
) {
    if link.url.len() > MAX_URL {
        rewrite().as_deref().map(replace);
    } else {
        MEMO.with_borrow_mut(|memo| memo.entry(link, rewrite).new_form().map(replace));
    }
}

impl Memo {
    fn entry(&mut self, link: Link<'_>, rewrite: impl FnOnce() -> Option<Vec<u8>>) -> &Entry {
        let Self { hasher, entries, bytes } = self;
        if *bytes > MAX_BYTES {
            entries.clear();
            *bytes = 0;
        }
        let place = entries.entry(
            hasher.hash_one(link),
            |it| it.link() == link,
            |it| hasher.hash_one(it.link()),
        );
        let entry = place.or_insert_with(|| {
            let text: Box<[u8]> = [link.url, &rewrite().unwrap_or_default()].concat().into();
            *bytes += OVERHEAD + text.len();
            Entry { policy: link.policy, respell: link.respell, text, url_len: link.url.len() }
        });
        entry.into_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_worked_out_once_until_the_memo_is_full() {
        let (mut memo, mut asked) = (Memo::default(), 0);
        let mut ask = |url: &str| {
            let link = Link { policy: 1, respell: Respell::Final, url: url.as_bytes() };
            let rewrite = || {
                asked += 1;
                Some(format!("{url}/").into_bytes())
            };
            assert_eq!(memo.entry(link, rewrite).new_form(), Some(format!("{url}/").as_bytes()));
            assert!(memo.bytes < MAX_BYTES + 1000);
            asked
        };
        assert_eq!([ask("/a"), ask("/b"), ask("/a")], [1, 2, 2]);
        let others = (0..MAX_BYTES / OVERHEAD).map(|number| ask(&format!("/{number}"))).last();
        assert_eq!(Some(ask("/a") - 1), others);
    }
}

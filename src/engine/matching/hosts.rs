//! Compares the URLs of two sites, which may have moved to another host.

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;

use super::address::split;
use super::page::Page;

/// The commonest host of each side. These two count as one site, as does a path without a host.
pub(super) struct Hosts([String; 2]);

/// Where a page is. `host` is empty for the site itself.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) host: String,
    pub(super) path: Vec<u8>,
    pub(super) query: Vec<u8>,
}

impl Hosts {
    pub(super) fn of(old: &[Page], new: &[Page]) -> Self {
        Self([old, new].map(|pages| {
            let mut counts = FxHashMap::<&str, usize>::default();
            pages.iter().for_each(|page| *counts.entry(split(page.url()).0).or_default() += 1);
            let commonest = counts.into_iter().max_by_key(|&(host, count)| (count, host));
            commonest.map_or_else(String::new, |it| it.0.to_owned())
        }))
    }

    pub(super) fn is_own(&self, url: &str) -> bool {
        let host = split(url).0;
        host.is_empty() || self.0.iter().any(|own| own.eq_ignore_ascii_case(host))
    }

    pub(super) fn place(&self, url: &str) -> Place {
        let (host, path, query) = split(url);
        let [path, query] = [path, query].map(|it| percent_decode_str(it).collect());
        let host = if self.is_own(url) { String::new() } else { host.to_lowercase() };
        Place { host, path, query }
    }
}

impl Place {
    /// The same place for all spellings that differ in case, in slashes or by an index file.
    pub(super) fn loose(&self) -> Self {
        let path = match str::from_utf8(&self.path) {
            Ok(path) => path.to_lowercase().into_bytes(),
            Err(_) => self.path.to_ascii_lowercase(),
        };
        let mut segments: Vec<_> =
            path.split(|&it| it == b'/').filter(|it| !it.is_empty()).collect();
        segments.pop_if(|last| matches!(*last, b"index.html" | b"index.htm" | b"index.php"));
        Self { path: segments.join(&b'/'), ..self.clone() }
    }
}

//! Gathers the pages of one side, within limits.

use std::collections::HashMap;
use std::fmt::Display;

use anyhow::ensure;

use crate::cli::exit::tell;
use crate::engine::matching::{Content, Migration, Page, split};
use crate::monitor::report::text::{number, plain};

/// Titles, URLs and four bytes for each word of text.
const MAX_BYTES: usize = 4 << 30;
/// How many skipped entries are named.
const MAX_TOLD: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Age {
    Old,
    New,
}

pub(super) struct Side {
    name: String,
    pub(super) age: Age,
    pages: Vec<Page>,
    by_url: HashMap<String, usize>,
    /// Pages, by position, and the URLs that their canonical tags name.
    canonicals: Vec<(usize, String)>,
    bytes: usize,
    skipped: usize,
}

impl Side {
    pub(super) fn new(name: String, age: Age) -> Self {
        let (pages, by_url, canonicals) = Default::default();
        Self { name, age, pages, by_url, canonicals, bytes: 0, skipped: 0 }
    }

    /// Adds a page. A URL that is given again keeps its place, and takes the fuller content.
    pub(super) fn add(&mut self, url: &str, title: &str, text: &str) -> anyhow::Result<usize> {
        let page = Page::new(url, title, text);
        self.bytes += page.size();
        ensure!(self.bytes <= MAX_BYTES, "it has more than a billion words");
        let at = *self.by_url.entry(url.to_owned()).or_insert(self.pages.len());
        let most = Migration::MAX_PAGES;
        ensure!(at < most, "it has more than {} pages", number(most as u64));
        match self.pages.get_mut(at) {
            Some(known) if known.size() < page.size() => *known = page,
            Some(_) => {}
            None => self.pages.push(page),
        }
        Ok(at)
    }

    pub(super) fn add_read(
        &mut self,
        url: &str,
        content: &Content,
        canonical: Option<&str>,
    ) -> anyhow::Result<usize> {
        let at = self.add(url, &content.title, &content.text)?;
        self.canonicals.extend(canonical.map(|it| (at, it.to_owned())));
        Ok(at)
    }

    pub(super) fn rename(&mut self, at: usize, url: String) {
        self.pages[at].set_url(url);
    }

    pub(super) fn urls(&self) -> impl Iterator<Item = &str> {
        self.pages.iter().map(Page::url)
    }

    /// Names something that is left out, which makes the exit status 1.
    pub(super) fn skip(&mut self, what: impl Display, cause: impl Display) {
        self.skipped += 1;
        if self.skipped <= MAX_TOLD {
            tell(plain(&format!("warning: {}: {what}: {cause}", self.name)));
        } else if self.skipped == MAX_TOLD + 1 {
            tell(format_args!("warning: {}: more is left out from here on", self.name));
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.skipped == 0
    }

    /// A duplicate is ruled out as a target where its canonical page has the same title. Hosts are
    /// not compared, since a staging site's canonicals often name the public one.
    pub(super) fn into_pages(mut self) -> Vec<Page> {
        let place = |url| (split(url).1, split(url).2);
        let by_place: HashMap<_, _> =
            self.by_url.iter().map(|(url, &at)| (place(url), at)).collect();
        for (at, canonical) in &self.canonicals {
            if let Some(&original) = by_place.get(&place(canonical))
                && original != *at
                && self.pages[original].has_title_of(&self.pages[*at])
            {
                self.pages[*at].rule_out_as_target();
            }
        }
        self.pages
    }
}

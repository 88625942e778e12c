//! Finds the few rules that could share a path with another, so that not every pair is compared.

use std::collections::{BTreeMap, HashMap};

use super::rule::{Rule, Source};
use crate::engine::policy::PatternIndex;

/// Finds the rules whose source matches a path. A rule's id is its position in the list.
pub(super) struct PathIndex<'a> {
    pages: HashMap<&'a str, Vec<usize>>,
    /// The same rules by their path and the one query that they ask for, if any.
    pages_by_query: HashMap<(&'a str, Option<&'a str>), Vec<usize>>,
    folders: HashMap<&'a str, Vec<usize>>,
    patterns: PatternIndex,
}

impl<'a> PathIndex<'a> {
    pub(super) fn new(rules: &'a [Rule]) -> Self {
        let (mut pages, mut folders) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        let (mut pages_by_query, mut patterns) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (id, rule) in rules.iter().enumerate() {
            match &rule.source {
                Source::Page { path, .. } => {
                    pages.entry(path.as_str()).or_default().push(id);
                    pages_by_query.entry((path.as_str(), rule.query.exact())).or_default().push(id);
                }
                Source::Folder { folder, .. } => {
                    folders.entry(folder.as_str()).or_default().push(id)
                }
                Source::Pattern { paths, .. } => patterns.push((id as u32, &paths.hir)),
            }
        }
        Self { pages, pages_by_query, folders, patterns: PatternIndex::of(patterns.into_iter()) }
    }

    /// The folders that `path` is in.
    pub(super) fn folders_of(&self, path: &str) -> impl Iterator<Item = usize> {
        let lists = path.match_indices('/').filter_map(|(at, _)| self.folders.get(&path[..=at]));
        lists.flatten().copied()
    }

    /// In order. The patterns among them still have to be tried.
    ///
    /// A site may have thousands of rules for `/index.php`, each with its own query. So with an exact
    /// `query`, the pages that ask for another are left out, except that the path's first rule stays
    /// to show that there are some.
    pub(super) fn candidates(&self, path: &str, query: Option<&str>) -> Vec<usize> {
        let mut ids: Vec<_> = self.patterns.for_path(path).iter().map(|&id| id as usize).collect();
        ids.extend(self.folders_of(path));
        let pages = self.pages.get(path).map_or(&[][..], Vec::as_slice);
        if query.is_some() {
            let lists = [None, query].map(|it| self.pages_by_query.get(&(path, it)));
            ids.extend(lists.into_iter().flatten().flatten().chain(pages.first()));
        } else {
            ids.extend(pages);
        }
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}

/// Lists values by how the paths of their sources start.
#[derive(Default)]
pub(super) struct StartIndex(BTreeMap<String, Vec<usize>>);

impl StartIndex {
    pub(super) fn insert(&mut self, source: &Source, value: usize) {
        for start in source.starts() {
            self.0.entry(start).or_default().push(value);
        }
    }

    /// The values whose start agrees with one of `source`, in order.
    pub(super) fn candidates(&self, source: &Source) -> Vec<usize> {
        let mut found = Vec::<usize>::new();
        for start in source.starts() {
            let shorter = start.char_indices().filter_map(|(at, _)| self.0.get(&start[..at]));
            let longer = self.0.range(start.clone()..).take_while(|it| it.0.starts_with(&start));
            found.extend(shorter.chain(longer.map(|it| it.1)).flatten());
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

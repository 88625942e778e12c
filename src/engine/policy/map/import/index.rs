//! Finds the few rules that could share a path with another, so that not every pair is compared.

use std::collections::{BTreeMap, HashMap};

use super::rule::{Rule, Source};
use crate::engine::policy::PatternIndex;

/// Finds the rules whose source matches a path. A rule's id is its position in the list.
pub(super) struct PathIndex<'a> {
    pages: HashMap<&'a str, Vec<usize>>,
    folders: HashMap<&'a str, Vec<usize>>,
    patterns: PatternIndex,
}

impl<'a> PathIndex<'a> {
    pub(super) fn new(rules: &'a [Rule]) -> Self {
        let (mut pages, mut folders) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        let mut patterns = Vec::new();
        for (id, rule) in rules.iter().enumerate() {
            match &rule.source {
                Source::Page { path, .. } => pages.entry(path.as_str()).or_default().push(id),
                Source::Folder { folder, .. } => {
                    folders.entry(folder.as_str()).or_default().push(id)
                }
                Source::Pattern { paths, .. } => patterns.push((id as u32, &paths.hir)),
            }
        }
        Self { pages, folders, patterns: PatternIndex::of(patterns.into_iter()) }
    }

    /// The folders that `path` is in.
    pub(super) fn folders_of(&self, path: &str) -> impl Iterator<Item = usize> {
        let lists = path.match_indices('/').filter_map(|(at, _)| self.folders.get(&path[..=at]));
        lists.flatten().copied()
    }

    /// In order. The patterns among them still have to be tried.
    pub(super) fn candidates(&self, path: &str) -> Vec<usize> {
        let mut ids: Vec<_> = self.patterns.for_path(path).iter().map(|&id| id as usize).collect();
        ids.extend(
            self.pages.get(path).into_iter().flatten().copied().chain(self.folders_of(path)),
        );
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

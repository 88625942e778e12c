//! Path patterns, merged into one tree so that matching does not slow down with more rules.

use std::str::FromStr;

use smallvec::SmallVec;

use super::names::{Glob, order};
use super::values::text_value;
use crate::engine::url::path::{self, segments};

pub(crate) type Indexes = SmallVec<[usize; 6]>;

/// Normalized like the paths that it is matched with.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern(String);
text_value!(PathPattern, "a path in quotes, such as \"/api/**\"");

impl PathPattern {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.starts_with('/') {
            Err(format!(
                "{text:?} does not start with a slash; write \"/api/**\", or \"/**/*.pdf\" for any depth"
            ))
        } else if text.contains(['?', '#']) {
            Err(format!("{text:?} is more than a path; match a query with `params`"))
        } else if segments(text).any(|segment| segment.contains("**") && segment != "**") {
            Err(format!("{text:?} has ** inside a segment; give it its own, as in \"/**/*.pdf\""))
        } else {
            Ok(Self(path::normalize(text).to_ascii_lowercase()))
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PatternTree {
    nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// Sorted by [`order`].
    literals: Vec<(String, usize)>,
    globs: Vec<(Glob, usize)>,
    /// The `**` below this node.
    any_depth: Option<usize>,
    /// This node is a `**`, so it takes any further segment too.
    repeats: bool,
    /// The rules whose pattern ends here.
    rules: Vec<usize>,
}

impl PatternTree {
    pub(crate) fn new() -> Self {
        Self { nodes: vec![Node::default()] }
    }

    pub(crate) fn insert(&mut self, pattern: &PathPattern, rule: usize) {
        let end = segments(&pattern.0).fold(0, |at, segment| self.child(at, segment));
        self.nodes[end].rules.push(rule);
    }

    /// Finds or adds the node for `segment` below `parent`.
    fn child(&mut self, parent: usize, segment: &str) -> usize {
        let fresh = self.nodes.len();
        let node = &mut self.nodes[parent];
        let child = if segment == "**" {
            *node.any_depth.get_or_insert(fresh)
        } else if segment.contains('*') {
            let glob = Glob::new_case_insensitive(segment);
            let known =
                node.globs.iter().find(|(known, _)| *known == glob).map(|&(_, child)| child);
            known.unwrap_or_else(|| {
                node.globs.push((glob, fresh));
                fresh
            })
        } else {
            node.literal(segment).unwrap_or_else(|place| {
                node.literals.insert(place, (segment.to_owned(), fresh));
                fresh
            })
        };
        if child == fresh {
            self.nodes.push(Node { repeats: segment == "**", ..Node::default() });
        }
        child
    }

    /// The rules that match, in no order. All patterns advance a segment at a time, with no backtracking.
    pub(crate) fn matches(&self, path: &str) -> Indexes {
        let (mut active, mut next) = (&mut Indexes::new(), &mut Indexes::new());
        self.enter(0, active);
        for segment in segments(path) {
            for &at in active.iter() {
                let node = &self.nodes[at];
                if node.repeats {
                    self.enter(at, next);
                }
                if let Ok(child) = node.literal(segment) {
                    self.enter(child, next);
                }
                for (_, child) in node.globs.iter().filter(|(glob, _)| glob.matches(segment)) {
                    self.enter(*child, next);
                }
            }
            if next.is_empty() {
                return Indexes::new();
            }
            (active, next) = (next, active);
            next.clear();
        }
        let mut rules = Indexes::new();
        active.iter().flat_map(|&at| &self.nodes[at].rules).for_each(|&rule| rules.push(rule));
        rules
    }

    /// Activates a node, and the `**` below it, which may match no segment at all.
    fn enter(&self, node: usize, active: &mut Indexes) {
        let mut next = Some(node);
        while let Some(node) = next.filter(|node| !active.contains(node)) {
            active.push(node);
            next = self.nodes[node].any_depth;
        }
    }
}

impl Node {
    /// The child for this segment, or the place where it would be listed.
    fn literal(&self, segment: &str) -> Result<usize, usize> {
        let place = self.literals.binary_search_by(|(name, _)| order(name, segment, true))?;
        Ok(self.literals[place].1)
    }
}

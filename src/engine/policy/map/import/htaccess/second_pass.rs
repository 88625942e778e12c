//! After an internal rewrite, Apache runs the file's rules on the new path, and may redirect that.
//! The map leaves such a request to the origin, so the rewrite has to be named.

use std::collections::HashMap;

use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::map::import::index::{PathIndex, StartIndex};
use crate::engine::policy::map::import::rule::{Rule, Source, Stage};

/// Apache's default for `LimitInternalRecursion`.
const MAX_PASSES: usize = 10;

pub(super) struct Rewrite {
    pub(super) line: u32,
    /// How the new path starts, and whether that is all of it.
    pub(super) start: String,
    pub(super) is_whole: bool,
    /// Whether only mod_alias sees the new path.
    pub(super) ends_rewriting: bool,
}

pub(super) fn notes(rewrites: &[Rewrite], rules: &[Rule]) -> Vec<Note> {
    if rewrites.is_empty() {
        return Vec::new();
    }
    let (paths, mut starts) = (PathIndex::new(rules), StartIndex::default());
    rules.iter().enumerate().for_each(|(id, rule)| starts.insert(&rule.source, id));
    // For each rewrite that may end in a redirect, the line that comes next.
    let mut next_lines = HashMap::new();
    for _ in 0..MAX_PASSES {
        let known = next_lines.len();
        // Rewrites in a row often start alike, as `/$1` does, and every rule may be a candidate.
        let (mut last, mut candidates) = (None, Vec::new());
        for rewrite in rewrites {
            let (start, to) = (rewrite.start.clone(), String::new());
            let result = match rewrite.is_whole {
                true => Source::Page { path: start, to },
                false => Source::Folder { folder: start, to },
            };
            let key = (&rewrite.start, rewrite.is_whole);
            if last.replace(key) != Some(key) {
                candidates = match rewrite.is_whole {
                    true => paths.candidates(&rewrite.start, None),
                    false => starts.candidates(&result),
                };
            }
            let leads_on = |rule: &&Rule| {
                let may_redirect =
                    rule.outcome.status().is_some() || next_lines.contains_key(&rule.line);
                may_redirect
                    && (!rewrite.ends_rewriting || rule.stage == Stage::Second)
                    && rule.may_match(&result)
            };
            if let Some(rule) = candidates.iter().map(|&id| &rules[id]).find(leads_on) {
                next_lines.entry(rewrite.line).or_insert(rule.line);
            }
        }
        if next_lines.len() == known {
            break;
        }
    }
    let note = |(line, next)| {
        Note::lost(line, format!("it rewrites the URL to one that line {next} may then redirect"))
    };
    next_lines.into_iter().map(note).collect()
}

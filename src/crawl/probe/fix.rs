//! The lines of policy to change when a step is unsafe.

use std::collections::BTreeSet;

use super::change::{Change, Outcome};
use super::check::Verdict;
use crate::engine::policy::{Policy, Reason, TrailingSlash};
use crate::engine::url::percent::same_but_for_hex_case;
use crate::engine::url::{path, query};

/// Suggests turning a step off everywhere if it harms most pages, and otherwise only for the paths
/// that it harms.
pub(super) fn for_step(policy: &Policy, outcomes: &[Outcome]) -> String {
    let harmed: Vec<_> = outcomes.iter().filter(|it| it.1.is_unsafe()).collect();
    let Some((first, ..)) = harmed.first() else { return String::new() };
    let changes = || harmed.iter().map(|(change, ..)| change);
    if first.reasons.is_empty() || first.reasons.iter().eq([Reason::Query]) {
        let names: BTreeSet<_> = changes().flat_map(dropped_parameters).collect();
        let key = if first.reasons.is_empty() { "ignore" } else { "remove" };
        return format!(
            "# Take what selects content out of query.{key}, or add:\n[query]\ncontent = {}",
            list(names)
        );
    }
    let is_everywhere = harmed.len() * 2 > outcomes.len();
    let always_opposed = is_everywhere && harmed.iter().all(|it| it.1 == Verdict::Conflict);
    let settings: Vec<_> =
        first.reasons.iter().filter_map(|it| setting(policy, first, it, always_opposed)).collect();
    if is_everywhere && !settings.is_empty() {
        return format!("[path]\n{}", settings.join("\n"));
    }
    // A rule's paths match in any case and with or without the slash, so they cover both sides.
    let paths = list(changes().map(|change| change.from.path().to_owned()).collect());
    let lines = match &settings[..] {
        [] => "redirect = \"host\"".to_owned(),
        settings => format!("path.{}", settings.join("\npath.")),
    };
    format!("[[rule]]\npaths = {paths}\n{lines}")
}

/// The line that undoes one step; `None` for the steps that only a rule can turn off.
fn setting(
    policy: &Policy,
    change: &Change,
    reason: Reason,
    opposed: bool,
) -> Option<&'static str> {
    let slash = policy.settings(change.from.path(), change.from.query()).trailing_slash();
    Some(match (reason, slash) {
        (Reason::TrailingSlash, TrailingSlash::Add)
            if path::last_segment(change.from.path()).contains('.') =>
        {
            "dotted = \"file\""
        }
        (Reason::TrailingSlash, TrailingSlash::Add) if opposed => "trailing_slash = \"remove\"",
        (Reason::TrailingSlash, TrailingSlash::Remove) if opposed => "trailing_slash = \"add\"",
        (Reason::TrailingSlash, _) => "trailing_slash = \"keep\"",
        (Reason::Lowercase, _) => "lowercase = false",
        (Reason::IndexFile, _) => "index_files = []",
        (Reason::MergeSlashes, _) => "merge_slashes = false",
        (Reason::Escapes, _) if same_but_for_hex_case(change.from.path(), change.to.path()) => {
            "hex_case = \"lower\""
        }
        _ => return None,
    })
}

fn dropped_parameters(change: &Change) -> Vec<String> {
    let names = |url: &url::Url| {
        let pieces = query::pieces(url.query().unwrap_or_default());
        pieces.map(|piece| query::name(piece).into_owned()).collect::<Vec<_>>()
    };
    let kept = names(&change.to);
    names(&change.from).into_iter().filter(|name| !kept.contains(name)).collect()
}

fn list(items: BTreeSet<String>) -> String {
    toml::Value::from(Vec::from_iter(items)).to_string()
}

//! Applies the rules that need a whole crawl: those about links, and about equal content.

use std::collections::HashMap;

use super::frontier::Frontier;
use crate::engine::finding::Finding;
use crate::engine::privacy::mask;
use crate::engine::rules::{check_duplicates, check_route};
use crate::engine::url::key;

/// The findings on each of the frontier's URLs, in the frontier's order.
pub(super) fn conclude(frontier: &Frontier) -> Vec<Vec<Finding>> {
    let mut found = vec![Vec::new(); frontier.nodes.len()];
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (id, node) in frontier.nodes.iter().enumerate() {
        if node.mentions.any() {
            found[id] = check_route(&frontier.route(id));
        }
        if let Some((fingerprint, seen)) = node.fingerprint.zip(frontier.seen(id)) {
            alike.entry(fingerprint).or_default().push((id, key(&node.url), seen));
        }
    }
    for pages in alike.values().filter(|pages| pages.len() > 1) {
        let answers: Vec<_> = pages.iter().map(|(_, key, seen)| (key.as_str(), *seen)).collect();
        check_duplicates(&answers)
            .into_iter()
            .for_each(|(at, it)| found[pages[at].0].push(masked(it)));
    }
    found
}

fn masked(finding: Finding) -> Finding {
    let culprit = finding.culprit.as_deref().map(|it| mask(it).into_owned());
    Finding { message: mask(&finding.message).into_owned(), culprit, ..finding }
}

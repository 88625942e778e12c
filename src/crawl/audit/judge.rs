//! Applies the rules about several URLs to what a crawl has seen.

use std::collections::{BTreeMap, HashMap};

use super::frontier::{Frontier, Id};
use crate::engine::finding::{Finding, PageReport};
use crate::engine::privacy::mask;
use crate::engine::rules::site::{Relations, Seen, is_telling, target_of};
use crate::engine::rules::{check_duplicates, check_relations, check_route, check_target};
use crate::engine::url::key;

/// Adds to a page's report what the answers of its canonical and its alternates reveal.
pub(super) fn complete(frontier: &Frontier, id: Id, report: &mut PageReport) {
    let (node, page) = (&frontier.nodes[id], key(&report.page));
    let answer = |url: &str| frontier.seen(frontier.find(url)?).filter(|it| is_telling(it.status));
    let mut found = Vec::new();
    if let Some(target) = target_of(&page, report.canonical.as_deref()) {
        found.extend(
            answer(&target).and_then(|it| check_target(&page, report.noindex, &target, it)),
        );
    }
    if !report.is_variant {
        let own = Seen::of_page(report);
        let alternates = own.alternates.iter().flatten().filter_map(|(code, url)| {
            let seen = frontier.nodes[frontier.find(url)?].as_named(answer(url)?);
            Some((code.clone(), url.clone(), seen))
        });
        found.extend(check_relations(&Relations {
            key: &page,
            own: &own,
            alternates: alternates.collect(),
            in_sitemap: node.mentions.in_sitemap && node.variant_of.is_none(),
            turned_noindex: false,
        }));
    }
    found.retain(|new| report.findings.iter().all(|it| it.rule != new.rule));
    report.findings.extend(found.into_iter().map(masked));
}

/// The findings that need the whole crawl: on links, on listed variants, and on equal content.
pub(super) fn conclude(frontier: &Frontier) -> BTreeMap<Id, Vec<Finding>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    let mut add = |id, finding| found.entry(id).or_default().push(masked(finding));
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (id, node) in frontier.nodes.iter().enumerate() {
        if node.mentions.any() {
            check_route(&frontier.route(id)).into_iter().for_each(|it| add(id, it));
        }
        let Some(seen) = frontier.seen(id) else { continue };
        if node.variant_of.is_some() && node.mentions.in_sitemap {
            let (key, own, alternates) = (&key(&node.url), &node.as_named(seen), Vec::new());
            let listed =
                Relations { key, own, alternates, in_sitemap: true, turned_noindex: false };
            check_relations(&listed).into_iter().for_each(|it| add(id, it));
        }
        if let Some(fingerprint) = node.fingerprint.filter(|_| node.variant_of.is_none()) {
            alike.entry(fingerprint).or_default().push((id, key(&node.url), seen));
        }
    }
    for pages in alike.values().filter(|pages| pages.len() > 1) {
        let answers: Vec<_> = pages.iter().map(|(_, key, seen)| (key.as_str(), *seen)).collect();
        check_duplicates(&answers).into_iter().for_each(|(at, it)| add(pages[at].0, it));
    }
    found
}

fn masked(finding: Finding) -> Finding {
    let culprit = finding.culprit.as_deref().map(|it| mask(it).into_owned());
    Finding { message: mask(&finding.message).into_owned(), culprit, ..finding }
}

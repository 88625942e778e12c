//! Metadata that the parser puts in the body, where Google ignores a canonical or an hreflang.
//!
//! The source may look right: one element or word that a head cannot hold ends it on the spot.

use std::collections::BTreeSet;

use super::prelude::*;
use super::robots::Directives;
use crate::engine::markup::html::{Entry, Kind};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::META_OUTSIDE_HEAD,
    check,
    remedy: "Move whatever ends the head into the body, or put the metadata before it.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let document = page.document;
    let lost: Vec<_> = document.entries().iter().filter(|entry| !entry.in_head).collect();
    let first = lost.first()?;
    let mut kinds: Vec<_> = lost.iter().map(|entry| entry.kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let lands = format!("{} outside the head", list(&kinds));

    let before_body = document.body.as_ref().is_none_or(|body| first.span.start < body.start);
    let past_head_end =
        document.body.is_none() && document.head_end_tag.is_some() && !document.is_stranded(first);
    let mut diagnosis = match document.culprit.as_ref().filter(|_| before_body && !past_head_end) {
        Some(culprit) => {
            let cause = quote::cause(page, culprit);
            let message = format!("{lands}: {} ends the head early", cause.phrase);
            Diagnosis::new(RULE.id, message).blaming(cause.signature).at(cause.span)
        }
        None => {
            let (message, culprit) = match &document.culprit {
                Some(culprit) if document.body.is_none() => {
                    let opener = quote::cause(page, culprit).phrase;
                    (
                        format!("{lands}: the source has it in the body, which starts at {opener}"),
                        "</head>",
                    )
                }
                _ => (format!("{lands}: the source has it after the <body> tag"), "<body>"),
            };
            let culprit = format!("{} after {culprit}", first.kind.name());
            Diagnosis::new(RULE.id, message).blaming(culprit).at(first.span.clone())
        }
    };

    let is_text = |kind| matches!(kind, Kind::Title | Kind::Description);
    let spare: Vec<_> =
        kinds.iter().copied().filter(|&it| is_text(it) && document.head_has(it)).collect();
    if spare == kinds {
        diagnosis.finding.severity = Severity::Low;
        return Some(diagnosis);
    }
    let moved: BTreeSet<_> = lost.iter().filter(|it| plan.removes(it)).map(|it| it.kind).collect();
    let is_mended = |entry: &Entry| match entry.kind {
        kind if is_text(kind) => moved.contains(&kind),
        Kind::Canonical => plan.removes(entry) || is_copied(page, plan, entry),
        _ => plan.removes(entry),
    };
    // A robots tag always stays, but one that restricts nothing is no loss.
    let is_harmless = |entry: &Entry| match entry.kind {
        Kind::Robots => Directives::of(&document.value(entry)) == Directives::default(),
        kind => spare.contains(&kind),
    };
    let repaired = lost.iter().any(|entry| is_mended(entry))
        && lost.iter().all(|entry| is_harmless(entry) || is_mended(entry));
    Some(diagnosis.repaired(repaired))
}

/// Whether the plan gives the head a tag that says what this stranded one says.
fn is_copied(page: &Subject<'_>, plan: &Plan, entry: &Entry) -> bool {
    let is_usable = page.targets().any(|(tag, _)| tag.entry == Some(entry));
    plan.canonical.is_some() && is_usable && page.document.is_stranded(entry)
}

/// As in "the canonical, robots and title tags land".
fn list(kinds: &[Kind]) -> String {
    let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("the {} and {last} tags land", others.join(", ")),
        _ => format!("the {} tag lands", names.concat()),
    }
}

/// The remedy for a culprit that cannot simply be moved into the body.
pub(crate) fn remedy(culprit: &str) -> Option<&'static str> {
    if culprit.ends_with(" after <body>") || culprit.ends_with(" after </head>") {
        Some("Have the theme or plugin print the tag inside the head, or remove it.")
    } else if culprit.starts_with('<') && culprit.ends_with('>') {
        None
    } else if culprit.contains(" on line ") {
        Some(
            "Mend or update the code that the message names, and keep PHP's messages out of pages: turn off display_errors and WP_DEBUG_DISPLAY.",
        )
    } else if culprit.contains("byte order mark") {
        Some(
            "Find the template or PHP file that starts with a byte order mark, and save it as UTF-8 without one.",
        )
    } else {
        Some("Find the code that prints this text, and remove it.")
    }
}

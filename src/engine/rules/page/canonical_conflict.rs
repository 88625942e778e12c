//! Declarations that name different URLs, which leaves a search engine to choose for itself.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_CONFLICT,
    check,
    remedy: "Keep one declaration. Two usually come from a theme and a plugin, or a page and a server rule.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    among_declarations(page, plan).or_else(|| with_the_added_tag(page, plan))
}

/// A tag after `<body>` comes too late to stop the edit, so the first response has both.
fn with_the_added_tag(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (tag, added) = (page.late_rival(plan)?, quote::value(plan.added.as_deref()?));
    let message = format!(
        "a canonical tag after <body> names {}, but the tag for the head would name {added}, so canonry no longer adds it",
        quote::value(&tag.href)
    );
    Some(Diagnosis::about(tag, plan, RULE.id, message).blaming("a canonical tag after <body>"))
}

fn among_declarations(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (first, named) = page.targets().next()?;
    let mut others = page.targets().filter(|(_, target)| !target.is_same(named)).peekable();
    let &(other, _) = others.peek()?;
    let (speaker, culprit) = match (first.entry, other.entry) {
        (Some(_), Some(_)) => ("another tag", "two canonical tags"),
        (Some(_), None) => ("the Link header", "a canonical tag and a Link header"),
        (None, _) => ("another Link header", "two canonical Link headers"),
    };
    let (one, another) = (quote::value(&first.href), quote::value(&other.href));
    let message = format!("{} names {one}, but {speaker} names {another}", first.noun());
    let repaired =
        others.all(|(it, _)| it.entry.map_or(plan.corrects(first), |it| plan.removes(it)));
    let shown = if other.entry.is_some() { other } else { first };
    Some(Diagnosis::about(shown, plan, RULE.id, message).blaming(culprit).repaired(repaired))
}

//! Several tags that name one URL: harmless until one of their sources changes its mind.

use std::collections::HashSet;

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_DUPLICATE,
    check,
    remedy: "Keep one tag. Two usually come from a theme and a plugin.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let mut seen = HashSet::new();
    let tags = page.targets().filter(|(tag, _)| tag.entry.is_some() && page.canonicals.len() > 1);
    let repeats: Vec<_> =
        tags.filter(|(_, target)| !seen.insert(&target.key)).map(|it| it.0).collect();
    let tag = repeats.first()?;
    let message = format!("more than one canonical tag names {}", quote::value(&tag.href));
    let repaired = repeats.iter().filter_map(|tag| tag.entry).all(|entry| plan.removes(entry));
    Some(Diagnosis::about(tag, plan, RULE.id, message).repaired(repaired))
}

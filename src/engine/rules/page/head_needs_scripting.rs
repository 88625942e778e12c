//! Metadata after a `<noscript>` whose content ends the head for a parser that runs no scripts.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::HEAD_NEEDS_SCRIPTING,
    check,
    remedy: "Move the <noscript> element into the body, or put the metadata before it.",
};

fn check(page: &Subject<'_>, _: &Plan) -> Option<Diagnosis> {
    let document = page.document;
    let last = document.entries().iter().take_while(|entry| entry.in_head).last()?;
    let cause = quote::cause(page, &document.culprit_without_scripting(last.span.start)?);
    let message = format!(
        "without scripting, {} in <noscript> ends the head before the {} tag",
        cause.phrase,
        last.kind.name()
    );
    Some(Diagnosis::new(RULE.id, message).blaming(cause.signature).at(cause.span))
}

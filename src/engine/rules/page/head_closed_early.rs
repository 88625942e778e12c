//! A head that ends early, and strands only tags such as `og:image`, icons or a site verification.
//!
//! Nothing that decides indexing is lost yet, but the next plugin's tag may land after the culprit.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::HEAD_CLOSED_EARLY,
    check,
    remedy: "Move whatever ends the head into the body, or to the end of the head.",
};

fn check(page: &Subject<'_>, _: &Plan) -> Option<Diagnosis> {
    let document = page.document;
    let culprit = document.culprit.as_ref()?;
    let mut stranded =
        document.others_outside.iter().filter(|&&at| document.is_in_written_head(at));
    let &first = stranded.next()?;
    if document.entries().iter().any(|entry| document.is_stranded(entry)) {
        return None;
    }
    let label =
        ["property", "name", "rel"].into_iter().find_map(|it| document.attribute(first, it))?;
    let label = quote::value(&document.attribute_text(label.value));
    let others = if stranded.next().is_some() { " and others land" } else { " lands" };
    let cause = quote::cause(page, culprit);
    let message =
        format!("the {label} tag{others} outside the head: {} ends the head early", cause.phrase);
    Some(Diagnosis::new(RULE.id, message).blaming(cause.signature).at(cause.span))
}

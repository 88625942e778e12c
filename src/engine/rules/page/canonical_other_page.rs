//! A target that is another page of the site, which asks for this one to be left out of search.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_OTHER_PAGE,
    check,
    remedy: "Nothing, if this page duplicates that one. Otherwise name the page itself.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let mut on_site = page.targets().filter(|(_, target)| page.is_on_site(target) == Some(true));
    let (tag, _) = on_site.find(|(_, target)| {
        page.is_elsewhere(target) && !super::canonical_home::is_lost_to_home(page, target)
    })?;
    let message = format!("{} names another page, {}", tag.noun(), quote::value(&tag.href));
    Some(Diagnosis::about(tag, plan, RULE.id, message).repaired(false))
}

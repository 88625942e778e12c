//! A row of the redirect map whose source the site has as a page again. Nobody can reach that page.

use super::relations::{Relations, Rule};
use crate::engine::finding::{Finding, RuleId};

pub(crate) const RULE: Rule = Rule {
    id: RuleId::MAP_HIDES_PAGE,
    check,
    remedy: "If the page should be found, remove the row or set its `when` to `missing`. If not, remove the page from the site and its sitemap.",
};

fn check(page: &Relations<'_>) -> Option<Finding> {
    let row = page.map.hidden_by.as_ref()?;
    let message = format!("the sitemap lists this URL as a page, but the row at {row} hides it");
    Some(Finding::new(RULE.id, message).with_culprit(row))
}

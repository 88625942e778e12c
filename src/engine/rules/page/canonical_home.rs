//! A page that names the home page as canonical, and so asks to be left out of search.
//!
//! It is rarely meant: a template with a fixed URL does this to every page of a site.

use super::hints::without_page_number;
use super::language;
use super::prelude::*;
use super::subject::Target;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_HOME,
    check,
    remedy: "Name the page itself. Look for a fixed URL in the theme's header or in the SEO plugin's settings.",
};

/// What a home page is called when it has a path of its own, before any extension.
const HOME_NAMES: [&str; 5] = ["index", "default", "home", "homepage", "amp"];

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let (tag, _) = page.targets().find(|(_, target)| is_lost_to_home(page, target))?;
    let message = format!("{} names the home page", tag.noun());
    Some(Diagnosis::about(tag, plan, RULE.id, message).repaired(false))
}

/// Whether `target` is the site's home page, and this page is no version of that.
pub(super) fn is_lost_to_home(page: &Subject<'_>, target: &Target) -> bool {
    let after_host = target.settled().splitn(4, '/').nth(3);
    after_host == Some("")
        && page.is_on_site(target) == Some(true)
        && page.own_target().is_some_and(|(path, _)| !is_home(path))
}

fn is_home(path: &str) -> bool {
    let mut segments = without_page_number(path).split('/').filter(|it| !it.is_empty()).peekable();
    segments.next_if(|first| language::is_code(&first.replace('_', "-")));
    segments.next_if(|name| {
        let stem = name.split('.').next().unwrap_or(name);
        HOME_NAMES.iter().any(|it| stem.eq_ignore_ascii_case(it))
    });
    segments.next().is_none()
}

//! A target on another site: right for syndicated content, and ruinous if left over from staging.

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::CANONICAL_OTHER_HOST,
    check,
    remedy: "Name this site, or list the other one in html.allowed_hosts if it is meant.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let is_allowed = |host: &str| {
        let (path, query) =
            page.context.url.as_ref().map_or(("/", None), |it| (it.path(), it.query()));
        page.context
            .policy
            .as_ref()
            .is_some_and(|policy| policy.settings(path, query).allows_host(host))
    };
    let (tag, host) = page
        .targets()
        .filter(|(_, target)| page.is_on_site(target) == Some(false))
        .filter_map(|(tag, target)| Some((tag, target.url.host_str()?.trim_end_matches('.'))))
        .find(|(_, host)| !is_allowed(host))?;
    let message = format!("{} names {}, on another site", tag.noun(), quote::value(&tag.href));
    Some(Diagnosis::about(tag, plan, RULE.id, message).blaming(quote::value(host)))
}

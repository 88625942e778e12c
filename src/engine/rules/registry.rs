//! Lists every rule by the facts that it needs, and runs each list.

use super::page::diagnosis::{self, Diagnosis};
use super::page::mend::Plan;
use super::page::subject::Subject;
use super::page::*;
use super::site::*;
use crate::engine::finding::{Finding, RuleId};

/// Most severe first.
const PAGE: &[diagnosis::Rule] = &[
    meta_outside_head::RULE,
    canonical_conflict::RULE,
    canonical_invalid::RULE,
    canonical_ignored_attribute::RULE,
    site_noindex::RULE,
    canonical_redirects::RULE,
    canonical_other_host::RULE,
    canonical_home::RULE,
    hreflang_invalid::RULE,
    canonical_missing::RULE,
    canonical_noindex::RULE,
    canonical_relative::RULE,
    canonical_fragment::RULE,
    canonical_duplicate::RULE,
    og_url_mismatch::RULE,
    head_closed_early::RULE,
    head_needs_scripting::RULE,
    page_unchecked::RULE,
    canonical_other_page::RULE,
    url_not_plain::RULE,
];

/// The first that fires is reported.
const TARGET: &[seen::Rule] =
    &[canonical_redirects::SEEN_RULE, canonical_target_broken::RULE, canonical_chain::RULE];

const RELATIONS: &[relations::Rule] = &[
    map_target_broken::RULE,
    map_hides_page::RULE,
    page_lost::RULE,
    page_error::RULE,
    robots_blocked::RULE,
    canonical_changed::RULE,
    noindex_appeared::RULE,
    hreflang_target::RULE,
    hreflang_no_return::RULE,
    sitemap_not_canonical::RULE,
    sitemap_redirects::RULE,
];

const ROUTE: &[route::Rule] =
    &[origin_redirect_loop::RULE, link_broken::RULE, redirect_chain::RULE, link_redirects::RULE];

/// Everything wrong with the page as the origin sent it, marked repaired where `plan` mends it.
pub(crate) fn check(page: &Subject<'_>, plan: &Plan) -> Vec<Diagnosis> {
    let rules = PAGE.iter().filter(|rule| page.is_readable() || rule.id == RuleId::PAGE_UNCHECKED);
    let mut found: Vec<_> = rules.filter_map(|rule| (rule.check)(page, plan)).collect();
    for Diagnosis { finding, span } in &mut found {
        finding.excerpt = span.clone().map(|span| quote::excerpt(page.document, span));
        finding.blame = span.clone().and_then(|it| guess::guess(page.document, finding.rule, it));
    }
    found
}

/// What is wrong with a file that is meant as a sitemap, once `reader` has read it.
pub(crate) fn check_sitemap(reader: &crate::engine::markup::xml::Reader) -> Option<Finding> {
    (sitemap_invalid::RULE.check)(reader)
}

/// What is wrong with `page` naming `target` as its canonical, given how the target answered.
pub(crate) fn check_target(
    page: &str,
    is_noindex: bool,
    target: &str,
    seen: &Seen,
) -> Option<Finding> {
    // Both pages stay out of the index on purpose, like a cart and its variants.
    if is_noindex && seen.noindex && is_success(seen.status) {
        return None;
    }
    let (rule, fault) = TARGET.iter().find_map(|it| Some((it.id, (it.check)(page, seen)?)))?;
    let message = format!("the canonical names {target}, which {fault}");
    Some(Finding::new(rule, message).with_culprit(super::culprit_of_target(page, target)))
}

/// What is wrong with a URL, given its past, its alternates and the sitemap.
pub(crate) fn check_relations(page: &Relations<'_>) -> Vec<Finding> {
    RELATIONS.iter().filter_map(|rule| (rule.check)(page)).collect()
}

/// The findings on URLs whose content is equal, by their positions in `alike`.
pub(crate) fn check_duplicates(alike: &[(&str, &Seen)]) -> Vec<(usize, Finding)> {
    (duplicate_content::RULE.check)(alike)
}

/// What is wrong with a URL that links, a sitemap, a list or the user named.
pub(crate) fn check_route(route: &Route<'_>) -> Vec<Finding> {
    let found = ROUTE.iter().filter_map(|it| Some(route.finding(it.id, &(it.check)(route)?)));
    found.map(|finding| link_broken::classify(route, finding)).collect()
}

/// What is wrong with another spelling of a page's URL answering 200.
pub(crate) fn check_variant(variant: &Variant<'_>) -> Option<Finding> {
    (variant_served::RULE.check)(variant)
}

/// What is wrong with how a watched site answers for a row of its map.
pub(crate) fn check_row(row: &TriedRow<'_>) -> Option<Finding> {
    (map_not_applied::RULE.check)(row)
}

/// What the site's owner can do about a rule's findings.
pub(crate) fn remedy(id: RuleId) -> &'static str {
    let mut all = (PAGE.iter().map(|it| (it.id, it.remedy)))
        .chain(TARGET.iter().map(|it| (it.id, it.remedy)))
        .chain(RELATIONS.iter().map(|it| (it.id, it.remedy)))
        .chain([(duplicate_content::RULE.id, duplicate_content::RULE.remedy)])
        .chain([(sitemap_invalid::RULE.id, sitemap_invalid::RULE.remedy)])
        .chain([(variant_served::RULE.id, variant_served::RULE.remedy)])
        .chain([(map_not_applied::RULE.id, map_not_applied::RULE.remedy)])
        .chain(ROUTE.iter().map(|it| (it.id, it.remedy)));
    all.find(|&(rule, _)| rule == id).map_or("", |(_, remedy)| remedy)
}

/// The same, for a finding with this culprit that canonry did or did not mend.
pub(crate) fn remedy_for(id: RuleId, culprit: Option<&str>, repaired: bool) -> &'static str {
    let fitting = match id {
        RuleId::CANONICAL_MISSING => canonical_missing::remedy(culprit, repaired),
        RuleId::SITE_NOINDEX if culprit == Some(robots_unavailable::CULPRIT) => {
            Some(robots_unavailable::REMEDY)
        }
        RuleId::ORIGIN_REDIRECT_LOOP => culprit.and_then(origin_redirect_loop::remedy),
        RuleId::META_OUTSIDE_HEAD | RuleId::HEAD_CLOSED_EARLY => {
            culprit.and_then(meta_outside_head::remedy)
        }
        _ => None,
    };
    fitting.unwrap_or_else(|| remedy(id))
}

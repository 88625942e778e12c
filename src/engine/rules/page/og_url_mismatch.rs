//! An `og:url` that names another URL than the canonical, which splits shares between the two.

use super::hints::is_start_of;
use super::prelude::*;
use super::subject::is_respelling;

pub(crate) const RULE: Rule = Rule {
    id: RuleId::OG_URL_MISMATCH,
    check,
    remedy: "Give og:url the canonical URL. If only its spelling differs, html.rewrite = [\"meta\"] mends it.",
};

fn check(page: &Subject<'_>, plan: &Plan) -> Option<Diagnosis> {
    let span = page.document.og_url.as_ref()?.span.clone();
    let canonical = page.declared(plan)?;
    let og_url = page.og_url_unless(&canonical)?;
    // SEO plugins name a series' first page on purpose, so that shares of it add up.
    let agrees = |url: &str| is_respelling(url, &canonical) || is_start_of(url, &canonical);
    let is_as_sent = page
        .targets()
        .any(|(_, target)| target.is_same(&og_url) || is_start_of(&og_url.key, &target.key));
    let repaired = match page.rewritten(&og_url.url) {
        None if agrees(&og_url.key) => return None,
        Some(url) if is_as_sent && agrees(&url) => return None,
        rewritten => rewritten.is_some_and(|url| agrees(&url)),
    };
    let is_variant = og_url.settled() == canonical || is_as_sent;
    let (og_url, canonical) = (quote::value(og_url.url.as_str()), quote::value(&canonical));
    let message = format!("og:url names {og_url}, but the canonical is {canonical}");
    let culprit = if is_variant { "another spelling of the URL" } else { "another page" };
    Some(Diagnosis::new(RULE.id, message).at(span).blaming(culprit).repaired(repaired))
}

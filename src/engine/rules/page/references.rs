//! The other URLs that a page or a sitemap names, for the rules that compare several URLs.

use url::Url;

use super::mend::Plan;
use super::subject::{Subject, is_respelling};
use crate::engine::finding::{Alternate, Reference};
use crate::engine::policy::{Policy, Respell, Signal};
use crate::engine::privacy::mask;
use crate::engine::url::key_of;

/// Above the few hundred locales of the largest sites.
const MAX_ALTERNATES: usize = 512;

impl Subject<'_> {
    /// The hreflang links that count once `plan` is applied.
    pub(crate) fn alternates(&self, plan: &Plan) -> Vec<Alternate> {
        let counting = self.hreflangs.iter().filter_map(|link| {
            let counts = link.entry.is_none_or(|entry| entry.in_head || plan.removes(entry));
            let target = link.target.as_ref().filter(|it| counts && it.is_known)?;
            let respelled = link.entry.and_then(|entry| plan.new_href(entry));
            let is_rewritten = || link.entry.is_some() && self.rewritten(&target.url).is_some();
            let to = Reference {
                url: mask(
                    target.redirect().map_or(respelled, |_| None).unwrap_or(target.spelled()),
                )
                .into_owned(),
                redirect: target.redirect().map(|to| mask(to).into_owned()),
                repaired: target.redirect().is_some() && (respelled.is_some() || is_rewritten()),
            };
            Some(Alternate { lang: link.code.trim_ascii().to_ascii_lowercase(), to })
        });
        counting.take(MAX_ALTERNATES).collect()
    }

    /// What `html.rewrite` makes of a URL in an hreflang or `og:url` tag.
    pub(super) fn rewritten(&self, url: &Url) -> Option<String> {
        let policy =
            self.context.policy.as_ref().filter(|_| self.context.rewrite.has(Signal::Meta))?;
        policy.final_url(url.as_str(), url, Respell::Page)
    }
}

/// A URL that a sitemap lists. `None` if it is not on the policy's site.
pub(crate) fn listed(policy: &Policy, text: &str, is_rewritten: bool) -> Option<Reference> {
    let url = Url::parse(text).ok()?;
    let (own, key) = (policy.own(&url)?, key_of(&url));
    let spelled = if is_respelling(&own.canonical, &key) { &own.canonical } else { &key };
    Some(Reference {
        url: mask(spelled).into_owned(),
        repaired: is_rewritten
            && own.redirect.is_some()
            && policy.final_url(text, &url, Respell::Page).is_some(),
        redirect: own.redirect.map(|to| mask(&to).into_owned()),
    })
}

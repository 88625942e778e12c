//! What the policy has to say about moves that were learned.

use super::compiled::Policy;
use super::decide::{Redirect, Verdict};
use super::location::Located;
use super::map::Fallback;
use super::target::Target;
use super::trace::Reason;

impl Policy {
    pub(crate) fn learns(&self) -> bool {
        self.0.learn
    }

    /// Whether visitors are redirected by learned moves. Otherwise those are only suggested.
    pub(crate) fn applies_moves(&self) -> bool {
        self.learns() && !self.is_dry_run()
    }

    /// A URL that the origin names in an answer for `base`, under the site's own scheme and host and
    /// without a fragment. `None` if it is on another site.
    pub(crate) fn on_site(&self, reference: &[u8], base: &str) -> Option<String> {
        let located = Located::resolve(reference, Target::parse(base).ok()?)?;
        self.is_meant_by(&located).then(|| self.origin().to_owned() + &located.path_and_query())
    }

    /// The answer that sends a visitor to a moved page's new `url`, all further hops taken.
    pub(crate) fn redirect_to_moved(&self, url: &str) -> Option<Verdict> {
        Some(Verdict::Redirect(Redirect {
            status: self.0.status,
            location: self.leads_to(Target::parse(url).ok()?).unwrap_or_else(|| url.to_owned()),
            reasons: Reason::Learned.into(),
            // The origin has just shown that it serves the page there.
            may_fold: false,
            row: None,
            cache_control: Some(Fallback::CACHE_CONTROL),
        }))
    }
}

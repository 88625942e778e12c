//! What the policy does to one URL.

use url::Url;

use super::check::Verdict;
use crate::engine::policy::{self, Policy, Reasons, Target};
use crate::engine::url::query;

pub(super) struct Change {
    pub(super) from: Url,
    pub(super) to: Url,
    /// Empty when `to` is only the canonical URL, without ignored parameters.
    pub(super) reasons: Reasons,
}

pub(super) type Outcome = (Change, Verdict, String);

impl Change {
    pub(super) fn of(policy: &Policy, from: Url) -> Option<Self> {
        let (to, reasons) = match policy.judge(Target::parse(from.as_str()).ok()?) {
            policy::Verdict::Redirect(redirect) => (redirect.location, redirect.reasons),
            _ if !has_ignored_parameter(policy, &from) => return None,
            _ => (policy.canonical(from.path(), from.query()), Reasons::default()),
        };
        Some(Self { from, to: to.parse().ok()?, reasons })
    }

    pub(super) fn step(&self) -> String {
        if self.reasons.is_empty() { "ignore".to_owned() } else { self.reasons.as_str().to_owned() }
    }
}

fn has_ignored_parameter(policy: &Policy, url: &Url) -> bool {
    let settings = policy.settings(url.path(), url.query());
    query::pieces(url.query().unwrap_or_default()).any(|it| settings.ignores(&query::name(it)))
}

//! What the proxy serves in place of a page that the origin does not have.

use http::StatusCode;

use crate::engine::policy::{Fallback, Policy, Target, Verdict, with_fragment};
use crate::engine::url::split_fragment;

/// Marks a response that replaces the origin's 404 or 410, or that would do so outside a dry run.
#[derive(Clone, Debug)]
pub(crate) struct Missed {
    pub(crate) url: String,
    pub(crate) status: StatusCode,
    /// Whether a row names this one URL, so that it need not be listed as not found.
    pub(crate) has_own_row: bool,
}

/// The origin has answered `url` with `status`: what does the visitor get instead, if anything?
/// A visitor's own request and the fold's lookup both ask here.
pub(super) async fn fallback(policy: &Policy, url: &str, status: StatusCode) -> Option<Fallback> {
    Fallback::is_due(status).then(|| policy.if_missing(Target::parse(url).ok()?))?
}

/// Joins a redirect to a missing page and that page's fallback into one answer.
pub(super) fn join(verdict: &Verdict, fallback: Fallback) -> Verdict {
    match (verdict, Verdict::from(fallback)) {
        (Verdict::Redirect(first), Verdict::Redirect(mut next)) => {
            next.location = with_fragment(next.location, split_fragment(&first.location).1);
            first.reasons.iter().for_each(|it| next.reasons.insert(it));
            next.row = first.row.clone().or(next.row);
            if !first.is_permanent() {
                next.status = first.status;
            }
            Verdict::Redirect(next)
        }
        (_, next) => next,
    }
}

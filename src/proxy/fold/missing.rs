//! What the proxy serves in place of a page that the origin does not have.

use std::time::Duration;

use http::header::LINK;
use http::{HeaderMap, Response, StatusCode};

use super::queue::WAIT;
use crate::engine::policy::{Fallback, Policy, Target, Verdict, with_fragment};
use crate::engine::url::{path_of, query, split_fragment};
use crate::proxy::forward::{Forward, Moved};
use crate::proxy::guard;

/// Marks a response that replaces the origin's own answer for a missing page, or that would do so
/// outside a dry run.
#[derive(Clone, Debug)]
pub(crate) struct Missed {
    pub(crate) url: String,
    pub(crate) status: StatusCode,
    /// Whether a row or a learned move names this one URL, so that it need not be listed as not found.
    pub(crate) has_own_row: bool,
    /// The old URL of the learned move that was taken.
    pub(super) moved_from: Option<String>,
}

/// An answer by which the origin may be saying that it has no page at a URL.
pub(super) struct Denial {
    status: StatusCode,
    /// The target of a redirect that may be a guess, without its query.
    guess: Option<String>,
}

/// A page is missing, and something else may be served in its place.
#[derive(Clone, Debug)]
pub(super) struct Absence {
    status: StatusCode,
    /// `None` if a row for missing pages applies.
    moved: Option<Moved>,
}

impl Denial {
    /// A quick test, which nearly all responses fail.
    pub(super) fn is_possible(status: StatusCode, path: &str) -> bool {
        match status {
            StatusCode::OK => path.rsplit('/').take(3).any(|it| it == "feed"),
            _ => Fallback::is_due(status) || status == StatusCode::MOVED_PERMANENTLY,
        }
    }

    pub(super) fn of<B>(response: &Response<B>, url: &str, policy: &Policy) -> Option<Self> {
        let status = Some(response.status()).filter(|&it| Self::is_possible(it, path_of(url)))?;
        if !status.is_redirection() {
            let is_missing = Fallback::is_due(status) || is_feed_of_nothing(response.headers());
            return is_missing.then_some(Self { status, guess: None });
        }
        // A redirect plugin signs its redirects, and those are what the owner wants.
        let author = response.headers().get("x-redirect-by");
        let next = guard::destination(response, Target::parse(url).ok()?)?;
        (author.is_none_or(|it| it == "WordPress") && policy.is_meant_by(&next))
            .then(|| Self { status, guess: Some(policy.origin().to_owned() + &next.path) })
    }

    /// Whether anything replaces this answer for `url`. A visitor's own request and the fold's
    /// lookup both ask here. A row for this very URL comes first, then a learned move, then a pattern.
    pub(super) async fn judge(self, origin: &Forward, url: &str) -> Option<Absence> {
        let (Self { status, guess }, policy) = (self, origin.policy());
        let row = policy.if_missing(Target::parse(url).ok()?);
        let mut moved = None;
        if let Some(moves) =
            origin.moves().filter(|_| !row.as_ref().is_some_and(|it| it.is_literal))
        {
            // Where moves are only suggested, the page is looked for while the visitor goes on.
            let patience = if policy.applies_moves() { WAIT } else { Duration::ZERO };
            let found = moves.clone().find(origin.clone(), url.to_owned(), guess, patience).await;
            moved = found.filter(|_| policy.applies_moves());
        }
        (moved.is_some() || (row.is_some() && Fallback::is_due(status)))
            .then_some(Absence { status, moved })
    }
}

impl Absence {
    /// The answer for `url`, which may have more tracking parameters than the URL that was judged.
    pub(super) fn answer(self, policy: &Policy, url: &str) -> Option<(Verdict, Missed)> {
        let (verdict, has_own_row) = match &self.moved {
            Some(moved) => (policy.redirect_to_moved(&with_query_of(url, moved))?, true),
            None => {
                let fallback = policy.if_missing(Target::parse(url).ok()?)?;
                let is_literal = fallback.is_literal;
                (fallback.into(), is_literal)
            }
        };
        let moved_from = self.moved.map(|it| it.from);
        Some((
            verdict,
            Missed { url: url.to_owned(), status: self.status, has_own_row, moved_from },
        ))
    }
}

/// WordPress answers for the feed of a missing page or term with an empty one. Only its `Link`
/// headers show that: they name the REST API, but no object in it.
fn is_feed_of_nothing(headers: &HeaderMap) -> bool {
    let says = |text: &str| {
        headers.get_all(LINK).iter().any(|it| it.to_str().is_ok_and(|it| it.contains(text)))
    };
    says("//api.w.org/") && !says("alternate")
}

/// A move's target, with the parameters of `url` that were no part of the old page's address.
fn with_query_of(url: &str, Moved { from, to }: &Moved) -> String {
    let pieces = |url| query::pieces(query::split(url).1.unwrap_or_default());
    let is_own = |piece: &str| {
        pieces(from).chain(pieces(to)).any(|it| query::name(it) == query::name(piece))
    };
    let mut target = to.clone();
    for piece in pieces(url).filter(|it| !is_own(it)) {
        target.push(if target.contains('?') { '&' } else { '?' });
        target.push_str(piece);
    }
    target
}

/// Joins a redirect to a missing page and what replaces that page into one answer.
pub(super) fn join(verdict: &Verdict, next: Verdict) -> Verdict {
    match (verdict, next) {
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

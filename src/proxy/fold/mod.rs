//! Takes over the origin's permanent redirects, so that a visitor still needs only one.

mod lookup;
mod memo;

use std::sync::Arc;

use http::HeaderValue;

use super::Forward;
use crate::normalize::query;
use crate::policy::names::{Name, NameSet};
use crate::policy::{Policy, Target};
use memo::Memo;

pub(crate) struct Folder {
    forward: Forward,
    trackers: NameSet,
    memo: Arc<Memo>,
}

/// Where a redirect's target leads in the end.
pub(crate) struct Folded {
    pub(crate) location: String,
    pub(crate) may_cache: bool,
}

impl Folder {
    /// `None` unless the policy folds.
    pub(crate) fn new(forward: Forward) -> Option<Self> {
        let policy = &forward.upstream().policy;
        (policy.fold_params().is_some() && !policy.is_dry_run()).then(|| Self {
            trackers: NameSet::any_case(&[Name::tracking()]),
            memo: Arc::default(),
            forward,
        })
    }

    /// `location` is the policy's redirect for the URL `asked`, by a visitor whose forwarded address is `visitor`.
    pub(crate) async fn fold(
        &self,
        asked: &str,
        location: &str,
        visitor: Option<HeaderValue>,
    ) -> Option<Folded> {
        let policy = &self.forward.upstream().policy;
        let (base, sent) = query::split(location);
        let (trackers, rest): (Vec<_>, Vec<_>) = query::pieces(sent.unwrap_or_default())
            .partition(|piece| self.trackers.contains(&query::name(piece)));
        let question = with_parameters(base, &rest);
        if !may_ask(policy, &question) {
            return None;
        }
        let lookup = lookup::follow(self.forward.clone(), question.clone(), visitor);
        let answer = self.memo.get(question, lookup).await?;

        let (_, known) = query::split(&answer.url);
        let is_new = |piece: &&str| {
            query::pieces(known.unwrap_or_default()).all(|it| query::name(it) != query::name(piece))
        };
        let url =
            with_parameters(&answer.url, &trackers.into_iter().filter(is_new).collect::<Vec<_>>());
        let url = policy.leads_to(Target::parse(&url).ok()?).unwrap_or(url);
        (url != asked && url != location).then(|| Folded {
            location: url + &answer.fragment,
            may_cache: !answer.fresh_for.is_zero(),
        })
    }
}

/// A link with any other parameter may be single-use, and a HEAD could spend it.
fn may_ask(policy: &Policy, url: &str) -> bool {
    let (Ok(target), Some(safe)) = (Target::parse(url), policy.fold_params()) else { return false };
    policy.settings(target.path, target.query).redirects_all()
        && query::pieces(target.query.unwrap_or_default())
            .all(|piece| safe.contains(&query::name(piece)))
}

fn with_parameters(url: &str, pieces: &[&str]) -> String {
    match pieces {
        [] => url.to_owned(),
        _ => [url, if url.contains('?') { "&" } else { "?" }, &pieces.join("&")].concat(),
    }
}

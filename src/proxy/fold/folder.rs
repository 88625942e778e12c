//! Where a redirect's target leads in the end, for one visitor.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue};

use super::give_up::GiveUp;
use super::lookup::{Lookup, may_ask};
use super::memo::Memo;
use super::missing::Absence;
use super::visitor::Visitor;
use crate::engine::policy::{Target, is_tracker, with_fragment};
use crate::engine::url::{query, split_fragment, with_query};
use crate::proxy::forward::Forward;

pub(super) struct Folder {
    forward: Forward,
    memo: Arc<Memo>,
    /// The policy's `Cache-Control`, made private.
    cache_control: HeaderValue,
}

pub(super) struct Folded {
    pub(super) location: String,
    pub(super) cache_control: HeaderValue,
    /// Set if the origin lacks `location`, and something else may be served in its place.
    pub(super) missing: Option<Absence>,
}

impl Folder {
    /// `None` unless the policy folds.
    pub(super) fn new(forward: &Forward) -> Option<Self> {
        let policy =
            Some(forward.policy()).filter(|it| it.fold_params().is_some() && !it.is_dry_run())?;
        let private = policy.cache_control().to_str().ok()?.replace("public", "private");
        Some(Self {
            forward: forward.clone(),
            memo: Memo::new(),
            cache_control: private.parse().ok()?,
        })
    }

    pub(super) fn visitor(&self, headers: &HeaderMap) -> Result<Visitor, GiveUp> {
        let policy = self.forward.policy();
        (!policy.is_private(headers)).then(|| Visitor::of(headers, policy)).ok_or(GiveUp::Private)
    }

    /// `None` if the origin serves `location` itself.
    pub(super) async fn fold(
        &self,
        location: &str,
        visitor: Visitor,
    ) -> Result<Option<Folded>, GiveUp> {
        let policy = self.forward.policy();
        let (location, own_fragment) = split_fragment(location);
        let (base, sent) = query::split(location);
        let (mut trackers, rest): (Vec<_>, Vec<_>) = query::pieces(sent.unwrap_or_default())
            .partition(|piece| is_tracker(&query::name(piece)));
        let url = with_query(base, &rest.join("&"));
        may_ask(policy, &url)?;
        // A home page may send a visitor with a language cookie elsewhere than the lookup, which
        // has none.
        let may_differ =
            visitor.has_chosen_language && url.strip_prefix(policy.origin()) == Some("/");
        let key = visitor.key(&url);
        let lookup = Lookup { forward: self.forward.clone(), url, fields: visitor.fields };
        let Some(end) = self.memo.get(key, lookup).await? else { return Ok(None) };
        if may_differ || (end.minds_cookies && visitor.has_unknown_cookie) {
            return Err(GiveUp::Cookie);
        }

        let known = query::split(&end.url).1.unwrap_or_default();
        trackers
            .retain(|piece| query::pieces(known).all(|it| query::name(it) != query::name(piece)));
        let url = with_query(&end.url, &trackers.join("&"));
        let url = Target::parse(&url).ok().and_then(|it| policy.leads_to(it)).unwrap_or(url);
        // As in a browser, the last fragment on the way wins.
        let fragment = if end.fragment.is_empty() { own_fragment } else { &end.fragment };
        Ok((url != location || end.missing.is_some()).then(|| Folded {
            missing: end.missing,
            location: with_fragment(url, fragment),
            cache_control: match end.fresh_for.is_zero() {
                true => HeaderValue::from_static("private, no-store"),
                false => self.cache_control.clone(),
            },
        }))
    }
}

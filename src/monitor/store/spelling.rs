//! The form in which a requested URL is counted: masked, and without values that differ per click.

use std::borrow::Cow;

use crate::engine::policy::{Policy, Settings, is_tracker};
use crate::engine::privacy::mask;
use crate::engine::url::{path_of, query};

/// Removes tracking parameters. Other ignored parameters stay, since they may change the answer.
/// The result is not yet [`masked`].
pub(super) fn untracked<'a>(policy: &Policy, url: &'a str) -> Cow<'a, str> {
    edit_query(policy, url, |settings, piece| {
        let name = query::name(piece);
        (!(is_tracker(&name) && settings.ignores(&name))).then_some(piece.into())
    })
}

/// Removes ignored parameters from a redirect's source or target. A parameter that the policy
/// strips is the reason for the redirect, so its name stays, with `*` for its value. The result is
/// not yet [`masked`].
pub(super) fn redirected<'a>(policy: &Policy, url: &'a str) -> Cow<'a, str> {
    edit_query(policy, url, |settings, piece| match &*query::name(piece) {
        name if settings.removes(name) => Some(format!("{}=*", query::raw_name(piece)).into()),
        name => (!settings.ignores(name)).then_some(piece.into()),
    })
}

pub(super) fn masked(url: Cow<'_, str>) -> Cow<'_, str> {
    match mask(&url) {
        Cow::Borrowed(_) => url,
        Cow::Owned(masked) => masked.into(),
    }
}

/// Replaces or drops each piece of the query.
fn edit_query<'a>(
    policy: &Policy,
    url: &'a str,
    edit: impl Fn(Settings<'_>, &'a str) -> Option<Cow<'a, str>>,
) -> Cow<'a, str> {
    let (base, Some(sent)) = query::split(url) else { return url.into() };
    let settings = policy.settings(path_of(base), Some(sent));
    let mut edited = String::with_capacity(url.len());
    edited.push_str(base);
    for piece in query::pieces(sent).filter_map(|piece| edit(settings, piece)) {
        edited.push(if edited.len() == base.len() { '?' } else { '&' });
        edited.push_str(&piece);
    }
    edited.into()
}

/// Whether a `Referer` names the site's host or one of its aliases.
pub(super) fn is_own(policy: &Policy, referrer: &str) -> bool {
    let rest = referrer.strip_prefix("https://").or_else(|| referrer.strip_prefix("http://"));
    let host = rest.and_then(|rest| rest.split(['/', '?', ':']).next());
    host.is_some_and(|host| policy.owns_host(host))
}

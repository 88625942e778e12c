//! Asks the origin where a URL leads.

use std::time::Duration;

use http::header::{CACHE_CONTROL, CONNECTION, SET_COOKIE, VARY};
use http::{HeaderMap, HeaderValue, Method};
use tokio::sync::watch;
use tokio::time::Instant;

use super::give_up::GiveUp;
use super::missing::{Absence, Denial};
use super::queue::Queue;
use crate::engine::policy::{Policy, Target};
use crate::engine::url::query;
use crate::proxy::forward::Forward;
use crate::proxy::guard;
use crate::proxy::headers::{cookie_name, directives, own_request};

const MAX_STEPS: usize = 3;
/// The longest that an answer is remembered, and how long the lack of one is.
pub(super) const FRESH_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(super) struct Resolved {
    /// Already through the policy.
    pub(super) url: String,
    pub(super) fragment: String,
    /// Zero if the origin forbids caching.
    pub(super) fresh_for: Duration,
    /// The origin looks at cookies, so it might tell a visitor who has some something else.
    pub(super) minds_cookies: bool,
    /// Set if the origin lacks `url`, and something else may be served in its place.
    pub(super) missing: Option<Absence>,
}

/// How far a lookup has come.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    /// The end of the permanent redirects so far.
    pub(super) end: Option<Resolved>,
    /// Why it goes no further, unless the origin serves that URL.
    pub(super) stopped: Option<GiveUp>,
}

pub(super) struct Lookup {
    pub(super) forward: Forward,
    pub(super) url: String,
    /// The visitor's header fields that are sent along.
    pub(super) fields: HeaderMap,
}

impl Lookup {
    /// Follows permanent redirects, and publishes each step. A request waits for its turn, but no
    /// longer than its visitor does.
    pub(super) async fn follow(
        &self,
        queue: &Queue,
        progress: &watch::Sender<Progress>,
    ) -> Result<(), GiveUp> {
        let (since, mut seen) = (Instant::now(), vec![self.url.clone()]);
        while let Some(url) = seen.last().filter(|_| seen.len() <= MAX_STEPS) {
            let policy = self.forward.policy();
            may_ask(policy, url)?;
            // A temporary row or a 410 answers for this URL, whatever the origin would say.
            if Target::parse(url).is_ok_and(|it| policy.has_row(it.path, it.query)) {
                break;
            }
            let answer = queue.in_turn(since, self.ask(url, queue)).await.ok_or(GiveUp::Busy)?;
            // A redirect that the policy sends straight back is served by the loop guard.
            let Some(mut next) = answer?.filter(|it| it.url != *url || it.missing.is_some()) else {
                break;
            };
            let is_missing = next.missing.is_some();
            if !is_missing && seen.contains(&next.url) {
                progress.send_replace(Progress::default());
                return Err(GiveUp::Loop);
            }
            seen.push(next.url.clone());
            progress.send_modify(|progress| {
                if let Some(before) = progress.end.take() {
                    next.fresh_for = next.fresh_for.min(before.fresh_for);
                    next.minds_cookies |= before.minds_cookies;
                    if next.fragment.is_empty() {
                        next.fragment = before.fragment;
                    }
                }
                progress.end = Some(next);
            });
            if is_missing {
                break;
            }
        }
        Ok(())
    }

    /// `None` if the origin does not redirect `url`.
    async fn ask(&self, url: &str, queue: &Queue) -> Result<Option<Resolved>, GiveUp> {
        let policy = self.forward.policy();
        let target = Target::parse(url).map_err(|_| GiveUp::Error)?;
        let (mut head, ()) =
            own_request(Method::HEAD, url).map_err(|_| GiveUp::Error)?.into_parts();
        head.headers.extend(self.fields.clone());
        // An idle connection holds one of Apache's workers, which another lookup may be waiting for.
        if queue.is_busy() {
            head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let response = self.forward.ask(head).await.map_err(|_| GiveUp::Error)?;
        // A wrong 404 would hide a page. So it is never cached, and it does not count for a visitor
        // with an unknown cookie.
        if let Some(denial) = Denial::of(&response, url, policy)
            && let Some(absence) = denial.judge(&self.forward, url).await
        {
            return Ok(Some(Resolved {
                url: url.to_owned(),
                fragment: String::new(),
                fresh_for: Duration::ZERO,
                minds_cookies: minds_cookies(response.headers(), policy).map(|_| true)?,
                missing: Some(absence),
            }));
        }
        match response.status().as_u16() {
            301 | 308 => {}
            302 | 303 | 307 => return Err(GiveUp::Temporary),
            401 | 403 | 405 | 429 | 500.. => return Err(GiveUp::Error),
            _ => return Ok(None),
        }
        let next = guard::destination(&response, target).ok_or(GiveUp::Error)?;
        if !policy.is_meant_by(&next) {
            return Err(GiveUp::OtherSite);
        }
        let url = policy.leads_to(next.target());
        let mut url = url.unwrap_or_else(|| policy.origin().to_owned() + &next.path_and_query());
        // A row of the map may bring its own fragment.
        let fragment = url.find('#').map_or(next.fragment, |at| url.split_off(at));
        Ok(Some(Resolved {
            minds_cookies: minds_cookies(response.headers(), policy)?,
            fresh_for: fresh_for(response.headers()),
            url,
            fragment,
            missing: None,
        }))
    }
}

/// Applies the check for all of canonry's own requests, and also requires each parameter to be in
/// `fold_params`.
pub(super) fn may_ask(policy: &Policy, url: &str) -> Result<(), GiveUp> {
    let is_safe =
        Target::parse(url).ok().zip(policy.fold_params()).is_some_and(|(target, safe)| {
            policy.settings(target.path, target.query).redirects_all()
                && policy.may_ask(target.path, target.query).is_ok()
                && query::pieces(target.query.unwrap_or_default())
                    .all(|it| safe.contains(&query::name(it)))
        });
    is_safe.then_some(()).ok_or(GiveUp::SingleUse)
}

/// Whether the answer depends on cookies. Fails if it depends on more than a folded redirect's
/// `Vary` names.
fn minds_cookies(headers: &HeaderMap, policy: &Policy) -> Result<bool, GiveUp> {
    let mut set = headers.get_all(SET_COOKIE).iter().map(|field| cookie_name(field.as_bytes()));
    if !set.all(|name| policy.is_harmless_cookie(&name)) {
        return Err(GiveUp::Cookie);
    }
    let mut minds = headers.contains_key(SET_COOKIE);
    for (name, _) in directives(headers, VARY) {
        match name.as_str() {
            "cookie" => minds = true,
            "accept-encoding" | "accept-language" | "user-agent" => {}
            _ => return Err(GiveUp::Vary),
        }
    }
    Ok(minds)
}

fn fresh_for(headers: &HeaderMap) -> Duration {
    let limits =
        directives(headers, CACHE_CONTROL).filter_map(|(name, value)| match name.as_str() {
            "no-store" | "no-cache" | "private" => Some(0),
            "max-age" | "s-maxage" => Some(value.parse().unwrap_or(0)),
            _ => None,
        });
    limits.map(Duration::from_secs).fold(FRESH_FOR, Duration::min)
}

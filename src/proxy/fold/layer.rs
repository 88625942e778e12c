//! Replaces a redirect's target with the URL that it finally leads to, before the response is made.

use std::pin::pin;

use http::header::CACHE_CONTROL;
use http::{HeaderMap, Request, Response, Uri};
use tower_service::Service;

use super::folder::Folder;
use super::give_up::GiveUp;
use super::missing::{Denial, Missed, join};
use super::visitor::Visitor;
use crate::engine::policy::{Fallback, Policy, Reason, Ruling, Target, Verdict};
use crate::engine::url::split_fragment;
use crate::layer::scheme::{self, forwarded_https};
use crate::layer::{RedirectBody, RedirectService};
use crate::proxy::forward::Forward;

/// How many missing pages in a row are asked about for one visitor.
const MAX_ROUNDS: usize = 3;

/// Wraps the redirect layer.
pub(crate) struct Fold<S> {
    inner: RedirectService<S>,
    policy: Policy,
    forward: Forward,
    folder: Option<Folder>,
}

/// A verdict, and what was learned on the way to it.
pub(crate) struct Decided {
    pub(crate) ruling: Ruling,
    given_up: Option<GiveUp>,
    missed: Option<Box<Missed>>,
}

/// What the fold needs of a request.
struct Asker {
    url: Option<String>,
    /// `None` unless the policy folds.
    visitor: Option<Result<Visitor, GiveUp>>,
}

impl Decided {
    fn new(ruling: Ruling) -> Self {
        Self { ruling, given_up: None, missed: None }
    }

    /// Goes on from a missing page to what replaces it.
    fn fall_back(&mut self, (next, missed): (Verdict, Missed)) {
        self.missed.get_or_insert_with(|| missed.into());
        self.ruling.verdict = join(&self.ruling.verdict, next);
    }
}

impl<S: Clone> Fold<S> {
    pub(in crate::proxy) fn new(inner: RedirectService<S>, forward: &Forward) -> Self {
        let (policy, folder) = (forward.policy().clone(), Folder::new(forward));
        Self { inner, policy, forward: forward.clone(), folder }
    }

    fn asker<B>(&self, request: &Request<B>) -> Box<Asker> {
        let visitor = self.folder.as_ref().map(|it| it.visitor(request.headers()));
        Box::new(Asker { url: url_of(request), visitor })
    }

    fn stranger(&self, https: bool, uri: &Uri) -> Box<Asker> {
        let (authority, path, query) = (self.policy.authority(), uri.path(), uri.query());
        let url = Target { https, authority, path, query, is_navigation: true }.url();
        Box::new(Asker { url: Some(url), visitor: None })
    }

    /// The future does not borrow the request, whose body need not be `Sync`.
    pub(crate) fn decide<'a, B>(
        &'a self,
        request: &Request<B>,
    ) -> impl Future<Output = Decided> + use<'a, S, B> {
        let mut decided = Decided::new(self.inner.decide(request));
        let may_fold = matches!(&decided.ruling.verdict, Verdict::Redirect(it) if it.may_fold);
        let asker = (may_fold && self.folder.is_some()).then(|| self.asker(request));
        async move {
            if let Some(asker) = asker {
                Box::pin(self.fold(&mut decided, &asker)).await;
            }
            decided
        }
    }

    /// Follows a redirect's target through the origin's own redirects and the rows for missing
    /// pages.
    async fn fold(&self, decided: &mut Decided, asker: &Asker) {
        let Some((folder, visitor)) = self.folder.as_ref().zip(asker.visitor.as_ref()) else {
            return;
        };
        let is_asked = |url: &str| url.split('#').next() == asker.url.as_deref();
        for _ in 0..MAX_ROUNDS {
            let Verdict::Redirect(redirect) = &mut decided.ruling.verdict else { return };
            if !redirect.may_fold {
                return;
            }
            let folded = async { folder.fold(&redirect.location, visitor.clone()?).await }.await;
            let folded = match folded {
                Ok(Some(folded)) if is_asked(&folded.location) => Err(GiveUp::Loop),
                folded => folded,
            };
            decided.given_up = folded.as_ref().err().copied();
            let Ok(Some(folded)) = folded else { return };
            redirect.location = folded.location;
            redirect.cache_control = Some(folded.cache_control);
            redirect.reasons.insert(Reason::Fold);

            let Some(absence) = folded.missing.filter(|_| decided.ruling.may_fall_back) else {
                return;
            };
            match absence.answer(&self.policy, split_fragment(&redirect.location).0) {
                Some((Verdict::Redirect(next), _)) if is_asked(&next.location) => return,
                Some(answer) => decided.fall_back(answer),
                None => return,
            }
        }
    }

    /// Decides what replaces the origin's answer to the visitor's own request, if anything.
    async fn after_origin(&self, asker: &Asker, denial: Denial) -> Option<Decided> {
        let url = asker.url.as_deref()?;
        let answer = denial.judge(&self.forward, url).await?.answer(&self.policy, url)?;
        // A row of the map may lead from a moved page's new URL back to its old one.
        if matches!(&answer.0, Verdict::Redirect(next) if split_fragment(&next.location).0 == url) {
            return None;
        }
        let ruling = Ruling { verdict: Verdict::Pass, is_passed: true, may_fall_back: true };
        let mut decided = Decided::new(ruling);
        decided.fall_back(answer);
        self.fold(&mut decided, asker).await;
        // The origin may send the fallback's target back to the missing page.
        (decided.given_up != Some(GiveUp::Loop)).then_some(decided)
    }

    pub(crate) async fn call<B, R>(
        &self,
        request: Request<B>,
    ) -> (Verdict, Result<Response<RedirectBody<R>>, S::Error>)
    where
        S: Service<Request<B>, Response = Response<R>>,
    {
        let Decided { mut ruling, mut given_up, mut missed } = self.decide(&request).await;
        // The redirect layer must leave a missing page to the fold, which can take its target further.
        let may_fall_back =
            std::mem::take(&mut ruling.may_fall_back) && ruling.verdict == Verdict::Pass;
        let asker = (may_fall_back && self.policy.has_missing_rows()).then(|| self.asker(&request));
        // A learned move needs only the URL, and that is not spelled out for a page that is served.
        let uri = (may_fall_back && self.forward.moves().is_some()).then(|| request.uri().clone());
        let https = may_fall_back && forwarded_https(request.headers()) == Some(true);
        // Every service in the stack is always ready.
        let mut answer = pin!(self.inner.clone().carry_out(request, ruling));
        let mut response = answer.as_mut().await;
        let mut verdict = answer.as_mut().take_verdict();

        let path = uri.as_ref().map_or("", Uri::path);
        let denied =
            response.as_ref().ok().filter(|it| Denial::is_possible(it.status(), path)).and_then(
                |it| {
                    let asker = asker.or_else(|| Some(self.stranger(https, uri.as_ref()?)))?;
                    Some((Denial::of(it, asker.url.as_deref()?, &self.policy)?, asker))
                },
            );
        if let Some((denial, asker)) = denied
            && let Some(decided) = Box::pin(self.after_origin(&asker, denial)).await
        {
            (verdict, given_up, missed) =
                (decided.ruling.verdict, decided.given_up, decided.missed);
            if !self.policy.is_dry_run() {
                answer.set(self.inner.answer(https, verdict.clone()));
                response = answer.await;
            }
        }
        if let Ok(response) = &mut response {
            if let Some(cause) = given_up {
                response.extensions_mut().insert(cause);
            }
            if let Some(missed) = missed {
                if !self.policy.is_dry_run() {
                    response.headers_mut().insert(CACHE_CONTROL, Fallback::CACHE_CONTROL);
                }
                if let Some((moves, from)) = self.forward.moves().zip(missed.moved_from.as_ref()) {
                    moves.count(from);
                }
                response.extensions_mut().insert(*missed);
            }
        }
        (verdict, response)
    }

    /// Where a stranger who is sent to `url` would be sent instead; `None` if nowhere else.
    pub(crate) async fn try_fold(
        &self,
        url: &str,
        headers: &HeaderMap,
    ) -> Result<Option<String>, GiveUp> {
        let Some(folder) = &self.folder else { return Ok(None) };
        let folded = folder.fold(url, folder.visitor(headers)?).await?;
        Ok(folded.map(|it| it.location).filter(|it| it != url))
    }
}

fn url_of<B>(request: &Request<B>) -> Option<String> {
    let (https, authority) =
        (forwarded_https(request.headers())?, scheme::authority(request).ok()?);
    let (path, query) = (request.uri().path(), request.uri().query());
    Some(Target { https, authority, path, query, is_navigation: true }.url())
}

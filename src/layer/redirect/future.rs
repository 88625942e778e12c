use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::header::{CACHE_CONTROL, LOCATION, STRICT_TRANSPORT_SECURITY, VARY};
use http::{HeaderValue, Response, StatusCode, Uri};

use super::body::RedirectBody;
use crate::engine::policy::{Fallback, Located, Policy, Reason, Target, Verdict, with_fragment};

/// About how many header fields a request has.
const USUAL_FIELDS: usize = 12;

/// The request that was passed on.
pub(super) struct Asked {
    pub(super) uri: Uri,
    pub(super) host: Option<HeaderValue>,
    pub(super) is_navigation: bool,
    /// Whether the future itself applies the rows for missing pages.
    pub(super) may_fall_back: bool,
}

impl Asked {
    fn target<'a>(&'a self, policy: &'a Policy, https: bool) -> Target<'a> {
        let host = self.host.as_ref().and_then(|host| host.to_str().ok());
        let authority =
            self.uri.authority().map(|it| it.as_str()).or(host).unwrap_or(policy.authority());
        let (path, query) = (self.uri.path(), self.uri.query());
        Target { https, authority, path, query, is_navigation: true }
    }
}

pin_project_lite::pin_project! {
    /// The future of [`RedirectService`](crate::RedirectService).
    pub struct RedirectFuture<F> {
        #[pin]
        inner: Option<F>,
        asked: Option<Asked>,
        policy: Policy,
        https: bool,
        verdict: Verdict,
    }
}

impl<F> RedirectFuture<F> {
    /// `passed` is the inner service's future and its request. Without it, the verdict is the answer.
    pub(super) fn new(
        passed: Option<(F, Asked)>,
        policy: Policy,
        https: bool,
        verdict: Verdict,
    ) -> Self {
        let (inner, asked) = passed.unzip();
        Self { inner, asked, policy, https, verdict }
    }

    /// What the policy said; in a dry run, what it would have done.
    pub(crate) fn take_verdict(self: Pin<&mut Self>) -> Verdict {
        std::mem::replace(self.project().verdict, Verdict::Foreign)
    }
}

impl<F, B, E> Future for RedirectFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
{
    type Output = Result<Response<RedirectBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (policy, https) = (&*this.policy, *this.https);
        let mut response = match this.inner.as_pin_mut() {
            Some(inner) => ready!(inner.poll(cx))?.map(RedirectBody::inner),
            None => answer(policy, this.verdict),
        };
        if policy.is_dry_run() || matches!(this.verdict, Verdict::Foreign | Verdict::Reject { .. })
        {
            return Poll::Ready(Ok(response));
        }
        let is_missing = |it: &mut Asked| it.may_fall_back && Fallback::is_due(response.status());
        let missing = this.asked.take_if(is_missing);
        if let Some(fallback) = missing.and_then(|it| policy.if_missing(it.target(policy, https))) {
            *this.verdict = fallback.into();
            response = answer(policy, this.verdict);
            response.headers_mut().insert(CACHE_CONTROL, Fallback::CACHE_CONTROL);
        }
        if let Some(location) =
            this.asked.as_ref().and_then(|asked| relocate(policy, https, asked, &response))
        {
            response.headers_mut().insert(LOCATION, location);
        }
        if let Some(hsts) = policy.hsts().filter(|_| https) {
            response.headers_mut().insert(STRICT_TRANSPORT_SECURITY, hsts.clone());
        }
        Poll::Ready(Ok(response))
    }
}

fn answer<B>(policy: &Policy, verdict: &Verdict) -> Response<RedirectBody<B>> {
    let redirect = match verdict {
        Verdict::Redirect(redirect) => redirect,
        Verdict::Reject { status, cause } => return RedirectBody::refusal(*status, cause),
        Verdict::Gone { status, .. } => return RedirectBody::gone(*status, policy.cache_control()),
        Verdict::Pass | Verdict::Foreign | Verdict::Loop(_) => return Response::default(),
    };
    let Ok(location) = HeaderValue::from_str(&redirect.location) else {
        return RedirectBody::refusal(StatusCode::BAD_REQUEST, "the URL has a control character");
    };
    let mut response = Response::<RedirectBody<B>>::default();
    *response.status_mut() = redirect.status;
    let headers = response.headers_mut();
    // hyper reuses this map for the next request, which should fit without it growing.
    headers.reserve(USUAL_FIELDS);
    let cache_control = redirect.cache_control.as_ref().unwrap_or(policy.cache_control());
    headers.insert(LOCATION, location);
    headers.insert(CACHE_CONTROL, cache_control.clone());
    if redirect.reasons.contains(Reason::Fold) {
        headers.insert(VARY, HeaderValue::from_static("Accept-Language, User-Agent, Cookie"));
    }
    response
}

/// Corrects the origin's `Location` by the policy, so that following it takes no further hop.
fn relocate<B>(
    policy: &Policy,
    https: bool,
    asked: &Asked,
    response: &Response<B>,
) -> Option<HeaderValue> {
    let location = response.headers().get(LOCATION)?;
    let base = asked.target(policy, https);
    let located =
        Located::resolve(location.as_bytes(), base).filter(|it| policy.is_meant_by(it))?;
    let keeps_method = matches!(
        response.status(),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    );
    let next = Target { is_navigation: asked.is_navigation || !keeps_method, ..located.target() };
    HeaderValue::try_from(with_fragment(policy.leads_to(next)?, &located.fragment)).ok()
}

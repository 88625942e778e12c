//! Keeps visitors out of a loop in which the origin undoes the policy's redirect.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, COOKIE, EXPECT, HOST, LOCATION, SET_COOKIE, TRANSFER_ENCODING,
    UPGRADE,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body::Body;
use tower_service::Service;

use super::forward::Forward;
use super::headers::{self, X_FORWARDED_HOST, cookie_name, cookie_pairs};
use super::range;
use crate::engine::finding::Finding;
use crate::engine::policy::{Located, Policy, Target};
use crate::engine::rules::site::origin_redirect_loop::{to_itself, undone};
use crate::engine::url::percent::same_but_for_hex_case;
use crate::layer::scheme::{X_FORWARDED_PROTO, forwarded_https, list};
use crate::proxy::client::{BoxError, ClientError, OriginBody};

const MAX_STEPS: usize = 3;

/// Marks a response that redirects in a loop, or that the guard fetched to avoid one.
#[derive(Clone, Debug)]
pub(crate) struct LoopSeen(pub(crate) Finding);

#[derive(Clone)]
pub(super) struct LoopGuard(pub(super) Forward);

impl<B> Service<Request<B>> for LoopGuard
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<OriginBody>;
    type Error = ClientError;
    type Future = BoxFuture<'static, Result<Self::Response, ClientError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ClientError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (forward, (head, body)) = (self.0.clone(), self.0.prepare(request));
        Box::pin(async move {
            let response = forward.send(&head, body).await?;
            let may_loop = Target::navigates(&head.method) && !head.headers.contains_key(UPGRADE);
            if response.status().is_redirection() && may_loop && !forward.is_transparent(&head) {
                return Box::pin(escape_loop(&forward, head, response)).await;
            } else if range::is_partial(response.status()) {
                return Box::pin(range::whole_if_editable(&forward, head, response)).await;
            }
            Ok(response)
        })
    }
}

/// Takes the origin's redirect of a GET or HEAD. While the policy would only send the visitor back,
/// it asks for the origin's target instead.
async fn escape_loop(
    forward: &Forward,
    mut head: Parts,
    mut response: Response<OriginBody>,
) -> Result<Response<OriginBody>, ClientError> {
    let policy = forward.policy();
    let https = forwarded_https(&head.headers).unwrap_or(false);
    let (path, query) = (head.uri.path().to_owned(), head.uri.query().map(str::to_owned));
    let mut asked = Located {
        https,
        authority: policy.authority().to_owned(),
        path,
        query,
        fragment: String::new(),
    };
    let page = asked.target().url();
    let (mut finding, mut cookies, mut steps) = (None, Vec::new(), 0);

    while let Some(next) = destination(&response, asked.target()) {
        let next_url = next.target().url();
        if next_url == asked.target().url() {
            // With a cookie the next request differs, so this may be a session being set up.
            if !response.headers().contains_key(SET_COOKIE) {
                finding = Some(to_itself(&next));
            }
        } else if leads_back(policy, &next, &page) {
            finding.get_or_insert_with(|| {
                undone(&asked, &next, policy.has_row(&next.path, next.query.as_deref()))
            });
            if steps < MAX_STEPS && aim(&mut head, &asked, &next).is_some() {
                let set: Vec<_> = response.headers().get_all(SET_COOKIE).iter().cloned().collect();
                send_cookies(&mut head.headers, &set);
                cookies.extend(set);
                drop(response);
                response = forward.send(&head, None).await?;
                (asked, steps) = (next, steps + 1);
                continue;
            }
        }
        // The visitor would resolve a relative `Location` against the wrong URL.
        if steps > 0
            && let Ok(absolute) = HeaderValue::try_from(next_url + &next.fragment)
        {
            response.headers_mut().insert(LOCATION, absolute);
        }
        break;
    }
    deliver_cookies(response.headers_mut(), cookies);
    if let Some(finding) = finding {
        response.extensions_mut().insert(LoopSeen(finding));
    }
    Ok(response)
}

pub(super) fn destination<B>(response: &Response<B>, asked: Target<'_>) -> Option<Located> {
    let follows = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    Located::resolve(response.headers().get(LOCATION).filter(|_| follows)?.as_bytes(), asked)
}

fn leads_back(policy: &Policy, next: &Located, page: &str) -> bool {
    policy.may_return_from(next)
        && policy.sends_on(next.target()).is_some_and(|url| same_but_for_hex_case(&url, page))
}

/// Turns the request into one for `next`.
fn aim(head: &mut Parts, asked: &Located, next: &Located) -> Option<()> {
    let host = HeaderValue::from_str(&next.authority).ok()?;
    head.uri = next.path_and_query().parse().ok()?;
    head.headers.insert(HOST, host.clone());
    head.headers.insert(&X_FORWARDED_HOST, host);
    // Apache says http:// in any redirect of its own, and a page asked for under that scheme would
    // link to insecure assets. So the scheme changes only when the origin insists on nothing else.
    if (&asked.authority, &asked.path, &asked.query) == (&next.authority, &next.path, &next.query) {
        head.headers.insert(&X_FORWARDED_PROTO, headers::scheme_value(next.https));
    }
    for name in [CONTENT_LENGTH, TRANSFER_ENCODING, EXPECT] {
        head.headers.remove(name);
    }
    Some(())
}

/// Adds to a request the cookies that a browser would have stored by now.
fn send_cookies(request: &mut HeaderMap, set: &[HeaderValue]) {
    let mut jar: Vec<_> = request.get_all(COOKIE).iter().flat_map(cookie_pairs).collect();
    for field in set {
        let Some(cookie) = cookie_pairs(field).next() else { continue };
        jar.retain(|known| cookie_name(known) != cookie_name(cookie));
        if !cookie_pairs(field)
            .skip(1)
            .any(|attribute| attribute.eq_ignore_ascii_case(b"max-age=0"))
        {
            jar.push(cookie);
        }
    }
    match HeaderValue::from_bytes(&jar.join(&b"; "[..])) {
        Ok(joined) if !joined.is_empty() => request.insert(COOKIE, joined),
        _ => request.remove(COOKIE),
    };
}

/// Adds the cookies that the skipped redirects set, ahead of the response's own. The response is
/// then private to this visitor.
fn deliver_cookies(response: &mut HeaderMap, mut cookies: Vec<HeaderValue>) {
    if cookies.is_empty() {
        return;
    }
    cookies.extend(response.get_all(SET_COOKIE).iter().cloned());
    response.remove(SET_COOKIE);
    for cookie in cookies {
        response.append(SET_COOKIE, cookie);
    }
    let is_kept = |directive: &&str| {
        let name = directive.split('=').next().unwrap_or_default();
        !["public", "private", "s-maxage"].iter().any(|it| name.eq_ignore_ascii_case(it))
    };
    let kept = response.get_all(CACHE_CONTROL).iter().flat_map(list).filter(is_kept);
    let value = std::iter::once("private").chain(kept).collect::<Vec<_>>().join(", ");
    response.insert(
        CACHE_CONTROL,
        HeaderValue::try_from(value).unwrap_or(HeaderValue::from_static("private")),
    );
    for name in ["cdn-cache-control", "surrogate-control"] {
        response.remove(name);
    }
}

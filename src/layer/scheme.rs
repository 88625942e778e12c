//! What a request says about how it was addressed.

use http::header::{CONNECTION, FORWARDED, HOST, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Request};

pub(crate) static X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// Where [`RedirectLayer`](crate::RedirectLayer) learns whether a visitor used https. It cannot
/// guess: behind a proxy that ends TLS, a wrong guess redirects for ever.
///
/// ```
/// # let behind_a_balancer = true;
/// use canonry::SchemeSource;
///
/// let scheme = if behind_a_balancer { SchemeSource::ForwardedHeaders } else { SchemeSource::Https };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemeSource {
    /// The listener speaks plain HTTP.
    Http,
    /// The listener speaks TLS.
    Https,
    /// `X-Forwarded-Proto`, else `Forwarded`, else http. Use it only if every request comes through
    /// a proxy that sets one of them.
    ForwardedHeaders,
}

impl SchemeSource {
    pub(super) fn is_https(self, headers: &HeaderMap) -> bool {
        match self {
            Self::Http => false,
            Self::Https => true,
            Self::ForwardedHeaders => forwarded_https(headers).unwrap_or(false),
        }
    }
}

/// What the proxy nearest to the visitor said of the scheme.
pub(crate) fn forwarded_https(headers: &HeaderMap) -> Option<bool> {
    let scheme = match headers.get(&X_FORWARDED_PROTO) {
        Some(value) => list(value).next()?,
        None => forwarded_values(headers, "proto").next()?,
    };
    let is = |names: [&str; 2]| names.iter().any(|name| scheme.eq_ignore_ascii_case(name));
    if is(["https", "wss"]) { Some(true) } else { is(["http", "ws"]).then_some(false) }
}

/// The values of one parameter of `Forwarded` (RFC 7239), from the visitor's end.
pub(crate) fn forwarded_values<'a>(
    headers: &'a HeaderMap,
    name: &'a str,
) -> impl Iterator<Item = &'a str> {
    let pairs = headers.get_all(FORWARDED).iter().flat_map(|field| {
        let (mut quoted, mut escaped) = (false, false);
        field.to_str().unwrap_or_default().split(move |letter| {
            quoted ^= letter == '"' && !escaped;
            escaped = quoted && letter == '\\' && !escaped;
            !quoted && matches!(letter, ';' | ',')
        })
    });
    pairs.filter_map(move |pair| {
        let (key, value) = pair.split_once('=')?;
        key.trim().eq_ignore_ascii_case(name).then(|| value.trim().trim_matches('"'))
    })
}

/// The members of a comma-separated field.
pub(crate) fn list(value: &HeaderValue) -> impl DoubleEndedIterator<Item = &str> {
    let members = value.as_bytes().split(|&byte| byte == b',');
    members
        .filter_map(|member| str::from_utf8(member.trim_ascii()).ok())
        .filter(|member| !member.is_empty())
}

/// Whether a request asks to switch to a protocol that can be tunnelled. Through `h2c` a client
/// would speak HTTP to the origin behind the policy's back, so that offer is ignored.
pub(crate) fn is_upgrade(headers: &HeaderMap) -> bool {
    let is_http = |protocol: &str| {
        let name = protocol.split('/').next().unwrap_or(protocol);
        ["h2c", "h2", "http", "tls"].iter().any(|it| name.eq_ignore_ascii_case(it))
    };
    headers.contains_key(UPGRADE)
        && !headers.get_all(UPGRADE).iter().flat_map(list).any(is_http)
        && headers
            .get_all(CONNECTION)
            .iter()
            .flat_map(list)
            .any(|it| it.eq_ignore_ascii_case("upgrade"))
}

/// The `host[:port]` that a request names: the target's own, or else its one `Host` field.
pub(crate) fn authority<B>(request: &Request<B>) -> Result<&str, &'static str> {
    let mut fields = request.headers().get_all(HOST).iter();
    match (request.uri().authority(), fields.next(), fields.next()) {
        (_, _, Some(_)) => Err("the request has two Host fields"),
        (Some(authority), ..) => Ok(authority.as_str()),
        (None, Some(host), _) => {
            str::from_utf8(host.as_bytes()).map_err(|_| "the Host field is not text")
        }
        (None, None, _) => Err("the request has no Host field"),
    }
}

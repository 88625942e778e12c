//! The fields that belong to one hop, and those that tell the origin about the visitor.

use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, COOKIE, HOST, TE, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request};
use smallvec::SmallVec;

use crate::engine::policy::Target;
use crate::layer::scheme::{X_FORWARDED_PROTO, list};

pub(crate) static X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub(crate) static X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");

/// A request of canonry's own for an absolute URL. It claims an address that is reserved for
/// examples, so that the origin answers as it would a stranger and not as it would its own machine.
pub(crate) fn own_request(method: Method, url: &str) -> Result<Request<()>, &'static str> {
    let Target { https, authority, path, query, .. } = Target::parse(url)?;
    let request = Request::builder()
        .method(method)
        .uri(query.map_or(path.to_owned(), |query| format!("{path}?{query}")))
        .header(HOST, authority)
        .header(&X_FORWARDED_HOST, authority)
        .header(&X_FORWARDED_PROTO, scheme_value(https))
        .header(&X_FORWARDED_FOR, "192.0.2.1");
    request.body(()).map_err(|_| "a request cannot carry this URL")
}

pub(crate) fn scheme_value(https: bool) -> HeaderValue {
    static HTTP: HeaderValue = HeaderValue::from_static("http");
    static HTTPS: HeaderValue = HeaderValue::from_static("https");
    if https { HTTPS.clone() } else { HTTP.clone() }
}

/// Whether a message's transfer coding is absent or plain `chunked`, the only one that is relayed.
pub(crate) fn has_plain_framing(headers: &HeaderMap) -> bool {
    let mut fields = headers.get_all(TRANSFER_ENCODING).iter();
    fields.next().is_none_or(|only| only.as_bytes().eq_ignore_ascii_case(b"chunked"))
        && fields.next().is_none()
}

/// Removes the hop-by-hop fields, those that `Connection` names, and any that are `unwanted`. A
/// message that is an `upgrade` keeps its offer.
pub(crate) fn strip_hop_by_hop(
    headers: &mut HeaderMap,
    upgrade: bool,
    unwanted: impl Fn(&str) -> bool,
) {
    let mut doomed: SmallVec<[HeaderName; 4]> = SmallVec::new();
    for name in headers.keys() {
        match name.as_str() {
            "upgrade" if upgrade => {}
            "connection" => {
                let is_option = |name: &&str| {
                    ["keep-alive", "close", "upgrade"]
                        .iter()
                        .any(|it| name.eq_ignore_ascii_case(it))
                };
                let named = headers
                    .get_all(CONNECTION)
                    .iter()
                    .flat_map(list)
                    .filter(|name| !is_option(name));
                doomed.extend(named.filter_map(|name| name.parse().ok()));
                doomed.push(CONNECTION);
            }
            // A length beside a transfer coding describes nothing.
            "transfer-encoding" => doomed.extend([TRANSFER_ENCODING, CONTENT_LENGTH]),
            "keep-alive"
            | "proxy-connection"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "te"
            | "upgrade" => {
                doomed.push(name.clone());
            }
            other if unwanted(other) => doomed.push(name.clone()),
            _ => {}
        }
    }
    for name in doomed {
        headers.remove(name);
    }
    if upgrade && headers.contains_key(UPGRADE) {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    }
}

pub(crate) fn accepts_trailers(headers: &HeaderMap) -> bool {
    headers.get_all(TE).iter().flat_map(list).any(|coding| coding.eq_ignore_ascii_case("trailers"))
}

/// The `name=value` pairs of a `Cookie` field, or the pair and attributes of a `Set-Cookie`.
pub(super) fn cookie_pairs(field: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    let pairs = field.as_bytes().split(|&byte| byte == b';');
    pairs.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty())
}

pub(crate) fn cookie_name(pair: &[u8]) -> String {
    let name = pair.split(|&byte| byte == b'=').next().unwrap_or(pair);
    String::from_utf8_lossy(name.trim_ascii()).into_owned()
}

/// Whether a request uses a scheme that authenticates the connection, and not just itself (RFC 4559).
pub(crate) fn logs_connection_in(headers: &HeaderMap) -> bool {
    headers.get_all(AUTHORIZATION).iter().any(|value| {
        let scheme = value.as_bytes().split(u8::is_ascii_whitespace).next().unwrap_or_default();
        [&b"ntlm"[..], b"negotiate", b"nego2", b"kerberos"]
            .iter()
            .any(|it| scheme.eq_ignore_ascii_case(it))
    })
}

/// HTTP/2 lets a client split its cookies over several fields; HTTP/1 origins read only one.
pub(crate) fn join_cookies(headers: &mut HeaderMap) {
    if headers.get_all(COOKIE).iter().nth(1).is_some() {
        let crumbs: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
        if let Ok(joined) = HeaderValue::from_bytes(&crumbs.join(&b"; "[..])) {
            headers.insert(COOKIE, joined);
        }
    }
}

/// The directives of a list such as `Cache-Control`, each with its value if it has one.
pub(super) fn directives(
    headers: &HeaderMap,
    name: HeaderName,
) -> impl Iterator<Item = (String, &str)> {
    headers.get_all(name).into_iter().flat_map(list).map(|directive| {
        let (name, value) = directive.split_once('=').unwrap_or((directive, ""));
        (name.trim().to_ascii_lowercase(), value.trim().trim_matches('"'))
    })
}

//! The first look at a request: refuses what is malformed, and makes the rest safe to forward.

use http::header::{CONNECTION, HOST, TE};
use http::{HeaderValue, Method, Request, StatusCode, Uri, Version};

use crate::layer::scheme::{self, X_FORWARDED_PROTO};
use crate::proxy::headers::{self, X_FORWARDED_FOR};
use crate::proxy::{ClientConnection, Sites};
use crate::server::connection::Connection;
use crate::server::forwarded;
use crate::server::request_info::RequestInfo;

type Refusal = (StatusCode, &'static str);

/// Afterwards the request has one `Host`, a target of path and query, no hop-by-hop fields, and
/// a truthful `X-Forwarded-For` and `X-Forwarded-Proto`.
pub(super) fn admit<B>(
    request: &mut Request<B>,
    info: &mut RequestInfo,
    connection: &Connection,
    live: &Sites,
) -> Result<(), Refusal> {
    check(request, live.config.limits.url_bytes)?;
    let host = host(request, live).map_err(|cause| (StatusCode::BAD_REQUEST, cause))?;
    let (peer, server) = (&connection.peer, &live.config.server);
    let is_trusted = server.trusts(peer.address);
    info.https = forwarded::is_https(request, &host, connection, is_trusted, live);
    if headers::logs_connection_in(request.headers()) {
        request.extensions_mut().insert(ClientConnection(connection.id));
    }
    if request.uri().authority().is_some() {
        let (path, query) = (request.uri().path(), request.uri().query());
        *request.uri_mut() = match request.uri().path_and_query() {
            Some(target) if target.as_str().starts_with(['/', '*']) => target.clone().into(),
            _ => query
                .and_then(|query| format!("{path}?{query}").parse().ok())
                .unwrap_or_else(Uri::default),
        };
    }

    let version = request.version();
    let fields = request.headers_mut();
    let mut chain = None;
    if is_trusted && let Some((client, addresses)) = forwarded::client(fields, server, &peer.text) {
        (info.client, chain) = (client.unwrap_or(peer.address), Some(addresses));
    }

    info.is_upgrade = version == Version::HTTP_11 && scheme::is_upgrade(fields);
    let accepts_trailers = headers::accepts_trailers(fields);
    headers::strip_hop_by_hop(fields, info.is_upgrade, |name| is_forgeable(name, is_trusted));
    if let Some(name) = server.scheme_header.as_ref().filter(|_| !is_trusted) {
        fields.remove(name);
    }
    if accepts_trailers {
        fields.insert(TE, HeaderValue::from_static("trailers"));
        fields.append(CONNECTION, HeaderValue::from_static("te"));
    }
    headers::join_cookies(fields);
    fields.insert(&X_FORWARDED_FOR, chain.unwrap_or_else(|| peer.text.clone()));
    fields.insert(&X_FORWARDED_PROTO, headers::scheme_value(info.https));
    if fields.get(HOST) != Some(&host) {
        fields.insert(HOST, host.clone());
    }
    info.host = Some(host);
    Ok(())
}

fn check<B>(request: &Request<B>, url_bytes: usize) -> Result<(), Refusal> {
    let uri = request.uri();
    if request.method() == Method::CONNECT {
        Err((StatusCode::METHOD_NOT_ALLOWED, "this is not a forward proxy"))
    } else if uri.authority().is_some() && !matches!(uri.scheme_str(), Some("http" | "https")) {
        Err((StatusCode::BAD_REQUEST, "the target is neither a path nor an http or https URL"))
    } else if uri.path_and_query().is_some_and(|target| target.as_str().len() > url_bytes) {
        Err((StatusCode::URI_TOO_LONG, "the URL is longer than `limits.url_bytes`"))
    } else if !headers::has_plain_framing(request.headers()) {
        Err((StatusCode::BAD_REQUEST, "the transfer coding is not plain `chunked`"))
    } else {
        Ok(())
    }
}

fn host<B>(request: &Request<B>, live: &Sites) -> Result<HeaderValue, &'static str> {
    let field = request.headers().get(HOST);
    let authority = match scheme::authority(request) {
        // HTTP/1.0 has no need of a host.
        Err(_) if field.is_none() && request.version() == Version::HTTP_10 => {
            live.site_for("").policy().authority()
        }
        authority => authority?,
    };
    match field {
        Some(field) if field == authority => Ok(field.clone()),
        _ => HeaderValue::from_str(authority).map_err(|_| "the host has a control character"),
    }
}

/// Fields by which a client could pass for someone else, or for canonry. CGI and PHP read `_` in a
/// name as `-`, and turn `Proxy` into the `HTTP_PROXY` variable.
fn is_forgeable(name: &str, is_trusted: bool) -> bool {
    if !name.starts_with('x') {
        return name == "proxy" || (name == "forwarded" && !is_trusted);
    }
    let starts_with = |prefix: &str| {
        let same = |(a, b): (u8, u8)| a == b || (a, b) == (b'_', b'-');
        name.len() >= prefix.len() && name.bytes().zip(prefix.bytes()).all(same)
    };
    let is_forwarded = || starts_with("x-forwarded-") || starts_with("x-real-ip");
    starts_with(crate::monitor::blame::HEADER)
        || ((!is_trusted || name.contains('_')) && is_forwarded())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unusable_requests_are_refused_with_their_own_status() {
        for (request, status) in [
            (Request::get("/12345678"), None),
            (Request::get("/123456789_"), Some(414)),
            (Request::connect("a.test:443"), Some(405)),
            (Request::get("ftp://a.test/"), Some(400)),
            (Request::post("/").header("transfer-encoding", "gzip, chunked"), Some(400)),
        ] {
            let refusal = check(&request.body(()).unwrap(), 10).err();
            assert_eq!(refusal.map(|(status, _)| status.as_u16()), status);
        }
    }

    #[test]
    fn only_a_trusted_peer_may_speak_for_the_visitor_and_never_with_underscores() {
        for (name, from_stranger, from_trusted_peer) in [
            ("x-forwarded-for", true, false),
            ("x_forwarded_for", true, true),
            ("forwarded", true, false),
            ("proxy", true, true),
            ("x-request-id", false, false),
        ] {
            let verdicts = [false, true].map(|is_trusted| is_forgeable(name, is_trusted));
            assert_eq!(verdicts, [from_stranger, from_trusted_peer], "{name}");
        }
    }
}

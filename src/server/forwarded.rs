//! The visitor's scheme and address, from what the proxies in front say of them.

use std::net::IpAddr;

use http::{HeaderMap, HeaderValue, Request, Version};

use super::connection::Connection;
use crate::config::Server;
use crate::layer::scheme::{self, node_address};
use crate::proxy::Sites;
use crate::proxy::headers::X_FORWARDED_FOR;

/// Whether the visitor used https. A wrong "no" would redirect the visitor for ever, so each likely
/// cause of one is logged.
pub(super) fn is_https<B>(
    request: &Request<B>,
    host: &HeaderValue,
    connection: &Connection,
    is_trusted: bool,
    live: &Sites,
) -> bool {
    let (peer, server, outputs) =
        (&connection.peer, &live.config.server, &connection.shared.outputs);
    let claimed = in_own_header(request.headers(), server)
        .or_else(|| scheme::stated_https(request.headers(), |hop| server.trusts(hop)));
    let known = match is_trusted {
        true => claimed.or(peer.https).or_else(|| in_pseudo_header(request)),
        false => peer.https,
    };
    if let Some(https) = known {
        return https;
    }
    let proxy = peer.balancer.or(is_trusted.then_some(peer.address));
    if proxy.is_some() && server.https_ports.contains(&peer.port) {
        return true;
    }
    // A balancer that passes TCP on from port 80 has no scheme to state.
    let is_plainly_http = peer.balancer.is_some() && peer.port == 80;
    if claimed == Some(true) {
        outputs.untrusted_https(peer.address);
    } else if let Some(proxy) = proxy.filter(|_| !is_plainly_http)
        && live.site_for(host.to_str().unwrap_or_default()).policy().is_https()
    {
        outputs.unstated_scheme(proxy, peer.port);
    }
    false
}

/// Besides a scheme, `server.scheme_header` may hold a switch such as `on`, or Cloudflare's JSON.
fn in_own_header(headers: &HeaderMap, server: &Server) -> Option<bool> {
    let value = scheme::list(headers.get(server.scheme_header.as_ref()?)?).next()?;
    let is = |words: [&str; 4]| words.iter().any(|word| value.eq_ignore_ascii_case(word));
    scheme::is_https(value)
        .or_else(|| is(["on", "1", "true", r#"{"scheme":"https"}"#]).then_some(true))
        .or_else(|| is(["off", "0", "false", r#"{"scheme":"http"}"#]).then_some(false))
}

fn in_pseudo_header<B>(request: &Request<B>) -> Option<bool> {
    scheme::is_https(request.uri().scheme_str().filter(|_| request.version() == Version::HTTP_2)?)
}

/// Reads a trusted peer's headers. Returns the nearest address that is not trusted, and the
/// `X-Forwarded-For` list for the origin.
pub(super) fn client(
    fields: &HeaderMap,
    server: &Server,
    peer: &HeaderValue,
) -> Option<(Option<IpAddr>, HeaderValue)> {
    let mut chain: Vec<String> =
        fields.get_all(&X_FORWARDED_FOR).iter().flat_map(scheme::list).map(str::to_owned).collect();
    if chain.is_empty() {
        let elements = scheme::forwarded_elements(fields).into_iter();
        let nodes = elements.filter_map(|element| scheme::parameter(element, "for"));
        chain.extend(
            nodes.map(|node| node_address(node).map_or("unknown".into(), |it| it.to_string())),
        );
    }
    if chain.is_empty() {
        return None;
    }
    let mut client = None;
    for hop in chain.iter().rev().map_while(|hop| node_address(hop)) {
        client = Some(hop);
        if !server.trusts(hop) {
            break;
        }
    }
    chain.push(peer.to_str().ok()?.to_owned());
    Some((client, chain.join(", ").try_into().ok()?))
}

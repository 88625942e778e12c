//! Who may use the admin listener.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use subtle::ConstantTimeEq;

use crate::engine::url::host::Authority;

/// Any other name on a loopback listener is a web page whose DNS was pointed at this machine.
pub(super) fn names_loopback(authority: &str) -> bool {
    Authority::parse(authority).is_ok_and(|Authority { host, .. }| {
        host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// Takes a bearer token, or Basic credentials with any user name, since a browser can ask for those.
pub(super) fn has_token(headers: &HeaderMap, token: &str) -> bool {
    let field = headers.get(AUTHORIZATION).and_then(|field| str::from_utf8(field.as_bytes()).ok());
    let given = field.and_then(|field| field.split_once(' ')).and_then(|(scheme, value)| {
        match scheme.to_ascii_lowercase().as_str() {
            "bearer" => Some(value.trim().to_owned()),
            "basic" => Some(
                String::from_utf8(STANDARD.decode(value.trim()).ok()?)
                    .ok()?
                    .split_once(':')?
                    .1
                    .to_owned(),
            ),
            _ => None,
        }
    });
    given.is_some_and(|given| given.as_bytes().ct_eq(token.as_bytes()).into())
}

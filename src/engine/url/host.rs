//! Hosts and ports, as a `Host` header or a policy file gives them.

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::bytes;

const MAX_NAME: usize = 253;

/// A valid `host[:port]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Authority<'a> {
    /// Lower-case ASCII, without a trailing dot; an IPv6 address keeps its brackets.
    pub(crate) host: Cow<'a, str>,
    pub(crate) port: Option<u16>,
    pub(crate) trailing_dot: bool,
}

impl<'a> Authority<'a> {
    /// Stricter than `http::uri::Authority`, which takes user names and ports such as `:abc`.
    pub(crate) fn parse(text: &'a str) -> Result<Self, &'static str> {
        let (host, port) = split_port(text);
        let port = match port {
            "" => None,
            digits => Some(digits.parse().map_err(|_| "the port is above 65535")?),
        };
        if let Some(inside) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            let address: Ipv6Addr = inside.parse().map_err(|_| "the IPv6 address is malformed")?;
            let host = url::Host::<String>::Ipv6(address).to_string();
            return Ok(Self { host: Cow::Owned(host), port, trailing_dot: false });
        }
        let name = host.strip_suffix('.');
        let (name, trailing_dot) = (name.unwrap_or(host), name.is_some());
        // A port that is no number stays part of the name, where it causes this error.
        let host = domain(name).map_err(|cause| match name.rsplit_once(':') {
            Some((_, port)) if !port.bytes().all(|it| it.is_ascii_digit()) => {
                "the port is not a number"
            }
            _ => cause,
        })?;
        Ok(Self { host, port, trailing_dot })
    }
}

/// The port is empty if there is none.
#[inline]
pub(crate) fn split_port(authority: &str) -> (&str, &str) {
    let digits = authority.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (rest, port) = authority.split_at(authority.len() - digits);
    rest.strip_suffix(':').map_or((authority, ""), |host| (host, port))
}

fn domain(name: &str) -> Result<Cow<'_, str>, &'static str> {
    let is_plain = |name: &str| {
        bytes::all_in(name.as_bytes(), [b'a'..=b'z', b'0'..=b'9', b'-'..=b'.', b'_'..=b'_'])
    };
    let name = if is_plain(name) {
        Cow::Borrowed(name)
    } else {
        idna::domain_to_ascii_cow(name.as_bytes(), idna::AsciiDenyList::URL)
            .ok()
            .filter(|ascii| is_plain(ascii))
            .ok_or("the host has a character that no host name can hold")?
    };
    if name.is_empty() {
        Err("the host is empty")
    } else if name.len() > MAX_NAME {
        Err("the host is longer than 253 bytes")
    } else if name.starts_with('.')
        || name.ends_with('.')
        || bytes::has_pair(name.as_bytes(), b'.', b'.')
    {
        Err("the host has an empty label")
    } else {
        Ok(name)
    }
}

/// The domains above `host`, nearest first: what a wildcard could name.
pub(crate) fn parents(host: &str) -> impl Iterator<Item = &str> {
    host.match_indices('.').map(|(at, _)| &host[at + 1..])
}

/// `example.com` for `www.example.com`, and the other way round. An address, or a name of one
/// label, has none.
pub(crate) fn www_twin(host: &str) -> Option<String> {
    let bare = host.strip_prefix("www.");
    let is_domain = bare.unwrap_or(host).contains('.') && host.parse::<Ipv4Addr>().is_err();
    is_domain.then(|| bare.map_or_else(|| format!("www.{host}"), str::to_owned))
}

pub(crate) fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "[::1]") || host.parse().is_ok_and(|it: Ipv4Addr| it.is_loopback())
}

pub(crate) fn default_port(https: bool) -> u16 {
    if https { 443 } else { 80 }
}

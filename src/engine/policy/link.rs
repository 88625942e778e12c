//! Where a link on a page leads, for rewriting it.

use std::borrow::Cow;

use url::{Position, Url};

use super::compiled::Policy;
use super::decide::{Source, Verdict};
use super::target::{Target, absolute};
use super::trace::Recorder;
use crate::engine::url::host::{default_port, split_port};
use crate::engine::url::{bytes, percent, query, split_fragment};

/// How much of a URL is rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Respell {
    /// To where the policy and the map redirect it.
    Final,
    /// The same, without a fragment that a map row adds: for a URL that names a page to search
    /// engines, where a fragment has no place.
    Page,
    /// Scheme, host and port only.
    Origin,
}

impl Policy {
    /// The replacement for a link that is redirected permanently within the site. Surviving
    /// parameters and the fragment keep their bytes.
    pub(crate) fn final_url(
        &self,
        reference: &str,
        base: &Url,
        respell: Respell,
    ) -> Option<String> {
        let reference = reference.trim_ascii();
        let is_ordinary = percent::is_ordinary(reference.as_bytes());
        let (reference, fragment) =
            if is_ordinary { (reference, "") } else { split_fragment(reference) };
        let (address, written_query) =
            if is_ordinary { (reference, None) } else { query::split(reference) };
        if reference.is_empty() {
            return None;
        }
        let joined;
        let plain = split_plain(address, base)
            .filter(|(.., path)| is_ordinary || path.bytes().all(|byte| percent::PATH.has(byte)));
        let (https, authority, path) = match plain {
            Some(parts) => parts,
            None => {
                joined = base.join(address).ok()?;
                (is_https(&joined)?, joined.authority(), joined.path())
            }
        };
        if https == self.0.url.https && authority == self.authority() {
            if respell == Respell::Origin {
                return None;
            }
        } else {
            let (host, port) = split_port(authority);
            let port = if port.is_empty() { default_port(https) } else { port.parse().ok()? };
            if !self.is_linked_by(https, host.strip_suffix('.').unwrap_or(host), port) {
                return None;
            }
        }
        let target = Target { https, authority, path, query: written_query, is_navigation: true };
        let source = if respell == Respell::Origin { Source::Asset } else { Source::Link };
        let Verdict::Redirect(mut redirect) = self.resolve(target, source, &mut Recorder(None))
        else {
            return None;
        };
        if respell == Respell::Page {
            redirect.location.truncate(split_fragment(&redirect.location).0.len());
        }
        let from_root =
            redirect.location.strip_prefix(self.origin()).filter(|it| it.starts_with('/'))?;
        if !redirect.is_permanent() {
            return None;
        }
        // A plain absolute URL without query or fragment has nothing whose spelling must be kept.
        if plain.is_some()
            && !address.starts_with('/')
            && written_query.is_none()
            && fragment.is_empty()
        {
            return Some(redirect.location);
        }
        let (from_root, own_fragment) = split_fragment(from_root);
        let (new_path, new_query) = query::split(from_root);

        let written_path = path_of(address);
        let is_relative =
            written_path.is_none() && address.split('/').next().is_none_or(|it| !it.contains(':'));
        let stays_relative = is_relative
            && &base[..Position::BeforePath] == self.origin()
            && !new_path.starts_with("//");
        let mut url = String::with_capacity(redirect.location.len() + fragment.len());
        url.push_str(if stays_relative { "" } else { self.origin() });
        // A path that does not move keeps its spelling, such as unescaped Unicode.
        let is_kept =
            |it: &&str| new_path == path && (respell == Respell::Origin || !it.is_empty());
        url.push_str(written_path.filter(is_kept).unwrap_or(new_path));
        if let Some(new_query) = new_query {
            url.extend(["?", &as_written(new_query, written_query.unwrap_or_default())]);
        }
        // A browser lets the fragment of a `Location` replace the link's.
        url.push_str(if own_fragment.is_empty() { fragment } else { own_fragment });
        Some(url)
    }
}

fn is_https(url: &Url) -> Option<bool> {
    matches!(url.scheme(), "http" | "https").then(|| url.scheme() == "https")
}

/// A fast path that skips the URL parser for an absolute or root-relative address that a browser
/// would not resolve any further. Gives whether it is https, its authority and its path.
fn split_plain<'a>(address: &'a str, base: &'a Url) -> Option<(bool, &'a str, &'a str)> {
    let (https, authority, path) = if address.starts_with('/') {
        (is_https(base)?, base.authority(), address)
    } else {
        let secure = address.strip_prefix("https://");
        let rest = secure.or_else(|| address.strip_prefix("http://"))?;
        let (host, path) = rest.split_at(memchr::memchr(b'/', rest.as_bytes())?);
        let is_name = bytes::all_in(host.as_bytes(), [b'a'..=b'z', b'0'..=b'9', b'-'..=b'.']);
        (secure.is_some(), is_name.then_some(host)?, path)
    };
    let has_dots = bytes::has_pair(path.as_bytes(), b'/', b'.');
    (!authority.is_empty() && !path.starts_with("//") && !has_dots)
        .then_some((https, authority, path))
}

/// The path of an address that names a host. `None` for any other.
fn path_of(address: &str) -> Option<&str> {
    let (scheme, rest) = address.split_at(address.bytes().position(|byte| byte == b'/')?);
    let rest = rest.strip_prefix("//")?;
    let names_host = scheme.is_empty() || scheme.ends_with(':');
    let start = memchr::memchr2(b'/', b'\\', rest.as_bytes()).unwrap_or(rest.len());
    (names_host && start > 0).then(|| &rest[start..])
}

/// Gives each parameter of a `Location`, which is ASCII, the bytes that it had in the link.
fn as_written<'a>(query: &'a str, written: &str) -> Cow<'a, str> {
    if bytes::is_graphic(written.as_bytes()) {
        return query.into();
    }
    let mut rest = written.split('&');
    let restore = |piece: &'a str| {
        let mut candidates = rest.clone();
        let original = candidates.find(|it| absolute("", it, None) == piece);
        if original.is_some() {
            rest = candidates;
        }
        original.unwrap_or(piece).to_owned()
    };
    query.split('&').map(restore).collect::<Vec<_>>().join("&").into()
}

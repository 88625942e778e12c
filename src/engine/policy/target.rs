//! The URL that a request asks for.

use http::uri::PathAndQuery;
use http::{Method, StatusCode};

use crate::engine::url::host::Authority;
use crate::engine::url::{bytes, is_web_url, percent, query, split_fragment};

pub(super) const NOT_ABSOLUTE: &str = "not an absolute http or https URL";

/// A request's URL, with its bytes as sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target<'a> {
    pub(crate) https: bool,
    pub(crate) authority: &'a str,
    pub(crate) path: &'a str,
    pub(crate) query: Option<&'a str>,
    /// A GET or HEAD that is no upgrade.
    pub(crate) is_navigation: bool,
}

impl<'a> Target<'a> {
    /// Splits an absolute URL without respelling it, and refuses what the server would.
    pub(crate) fn parse(url: &'a str) -> Result<Self, &'static str> {
        let parts = split_fragment(url).0.split_once("://").filter(|_| is_web_url(url));
        let (scheme, rest) = parts.ok_or(NOT_ABSOLUTE)?;
        let https = scheme.eq_ignore_ascii_case("https");
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        Authority::parse(authority)?;
        if !target.is_empty() && PathAndQuery::try_from(target).is_err() {
            return Err("the URL is too long, or has a character that must be escaped");
        }
        let (path, query) = query::split(target);
        let path = if path.is_empty() { "/" } else { path };
        Ok(Self { https, authority, path, query, is_navigation: true })
    }

    pub(crate) fn navigates(method: &Method) -> bool {
        matches!(*method, Method::GET | Method::HEAD)
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.https { "https" } else { "http" }
    }

    /// The whole URL, in ASCII.
    pub(crate) fn url(&self) -> String {
        let (mark, query) = self.query.map_or(("", ""), |query| ("?", query));
        in_ascii([self.scheme(), "://", self.authority, self.path, mark, query].concat())
    }
}

/// Joins the parts as text, since resolving a path such as `//host` or `/\host` would leave the
/// site.
pub(super) fn absolute(origin: &str, path: &str, query: Option<&str>) -> String {
    in_ascii([origin, path, query.map_or("", |_| "?"), query.unwrap_or_default()].concat())
}

fn in_ascii(text: String) -> String {
    if bytes::is_graphic(text.as_bytes()) {
        return text;
    }
    let mut url = String::new();
    percent::push_ascii(&mut url, text.as_bytes());
    url
}

pub(super) fn is_permanent(status: StatusCode) -> bool {
    matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT)
}

/// As in a browser, a redirect's target inherits a fragment unless it has its own.
pub(crate) fn with_fragment(url: String, inherited: &str) -> String {
    if url.contains('#') { url } else { url + inherited }
}

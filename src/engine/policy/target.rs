//! The URL that a request asks for.

use http::uri::PathAndQuery;
use http::{Method, StatusCode};

use crate::engine::url::host::Authority;
use crate::engine::url::{bytes, percent, query};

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
        let (scheme, rest) = url.split_once("://").ok_or(NOT_ABSOLUTE)?;
        let https = scheme.eq_ignore_ascii_case("https");
        if !https && !scheme.eq_ignore_ascii_case("http") {
            return Err(NOT_ABSOLUTE);
        }
        let rest = rest.split('#').next().unwrap_or(rest);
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
        let scheme = if self.https { "https://" } else { "http://" };
        let (separator, query) = self.query.map_or(("", ""), |query| ("?", query));
        let url = [scheme, self.authority, self.path, separator, query].concat();
        if bytes::is_graphic(url.as_bytes()) {
            return url;
        }
        absolute("", &url, None)
    }
}

/// Joined as text: resolving `//host` or `/\host` as a reference would leave the site.
pub(super) fn absolute(origin: &str, path: &str, query: Option<&str>) -> String {
    let mut url =
        String::with_capacity(origin.len() + path.len() + query.map_or(0, |it| it.len() + 1));
    url.push_str(origin);
    percent::push_text(&mut url, path);
    if let Some(query) = query {
        url.push('?');
        percent::push_text(&mut url, query);
    }
    url
}

pub(super) fn is_permanent(status: StatusCode) -> bool {
    matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT)
}

/// As in a browser, a redirect's target inherits a fragment unless it has its own.
pub(crate) fn with_fragment(url: String, inherited: &str) -> String {
    if url.contains('#') { url } else { url + inherited }
}

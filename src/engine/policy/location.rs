//! URLs that the origin names, in a `Location` header or a canonical tag.

use url::Url;

use super::compiled::Policy;
use super::schema::InjectOn;
use super::target::{Target, absolute};
use super::trace::Recorder;
use crate::engine::url::host::{Authority, default_port, is_loopback, www_twin};
use crate::engine::url::{path, percent, query, split_fragment};

/// A `Location`, resolved as a browser would but with its query and fragment as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Located {
    pub(crate) https: bool,
    pub(crate) authority: String,
    pub(crate) path: String,
    pub(crate) query: Option<String>,
    /// Empty, or with its `#`.
    pub(crate) fragment: String,
}

impl Located {
    /// `None` unless it is an http or https URL without credentials.
    pub(crate) fn resolve(location: &[u8], base: Target<'_>) -> Option<Self> {
        let mut text = String::with_capacity(location.len());
        percent::push_ascii(&mut text, location.trim_ascii());
        let (reference, fragment) = split_fragment(&text);
        let (before_query, query) = query::split(reference);
        let origin = format!("{}://{}", base.scheme(), base.authority);
        let url = Url::parse(&absolute(&origin, base.path, None)).ok()?.join(before_query).ok()?;
        if !matches!(url.scheme(), "http" | "https") || url.authority().contains('@') {
            return None;
        }
        Some(Self {
            https: url.scheme() == "https",
            authority: url.authority().to_owned(),
            path: url.path().to_owned(),
            query: if reference.is_empty() { base.query } else { query }.map(str::to_owned),
            fragment: fragment.to_owned(),
        })
    }

    pub(crate) fn path_and_query(&self) -> String {
        absolute("", &self.path, self.query.as_deref())
    }

    pub(crate) fn target(&self) -> Target<'_> {
        let (authority, path, query) = (&self.authority, &self.path, self.query.as_deref());
        Target { https: self.https, authority, path, query, is_navigation: true }
    }
}

/// What the policy makes of one of the site's own URLs.
#[derive(Clone, Debug)]
pub(crate) struct OwnUrl {
    /// Where a GET is sent. `None` if it is served, or differs in hex case alone.
    pub(crate) redirect: Option<String>,
    pub(crate) canonical: String,
}

impl Policy {
    /// `None` for a URL on another site.
    pub(crate) fn own(&self, url: &Url) -> Option<OwnUrl> {
        if !self.owns(url) {
            return None;
        }
        let authority = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let (https, path, query) = (url.scheme() == "https", url.path(), url.query());
        let target = Target { https, authority, path, query, is_navigation: true };
        let redirect =
            self.leads_to(target).filter(|to| !percent::same_but_for_hex_case(to, &target.url()));
        let moved =
            redirect.as_ref().filter(|_| self.0.map.is_some()).and_then(|to| self.canonical_of(to));
        Some(OwnUrl { redirect, canonical: moved.unwrap_or_else(|| self.canonical(path, query)) })
    }

    /// Whether a page may get a tag that names its own canonical URL.
    pub(crate) fn may_inject(&self, path: &str, query: Option<&str>) -> bool {
        let url = self.settle(path, query, &mut Recorder(None));
        let is_content = |piece: &str| url.settings.is_content(&query::name(piece));
        let is_known = || !path::has_capitals(&url.path) && url.canonical_pieces().all(is_content);
        // A row may move the canonical URL although it spares this one, for example as its own
        // target.
        let is_moved = || {
            let canonical = url.canonical("");
            let (path, query) = query::split(&canonical);
            self.has_row(path, query)
        };
        (*url.settings.inject_on == InjectOn::All || is_known())
            && !(self.0.map.is_some() && is_moved())
    }

    /// Whether a `Location` from the origin means this site: its host, an exact alias or the
    /// origin's own address, on one of their ports. A wildcard alias does not count, since it may
    /// cover other servers.
    pub(crate) fn is_meant_by(&self, location: &Located) -> bool {
        let site = &*self.0;
        let Ok(Authority { host, port, .. }) = Authority::parse(&location.authority) else {
            return false;
        };
        let is_site = site.url.host == host || site.aliases.names_exactly(&host);
        if is_loopback(&host) {
            // On any other port, the address means the visitor's own machine, where a native app
            // waits for a login.
            let port = port.unwrap_or(default_port(location.https));
            let is_origin =
                site.upstream.as_ref().is_some_and(|it| it.port == port && is_loopback(&it.host));
            return is_origin || (is_site && port == site.url.port);
        }
        let known = || std::iter::once(&site.url).chain(&site.upstream);
        (is_site || known().any(|url| url.host == host))
            && port
                .is_none_or(|port| matches!(port, 80 | 443) || known().any(|url| url.port == port))
    }

    /// Whether a client that follows this `Location` is likely to come back to this policy.
    pub(crate) fn may_return_from(&self, location: &Located) -> bool {
        let is_twin = www_twin(self.authority()).is_some_and(|twin| twin == location.authority);
        self.is_meant_by(location)
            || self.owns_host(&location.authority)
            || (is_twin && self.redirects_unknown_hosts())
    }
}

//! The compiled policy of one site, and plain questions about it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::hosts::HostIndex;
use super::map::Map;
use super::names::{HostSet, NameSet};
use super::rules::{Rules, Settings};
use super::schema::{OtherMethods, UnknownHost};
use super::values::{BaseUrl, HostPattern};
use crate::engine::url::host::default_port;
use crate::engine::url::{path, query};

/// One site's rules for its URLs and pages. Cheap to clone.
///
/// ```
/// use canonry::Policy;
///
/// let policy = Policy::from_toml(r#"
///     [site]
///     url = "https://www.example.com"
///     aliases = ["example.com"]
///
///     [path]
///     trailing_slash = "add"
/// "#)?;
/// let decision = policy.decide(&http::Method::GET, "http://example.com/about?gclid=1");
/// assert_eq!(decision.location(), Some("https://www.example.com/about/?gclid=1"));
/// assert_eq!(decision.canonical(), Some("https://www.example.com/about/"));
/// # Ok::<(), canonry::PolicyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Policy(pub(super) Arc<Compiled>);

#[derive(Clone, Debug)]
pub(super) struct Compiled {
    pub(super) url: BaseUrl,
    /// `url` as text.
    pub(super) origin: String,
    pub(super) alias_list: Vec<HostPattern>,
    pub(super) aliases: HostSet,
    /// The hosts of all sites in one configuration, and this site's position among them.
    pub(super) neighbours: OnceLock<(Arc<HostIndex>, usize)>,
    pub(super) unknown_host: UnknownHost,
    pub(super) login_cookies: NameSet,
    /// The address of the server behind the proxy, which its redirects may leak.
    pub(super) upstream: Option<BaseUrl>,
    pub(super) rules: Rules,
    pub(super) status: StatusCode,
    pub(super) other_methods: OtherMethods,
    pub(super) cache_control: HeaderValue,
    pub(super) dry_run: bool,
    pub(super) learn: bool,
    /// The parameters that are safe to ask about; `None` without `fold`.
    pub(super) fold_params: Option<NameSet>,
    pub(super) fold_cookies: NameSet,
    pub(super) hsts: Option<HeaderValue>,
    pub(super) hsts_preload: bool,
    pub(super) map: Option<Arc<Map>>,
    pub(super) maps_ignore_case: bool,
    pub(super) fingerprint: u64,
    pub(super) map_fingerprint: u64,
    pub(super) warnings: Vec<String>,
    pub(super) serial: Serial,
}

/// A number that no other policy of this process has. A policy is copied only to be changed, so the
/// copy gets a new number.
#[derive(Debug)]
pub(super) struct Serial(u64);

impl Serial {
    pub(super) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl Clone for Serial {
    fn clone(&self) -> Self {
        Self::next()
    }
}

impl Policy {
    /// Whether both come from one reading of the same files, and so decide alike.
    #[cfg(feature = "cli")]
    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// What is allowed in the policy but probably a mistake, one line each.
    ///
    /// ```
    /// let policy = canonry::Policy::from_toml("site.url = 'https://example.com'\nquery.remove = ['id']")?;
    /// assert!(policy.warnings()[0].contains("`id`"));
    /// # Ok::<(), canonry::PolicyError>(())
    /// ```
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The canonical scheme, host and port in ASCII, without a trailing slash.
    ///
    /// ```
    /// let policy = canonry::Policy::from_toml("site.url = 'https://Bücher.example:443/'")?;
    /// assert_eq!(policy.origin(), "https://xn--bcher-kva.example");
    /// # Ok::<(), canonry::PolicyError>(())
    /// ```
    pub fn origin(&self) -> &str {
        &self.0.origin
    }

    pub(crate) fn host(&self) -> &str {
        &self.0.url.host
    }

    /// The canonical `Host` header.
    pub(crate) fn authority(&self) -> &str {
        &self.origin()[if self.is_https() { "https://" } else { "http://" }.len()..]
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.url.https
    }

    pub(crate) fn aliases(&self) -> &[HostPattern] {
        &self.0.alias_list
    }

    pub(crate) fn redirects_unknown_hosts(&self) -> bool {
        self.0.unknown_host == UnknownHost::Redirect
    }

    /// Indexes sites that are served together. From then on, a wildcard alias of one no longer
    /// covers a host that belongs to another.
    pub(crate) fn index(policies: &[&Self]) -> Arc<HostIndex> {
        let mut index = HostIndex::default();
        for it in policies {
            index.push(it.host(), it.aliases(), it.0.unknown_host != UnknownHost::Reject);
        }
        let index = Arc::new(index);
        for (position, policy) in policies.iter().enumerate() {
            policy.0.neighbours.get_or_init(|| (Arc::clone(&index), position));
        }
        index
    }

    /// The same policy and map, ready to be indexed with other sites.
    pub(crate) fn without_neighbours(&self) -> Self {
        Self(Arc::new(Compiled { neighbours: OnceLock::new(), ..Compiled::clone(&self.0) }))
    }

    /// Whether a link leads to the site's host or an exact alias, on a default port or the site's.
    /// A wildcard alias may cover servers that are not ours.
    pub(super) fn is_linked_by(&self, https: bool, host: &str, port: u16) -> bool {
        (host == self.host() || self.0.aliases.names_exactly(host))
            && (port == default_port(https) || port == self.0.url.port)
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.0.dry_run
    }

    pub(crate) fn edits_pages(&self) -> bool {
        !self.0.dry_run
    }

    /// A hash that changes whenever the policy could edit a page differently. All replicas get the
    /// same one.
    pub(crate) fn fingerprint(&self) -> u64 {
        self.0.fingerprint ^ self.0.map_fingerprint
    }

    /// Tells this policy from every other, also from itself before a reload or with another map.
    #[cfg(feature = "html")]
    pub(crate) fn serial(&self) -> u64 {
        self.0.serial.0
    }

    pub(crate) fn cache_control(&self) -> &HeaderValue {
        &self.0.cache_control
    }

    pub(crate) fn hsts(&self) -> Option<&HeaderValue> {
        self.0.hsts.as_ref()
    }

    pub(crate) fn fold_params(&self) -> Option<&NameSet> {
        self.0.fold_params.as_ref()
    }

    /// The settings for a path and query as sent.
    pub(crate) fn settings(&self, path: &str, query: Option<&str>) -> Settings<'_> {
        self.0.rules.settings(&self.0.rules.matching(&path::normalize(path), query))
    }

    /// Whether the answer to a request may show one person's own content.
    pub(crate) fn is_private(&self, headers: &HeaderMap) -> bool {
        let login = &self.0.login_cookies;
        let has_login = |field: &HeaderValue| {
            let cookies = String::from_utf8_lossy(field.as_bytes());
            cookies.split(';').any(|pair| login.contains(query::raw_name(pair).trim()))
        };
        headers.contains_key(AUTHORIZATION)
            || (!login.is_empty() && headers.get_all(COOKIE).iter().any(has_login))
    }
}

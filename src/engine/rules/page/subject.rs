//! Prepares a page for the rules: resolves its canonicals, and compares them with the policy.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::time::Duration;

use encoding_rs::UTF_8;
use url::{ParseError, Position, Url};

use super::href::{self, Slip};
use super::robots::Directives;
use crate::engine::markup::html::{Document, Entry, Kind, Obstacle, Tag, has_placeholder};
use crate::engine::policy::{HtmlMode, OwnUrl, Policy, Signals};
pub(super) use crate::engine::url::percent::same_but_for_hex_case as is_respelling;
use crate::engine::url::{key_of, query};

/// Attributes that make Google pass over a canonical tag.
const DISQUALIFYING: [&str; 4] = ["hreflang", "lang", "media", "type"];
/// Parameters that usually choose a page of a series.
pub(super) const PAGINATION: [&str; 3] = ["page", "paged", "product-page"];
/// A longer URL is invalid. No server would take it, and each URL is kept in several forms.
const MAX_URL: usize = 64 << 10;
/// Stands in for the address of a file that has none, so that relative URLs can be compared.
const NOWHERE: &str = "https://nowhere.invalid/";

/// What is known of a page besides its bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    /// Where it was fetched from.
    pub(crate) url: Option<Url>,
    /// Whether the page is a file on disk rather than a response.
    pub(crate) is_file: bool,
    /// Its canonical URL by the policy, or else `url` normalized.
    pub(crate) own_url: Option<String>,
    pub(crate) policy: Option<Policy>,
    /// `html.mode` as configured, whether or not this response is edited.
    pub(crate) mode: HtmlMode,
    /// The signals that are rewritten in this response.
    pub(crate) rewrite: Signals,
    /// Whether the request had ignored parameters other than trackers.
    pub(crate) is_variant: bool,
    /// Whether an earlier response had a canonical after `<body>` that contradicted the tag to be
    /// added.
    pub(crate) has_late_rival: bool,
    /// Whether `html.inject_on` lets `own_url` be written into the page.
    pub(crate) may_inject: bool,
    pub(crate) links: HeaderLinks,
    pub(crate) header_robots: Directives,
    pub(crate) header_refresh: Option<String>,
    /// The time since 1970. Without it, no `unavailable_after` has passed.
    pub(crate) now: Option<Duration>,
}

/// The targets of a response's `Link` headers.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeaderLinks {
    pub(crate) canonicals: Vec<String>,
    /// The language and the target of each alternate that has a language.
    pub(crate) hreflangs: Vec<(String, String)>,
    pub(crate) other_alternates: Vec<String>,
    pub(crate) shortlink: Option<String>,
}

impl Context {
    /// For a response to `path` and `query` on the policy's site.
    pub(crate) fn on_site(
        policy: &Policy,
        url: Option<Url>,
        path: &str,
        query: Option<&str>,
    ) -> Self {
        let settings = policy.settings(path, query);
        Self {
            url,
            own_url: Some(policy.canonical(path, query)),
            policy: Some(policy.clone()),
            mode: settings.html_mode(),
            is_variant: policy.is_variant(path, query),
            may_inject: policy.may_inject(path, query),
            ..Self::default()
        }
    }
}

/// Why a check stopped early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unchecked {
    Obstacle(Obstacle),
    UnknownCoding,
    /// Holds the decoder's complaint.
    Undecodable(String),
    HeldTooMuch,
    HeldTooLong,
}

/// One declaration of the canonical URL.
pub(super) struct Canonical<'a> {
    /// `None` for a `Link` header.
    pub(super) entry: Option<&'a Entry>,
    pub(super) href: Cow<'a, str>,
    /// `None` if `href` is no http or https URL, or has a slip.
    pub(super) target: Option<Target>,
    pub(super) slip: Option<Slip>,
    /// The URL that the author plainly meant, if `href` is the site's own URL without its scheme.
    pub(super) intended: Option<Target>,
    pub(super) disqualified_by: Option<&'static str>,
}

/// One hreflang link.
pub(super) struct Hreflang<'a> {
    /// `None` for a `Link` header.
    pub(super) entry: Option<&'a Entry>,
    pub(super) code: Cow<'a, str>,
    pub(super) target: Option<Target>,
}

pub(super) struct Target {
    pub(super) url: Url,
    /// Normalized and without a fragment: equal for equal URLs.
    pub(super) key: String,
    pub(super) is_relative: bool,
    /// False if it is relative to an address that is not known.
    pub(super) is_known: bool,
    /// `None` on another site, or with no policy.
    pub(super) own: Option<OwnUrl>,
}

impl Canonical<'_> {
    /// Its target. `None` if search engines would ignore this declaration even in the head.
    pub(super) fn usable(&self) -> Option<&Target> {
        self.target.as_ref().filter(|_| self.disqualified_by.is_none())
    }

    pub(super) fn counts(&self) -> bool {
        self.usable().is_some() && self.entry.is_none_or(|entry| entry.in_head)
    }

    pub(super) fn noun(&self) -> &'static str {
        if self.entry.is_some() { "the canonical tag" } else { "the canonical Link header" }
    }
}

impl Target {
    /// The URL after the policy's redirects and normalization.
    pub(super) fn settled(&self) -> &str {
        self.own.as_ref().map_or(&self.key, |own| &own.canonical)
    }

    /// What an own-site `href` should say, if it does not say so already.
    pub(super) fn policy_form(&self) -> Option<&str> {
        let own = self.own.as_ref()?;
        let is_plain = !self.is_relative && self.url.fragment().is_none() && own.redirect.is_none();
        (!is_plain || !is_respelling(&own.canonical, &self.key)).then_some(&own.canonical)
    }

    /// Its key, with the policy's spelling of hex digits, so that it can be looked up among pages.
    pub(super) fn spelled(&self) -> &str {
        let own = self.own.as_ref().map(|own| &own.canonical);
        own.filter(|own| is_respelling(own, &self.key)).unwrap_or(&self.key)
    }

    pub(super) fn redirect(&self) -> Option<&str> {
        self.own.as_ref()?.redirect.as_deref()
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        if self.is_known == other.is_known {
            return self.key == other.key;
        }
        // One of them has no known host, so the paths must decide.
        self.url[Position::BeforePath..Position::AfterQuery]
            == other.url[Position::BeforePath..Position::AfterQuery]
    }
}

pub(crate) struct Subject<'a> {
    pub(crate) document: Document<'a>,
    pub(super) context: &'a Context,
    /// The tags in source order, then the headers.
    pub(super) canonicals: Vec<Canonical<'a>>,
    pub(super) hreflangs: Vec<Hreflang<'a>>,
    /// From headers and tags, wherever those stand.
    pub(crate) robots: Directives,
    pub(super) unchecked: Option<Unchecked>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(
        document: Document<'a>,
        context: &'a Context,
        unchecked: Option<Unchecked>,
    ) -> Self {
        let unchecked = unchecked.or(document.obstacle().map(Unchecked::Obstacle));
        let robots = context.header_robots;
        let (canonicals, hreflangs) = (Vec::new(), Vec::new());
        let mut this = Self { document, context, canonicals, hreflangs, robots, unchecked };
        let base = this.base();
        for entry in document.entries() {
            let attribute = |name| document.attribute(entry.span.start, name);
            match entry.kind {
                Kind::Robots => this.robots.add(&document.value(entry)),
                Kind::Canonical => {
                    let tag = this.canonical(document.value(entry), base.as_deref());
                    let found = Tag::at(document.source, entry.span.start).pick(DISQUALIFYING);
                    let disqualified_by =
                        found.iter().position(Option::is_some).map(|at| DISQUALIFYING[at]);
                    this.canonicals.push(Canonical { entry: Some(entry), disqualified_by, ..tag });
                }
                Kind::Hreflang => {
                    let code = attribute("hreflang").map(|it| document.attribute_text(it.value));
                    let target = this.target(&document.value(entry), base.as_deref());
                    let code = code.unwrap_or_default();
                    this.hreflangs.push(Hreflang { entry: Some(entry), code, target });
                }
                _ => {}
            }
        }
        this.robots = this.robots.at(context.now);
        for href in &context.links.canonicals {
            this.canonicals.push(this.canonical(href.into(), context.url.as_ref()));
        }
        for (code, href) in &context.links.hreflangs {
            let target = this.target(href, context.url.as_ref());
            this.hreflangs.push(Hreflang { entry: None, code: code.into(), target });
        }
        this
    }

    fn canonical(&self, href: Cow<'a, str>, base: Option<&Url>) -> Canonical<'a> {
        let slip = href::slip(&href, |host| self.is_own_host(host));
        let target = slip.is_none().then(|| self.target(&href, base)).flatten();
        let intended = (slip == Some(Slip::OwnHostWithoutScheme))
            .then(|| self.target(&format!("//{}", href.trim_ascii()), self.context.url.as_ref()))
            .flatten();
        Canonical { entry: None, href, target, slip, intended, disqualified_by: None }
    }

    fn is_own_host(&self, host: &str) -> bool {
        match (&self.context.policy, &self.context.url) {
            (Some(policy), _) => policy.owns_host(host),
            (None, page) => page.as_ref().is_some_and(|page| page.host_str() == Some(host)),
        }
    }

    /// Whether nothing cut the check short.
    pub(crate) fn is_checked(&self) -> bool {
        self.unchecked.is_none()
    }

    /// Whether what was read can be trusted, even if it is not the whole page.
    pub(crate) fn is_readable(&self) -> bool {
        use Obstacle::{Ambiguous, Charset};
        !matches!(
            self.unchecked,
            Some(Unchecked::UnknownCoding | Unchecked::Obstacle(Ambiguous | Charset(_)))
        )
    }

    /// What the page's relative URLs resolve against.
    pub(crate) fn base(&self) -> Option<Cow<'a, Url>> {
        let address = self.context.url.as_ref();
        let href = self.document.base.clone().map(|value| self.document.attribute_text(value));
        let base = href.and_then(|href| self.resolve(&href, address).ok());
        let base = base.filter(|url| !matches!(url.scheme(), "data" | "javascript"));
        base.map(Cow::Owned).or(address.map(Cow::Borrowed))
    }

    /// Parses a URL as a browser would in this page, whose charset applies to the query.
    pub(crate) fn resolve(&self, href: &str, base: Option<&Url>) -> Result<Url, ParseError> {
        // Most tags name the page's own address, which has been parsed already.
        if let Some(url) = self.context.url.as_ref().filter(|url| url.as_str() == href) {
            return Ok(url.clone());
        }
        let charset = self.document.encoding.unwrap_or(UTF_8);
        let encode: &dyn Fn(&str) -> Cow<'_, [u8]> = &|text| charset.encode(text).0;
        Url::options()
            .base_url(base)
            .encoding_override((charset != UTF_8).then_some(encode))
            .parse(href)
    }

    pub(super) fn target(&self, href: &str, base: Option<&Url>) -> Option<Target> {
        if href.trim_ascii().is_empty() || href.len() > MAX_URL || has_placeholder(href) {
            return None;
        }
        let (url, is_relative) = match self.resolve(href, None) {
            Err(ParseError::RelativeUrlWithoutBase) => {
                let nowhere = Url::parse(NOWHERE).ok();
                (self.resolve(href, base.or(nowhere.as_ref())).ok()?, true)
            }
            // With the base's scheme and no slashes, as in `https:page`, a URL is still relative.
            Ok(_) if base.is_some() && !href.contains("//") => {
                (self.resolve(href, base).ok()?, true)
            }
            absolute => (absolute.ok()?, false),
        };
        if !matches!(url.scheme(), "http" | "https") {
            return None;
        }
        let key = key_of(&url);
        // A URL that may be injected is final, so the policy need not be asked again.
        let is_final =
            self.context.may_inject && self.context.own_url.as_deref() == Some(url.as_str());
        let own = self.context.policy.as_ref().and_then(|policy| {
            if is_final {
                Some(OwnUrl { redirect: None, canonical: url.as_str().to_owned() })
            } else {
                policy.own(&url)
            }
        });
        Some(Target { is_known: !key.starts_with(NOWHERE), url, key, is_relative, own })
    }

    pub(super) fn tags(&self) -> impl Iterator<Item = &Canonical<'a>> {
        self.canonicals.iter().filter(|it| it.entry.is_some())
    }

    /// The declarations that name a URL and would count if they stood in the head.
    pub(super) fn targets(&self) -> impl Iterator<Item = (&Canonical<'a>, &Target)> {
        self.canonicals.iter().filter_map(|it| Some((it, it.usable()?)))
    }

    /// Whether `target` is on the page's own site; `None` if either is unknown.
    pub(super) fn is_on_site(&self, target: &Target) -> Option<bool> {
        match (&self.context.policy, &self.context.url) {
            _ if !target.is_known => None,
            (Some(_), _) => Some(target.own.is_some()),
            (None, Some(page)) => Some(page.host() == target.url.host()),
            (None, None) => None,
        }
    }

    /// Whether `target` is known to be another page than this one, and not just a variant of it.
    pub(super) fn is_elsewhere(&self, target: &Target) -> bool {
        let Some(own) = self.context.own_url.as_deref().filter(|_| target.is_known) else {
            return false;
        };
        let (own_path, own_query) = query::split(own);
        let (path, query) = query::split(target.settled());
        let [own_pieces, pieces] =
            [own_query, query].map(|it| BTreeSet::from_iter(query::pieces(it.unwrap_or_default())));
        let policy = self.context.policy.as_ref().zip(self.context.url.as_ref());
        let settings =
            LazyCell::new(|| policy.map(|(it, url)| it.settings(url.path(), url.query())));
        let is_content = |piece| {
            let name = query::name(piece);
            PAGINATION.contains(&&*name) || settings.is_some_and(|it| it.is_content(&name))
        };
        // A URL with a filter, a sort order or a visitor's capitals is a variant, and is right to
        // name the plain page.
        !own_path.eq_ignore_ascii_case(path)
            || !pieces.is_subset(&own_pieces)
            || own_pieces.difference(&pieces).copied().any(is_content)
    }

    /// The path and query of the page's own URL.
    pub(super) fn own_target(&self) -> Option<(&'a str, Option<&'a str>)> {
        let (_, rest) = self.context.own_url.as_ref()?.split_once("://")?;
        Some(query::split(&rest[rest.find('/')?..]))
    }
}

//! Decides where a URL leads, by the host, the rules and the map.

use http::StatusCode;

use super::compiled::Policy;
use super::map::{End, Fallback, Follow, RowRef};
use super::schema::{Scope, UnknownHost};
use super::target::{Target, absolute, is_permanent};
use super::trace::{Reason, Reasons, Recorder};
use crate::engine::url::host::{Authority, default_port};

/// Android and Apple ask each host for these files, and follow no redirect.
pub(super) const APP_LINKS: [&str; 3] = [
    "/.well-known/assetlinks.json",
    "/.well-known/apple-app-site-association",
    "/apple-app-site-association",
];

/// Where a URL comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A client asks for it.
    Request,
    /// A script on another site asks for it. Its browser would block a redirect.
    CrossOrigin,
    /// The origin names it in a `Location` or a canonical tag, and means this site by it.
    Named,
    /// A client follows such a `Location`. Temporary rows of the map count too.
    Followed,
    /// A page links to it.
    Link,
    /// A page loads it. Only its scheme and host are corrected.
    Asset,
}

impl Source {
    /// Which rows of the map count.
    fn follows(self) -> Option<Follow> {
        match self {
            Self::Request | Self::Followed | Self::Link => Some(Follow::All),
            Self::Named => Some(Follow::Permanent),
            Self::CrossOrigin | Self::Asset => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Pass,
    /// The host is not this site's, so the request is passed on with the client's own `Host`.
    Foreign,
    Redirect(Redirect),
    /// A row of the map says 404 or 410. `row` is the first that was taken.
    Gone {
        status: StatusCode,
        row: RowRef,
    },
    /// The request is passed on, because the map would redirect it without end.
    Loop(RowRef),
    Reject {
        status: StatusCode,
        cause: &'static str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Redirect {
    pub(crate) status: StatusCode,
    /// Absolute and ASCII. Only a row of the map gives it a fragment, or another site.
    pub(crate) location: String,
    pub(crate) reasons: Reasons,
    /// Whether the origin may be asked where `location` leads.
    pub(crate) may_fold: bool,
    /// The first row of the map that was taken.
    pub(crate) row: Option<RowRef>,
    /// Replaces the policy's `Cache-Control`.
    pub(crate) cache_control: Option<http::HeaderValue>,
}

impl Redirect {
    pub(crate) fn is_permanent(&self) -> bool {
        is_permanent(self.status)
    }
}

impl From<Fallback> for Verdict {
    fn from(Fallback { status, location, may_fold, row, .. }: Fallback) -> Self {
        let Some(location) = location else { return Self::Gone { status, row } };
        Self::Redirect(Redirect {
            status,
            location,
            reasons: Reason::Map.into(),
            may_fold,
            row: Some(row),
            cache_control: Some(Fallback::CACHE_CONTROL),
        })
    }
}

impl Verdict {
    pub(crate) fn malformed(cause: &'static str) -> Self {
        Self::Reject { status: StatusCode::BAD_REQUEST, cause }
    }

    pub(crate) fn row(&self) -> Option<&RowRef> {
        match self {
            Self::Redirect(redirect) => redirect.row.as_ref(),
            Self::Gone { row, .. } | Self::Loop(row) => Some(row),
            _ => None,
        }
    }
}

impl Policy {
    /// What the policy makes of a request, whether or not this is a dry run.
    pub(crate) fn judge(&self, target: Target<'_>) -> Verdict {
        self.resolve(target, Source::Request, &mut Recorder(None))
    }

    /// Where one of the site's URLs finally leads, or `None` if it is served as it is. Only
    /// permanent rows within the site count, and one of them may add a fragment.
    pub(crate) fn leads_to(&self, target: Target<'_>) -> Option<String> {
        match self.resolve(target, Source::Named, &mut Recorder(None)) {
            Verdict::Redirect(redirect) => Some(redirect.location),
            _ => None,
        }
    }

    /// Like [`leads_to`](Self::leads_to), but every row counts, and the fragment is dropped.
    pub(crate) fn sends_on(&self, target: Target<'_>) -> Option<String> {
        match self.resolve(target, Source::Followed, &mut Recorder(None)) {
            Verdict::Redirect(redirect) => redirect.location.split('#').next().map(str::to_owned),
            _ => None,
        }
    }

    pub(super) fn resolve(
        &self,
        target: Target<'_>,
        source: Source,
        trace: &mut Recorder<'_>,
    ) -> Verdict {
        let site = &*self.0;
        let asked = match Authority::parse(target.authority) {
            Ok(asked) if target.path.starts_with('/') => asked,
            Ok(_) => return Verdict::malformed("the path does not start with a slash"),
            Err(cause) => return Verdict::malformed(cause),
        };
        let url = self.settle(target.path, target.query, trace);
        if let Some(verdict) = self.verdict_on_host(&asked, url.scope, source, trace) {
            return verdict;
        }
        if !url.is_final {
            return Verdict::malformed("the path repeats an index file too often");
        }

        let scope = match self.scope_for(url.scope, target.is_navigation, trace) {
            Scope::All if matches!(source, Source::CrossOrigin | Source::Asset) => Scope::Host,
            scope => scope,
        };
        if scope == Scope::Host
            && target.https
            && APP_LINKS.contains(&target.path)
            && self.owns_host(&asked.host)
        {
            trace.note("app_links", "served on each https host, since phones follow no redirect");
            return Verdict::Pass;
        }
        let mut reasons = self.origin_reasons(target, &asked, trace);
        let redirect = |status, location, reasons, may_fold: bool, row| {
            let may_fold = may_fold && site.fold_params.is_some();
            let cache_control = None;
            Verdict::Redirect(Redirect { status, location, reasons, may_fold, row, cache_control })
        };
        let status = self.status_for(target.is_navigation);
        if source == Source::Request
            && scope != Scope::None
            && self.needs_https_first(target, &asked)
        {
            trace.note("hsts", "the preload list wants https on the same host first");
            let location = absolute(&format!("https://{}", asked.host), target.path, target.query);
            return redirect(status, location, Reason::Scheme.into(), false, None);
        }

        let chain =
            source.follows().and_then(|it| self.follow_map(target, &asked.host, &url, it, trace));
        match chain.map(|chain| (chain.end, chain.first)) {
            Some((End::Moved { status, location, may_fold }, row)) => {
                reasons.insert(Reason::Map);
                return redirect(status, location, reasons, may_fold, Some(row));
            }
            Some((End::Gone(status), row)) => return Verdict::Gone { status, row },
            Some((End::Loop, row)) if source != Source::Named => {
                trace.loop_found(&row);
                return Verdict::Loop(row);
            }
            _ => {}
        }

        if scope == Scope::All {
            reasons.extend(url.reasons);
        }
        // Correcting a `Location` adds no hop, so it gets the scheme and host under any scope.
        if reasons.is_empty()
            || (scope == Scope::None && !matches!(source, Source::Named | Source::Followed))
        {
            return Verdict::Pass;
        }
        let (path, query) = match scope {
            Scope::All => (&*url.path, url.query.as_deref()),
            Scope::Host | Scope::None => (target.path, target.query),
        };
        let may_fold = target.is_navigation && scope == Scope::All && url.settings.redirects_all();
        redirect(status, absolute(self.origin(), path, query), reasons, may_fold, None)
    }

    fn needs_https_first(&self, target: Target<'_>, asked: &Authority<'_>) -> bool {
        let site = &*self.0;
        site.hsts_preload
            && !target.https
            && asked.host != site.url.host
            && site.aliases.names_exactly(&asked.host)
    }

    /// The verdict, if an unknown host or `redirect = "none"` settles it.
    fn verdict_on_host(
        &self,
        asked: &Authority<'_>,
        scope: Scope,
        source: Source,
        trace: &mut Recorder<'_>,
    ) -> Option<Verdict> {
        let is_known = self.owns_host(&asked.host);
        if matches!(source, Source::Named | Source::Followed) {
            // An exempt path is served anywhere, but visitors cannot reach the origin's own address.
            let is_origin = self.0.upstream.as_ref().is_some_and(|it| asked.port == Some(it.port));
            return (scope == Scope::None && is_known && !is_origin).then_some(Verdict::Pass);
        }
        match (self.0.unknown_host, scope) {
            (UnknownHost::Pass, _) if !is_known => {
                trace.note("unknown_host", "passed on with the client's own host");
                Some(Verdict::Foreign)
            }
            (_, Scope::None) => {
                trace
                    .note("rule", "redirect = \"none\": served as sent, under any host and scheme");
                Some(Verdict::Pass)
            }
            (UnknownHost::Reject, _) if !is_known => Some(Verdict::Reject {
                status: StatusCode::MISDIRECTED_REQUEST,
                cause: "the host is neither `site.url` nor in `site.aliases`",
            }),
            _ => None,
        }
    }

    /// Whether `host` is the canonical one or an alias.
    pub(crate) fn owns_host(&self, host: &str) -> bool {
        let is_ours = || self.0.neighbours.get().is_none_or(|(all, own)| all.find(host) == *own);
        host == self.host() || (self.0.aliases.contains(host) && is_ours())
    }

    fn origin_reasons(
        &self,
        target: Target<'_>,
        asked: &Authority<'_>,
        trace: &mut Recorder<'_>,
    ) -> Reasons {
        let site = &self.0.url;
        let mut reasons = Reasons::default();
        if target.https != site.https {
            reasons.insert(Reason::Scheme);
            trace.change(Reason::Scheme, target.scheme(), site.scheme());
        }
        if asked.host != site.host || asked.trailing_dot {
            reasons.insert(Reason::Host);
            let dot = if asked.trailing_dot { "." } else { "" };
            trace.change(Reason::Host, format_args!("{}{dot}", asked.host), &site.host);
        }
        let port = asked.port.unwrap_or(default_port(target.https));
        let both_default =
            port == default_port(target.https) && site.port == default_port(site.https);
        if port != site.port && !both_default {
            reasons.insert(Reason::Port);
            trace.change(Reason::Port, port, site.port);
        }
        reasons
    }

    pub(super) fn status_for(&self, is_navigation: bool) -> StatusCode {
        match self.0.status {
            status if is_navigation => status,
            StatusCode::FOUND | StatusCode::TEMPORARY_REDIRECT => StatusCode::TEMPORARY_REDIRECT,
            _ => StatusCode::PERMANENT_REDIRECT,
        }
    }
}

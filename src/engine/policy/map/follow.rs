//! Takes a URL through the map and the policy until it settles.

use std::borrow::Cow;

use http::StatusCode;
use smallvec::SmallVec;

use super::options::QueryMode;
use super::search::{Search, is_for_host};
use super::spelling;
use super::table::{Kind, Map, Row, RowRef};
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::schema::Scope;
use crate::engine::policy::settle::Settled;
use crate::engine::policy::target::{Target, absolute, is_permanent};
use crate::engine::policy::trace::{Reason, Recorder};
use crate::engine::url::{path, query};

/// A longer chain counts as a loop.
pub(super) const MAX_STEPS: usize = 100;
/// So does a URL that grows past what any server takes.
const MAX_URL: usize = 64 << 10;

/// Which rows are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine::policy) enum Follow {
    /// All that apply without asking the origin.
    All,
    /// The chain stops before a row that is temporary, gone or leaves the site.
    Permanent,
    /// The origin does not have the URL. The chain starts with a row for missing pages.
    Missing,
    /// As if the origin had none of the URLs on the way.
    AllMissing,
}

pub(in crate::engine::policy) struct Chain {
    /// The rows taken; never empty.
    pub(super) rows: SmallVec<[u32; 4]>,
    pub(in crate::engine::policy) first: RowRef,
    pub(in crate::engine::policy) end: End,
}

pub(in crate::engine::policy) enum End {
    Moved { status: StatusCode, location: String, may_fold: bool },
    Gone(StatusCode),
    Loop,
}

/// A row that names one URL, for checking it on the live site.
#[derive(Clone, Debug)]
pub(crate) struct LiteralRow {
    pub(crate) place: RowRef,
    /// Absolute.
    pub(crate) from: String,
    /// Absolute, as the row says it; `None` for a 404 or 410.
    pub(crate) to: Option<String>,
    pub(crate) status: StatusCode,
}

/// One URL on the way.
struct Stop<'a> {
    /// `None` on the site's own host.
    alias: Option<Cow<'a, str>>,
    path: Cow<'a, str>,
    query: Option<Cow<'a, str>>,
    /// Path and query as the policy would spell them.
    spelled: Cow<'a, str>,
    kept: Option<Cow<'a, str>>,
    /// False if the policy may not respell it, so that `spelled` is as sent.
    is_respelled: bool,
    /// What the rules allow, and the rule that says so.
    scope: Scope,
    rule: Option<usize>,
    may_fold: bool,
    /// The parameters by which the home page shows another page, such as `s` in `/?s=boots`.
    selectors: Vec<String>,
}

impl Stop<'_> {
    /// Whether the policy would give both the same URL, apart from the order of parameters.
    fn is_like(&self, other: &Stop<'_>) -> bool {
        self.readable() == other.readable()
            && spelling::params(self.kept.as_deref().unwrap_or_default(), false)
                == spelling::params(other.kept.as_deref().unwrap_or_default(), false)
    }

    fn readable(&self) -> Cow<'_, str> {
        match self.is_respelled {
            true => spelling::unescaped(Cow::Borrowed(&self.spelled)),
            false => spelling::readable(&self.spelled),
        }
    }

    fn is_settled(&self) -> bool {
        self.alias.is_none() && self.path == self.spelled && self.query == self.kept
    }
}

struct Walker<'a> {
    policy: &'a Policy,
    map: &'a Map,
    is_navigation: bool,
}

impl Policy {
    /// `None` unless a row moves the URL. `url` is `target` as the policy has settled it.
    pub(in crate::engine::policy) fn follow_map(
        &self,
        target: Target<'_>,
        host: &str,
        url: &Settled<'_>,
        follow: Follow,
        trace: &mut Recorder<'_>,
    ) -> Option<Chain> {
        let map = self.0.map.as_deref()?;
        let walker = Walker { policy: self, map, is_navigation: target.is_navigation };
        let alias = (host != self.host()).then_some(host);
        walker.walk(walker.stop(alias, target.path, target.query, url), follow, trace)
    }

    /// Whether the map moves this URL of the site, or says that it is gone.
    pub(crate) fn has_row(&self, path: &str, query: Option<&str>) -> bool {
        self.0.map.is_some() && self.follow_from(self.host(), path, query, true).is_some()
    }

    pub(super) fn follow_from(
        &self,
        host: &str,
        path: &str,
        query: Option<&str>,
        is_navigation: bool,
    ) -> Option<Chain> {
        let trace = &mut Recorder(None);
        let target = Target { https: self.is_https(), authority: host, path, query, is_navigation };
        self.follow_map(target, host, &self.settle(path, query, trace), Follow::All, trace)
    }

    pub(crate) fn map_len(&self) -> usize {
        self.0.map.as_ref().map_or(0, |map| map.len() as usize)
    }

    /// The map's literal rows, in order.
    pub(crate) fn map_rows(&self) -> impl Iterator<Item = LiteralRow> {
        let rows = self.0.map.iter().flat_map(|map| (0..map.len()).map(move |id| (map, id)));
        let names_move = |row: Row<'_>| row.traits.kind == Kind::Literal && !row.stays();
        rows.filter(move |(map, id)| names_move(map.row(*id))).map(|(map, id)| {
            let row = map.row(id);
            let site = &self.0.url;
            let origin = match row.host {
                "" => self.origin().to_owned(),
                host => format!("{}://{host}", site.scheme()),
            };
            let query = Some(row.query).filter(|it| !it.is_empty());
            let from = absolute(&origin, &path::normalize(row.path), query);
            let base = if row.to.starts_with('/') { self.origin() } else { "" };
            let to = (!row.is_gone()).then(|| [base, row.to].concat());
            LiteralRow {
                place: map.place(id),
                from,
                to,
                status: row.traits.status.unwrap_or(self.0.status),
            }
        })
    }
}

impl Walker<'_> {
    fn walk(&self, mut here: Stop<'_>, follow: Follow, trace: &mut Recorder<'_>) -> Option<Chain> {
        let (mut rows, mut fragment) = (SmallVec::new(), String::new());
        let end = |rows: SmallVec<[u32; 4]>, end| {
            Some(Chain { first: self.map.place(*rows.first()?), rows, end })
        };
        let mut steps = 0..=2 * MAX_STEPS;
        let mut passed_over = SmallVec::<[u32; 2]>::new();
        loop {
            let is_missing =
                follow == Follow::AllMissing || (follow == Follow::Missing && rows.is_empty());
            let Some((id, to)) = self.search(&here, is_missing, &passed_over) else {
                // A strict row may fit where the policy sends the visitor, which must not be a hop.
                if self.map.has_strict_rows && !here.is_settled() && steps.next().is_some() {
                    here = self.stop_at(&here.spelled, here.kept.as_deref());
                    continue;
                }
                break;
            };
            if steps.next().is_none() || rows.len() == MAX_STEPS || to.len() > MAX_URL {
                return end(rows, End::Loop);
            }
            let row = self.map.row(id);
            let stays_for_good = is_permanent(self.status_of(row)) && !row.traits.leaves_site;
            let (address, own_fragment) =
                to.split_at(memchr::memchr(b'#', to.as_bytes()).unwrap_or(to.len()));
            let (address, own_query) = query::split(address);
            let query = self.carry_query(row, own_query, here.query.as_deref());
            let next = (!row.is_gone() && !row.traits.leaves_site && !row.stays())
                .then(|| self.stop_at(address, query.as_deref()));
            let is_there =
                |next: &Stop<'_>| next.is_like(&here) && is_for_host(row, next.alias.as_deref());
            if row.stays() || next.as_ref().is_some_and(is_there) {
                if only_respells(row, &here) {
                    passed_over.push(id);
                    continue;
                }
                // The row does nothing, and no later row is tried. The policy may still respell the URL.
                if here.is_settled() {
                    break;
                }
                here = self.stop_at(&here.spelled, here.kept.as_deref());
                continue;
            }
            if follow == Follow::Permanent && !stays_for_good {
                break;
            }
            if follow == Follow::Missing && is_missing && !row.is_for_missing() {
                break;
            }
            rows.push(id);
            passed_over.clear();
            if !own_fragment.is_empty() {
                own_fragment.clone_into(&mut fragment);
            }
            if trace.0.is_some() {
                self.trace(id, &here, address, query.as_deref(), trace);
            }
            match next {
                Some(next) => here = next,
                None if row.is_gone() => return end(rows, End::Gone(self.status_of(row))),
                None => {
                    let location = absolute("", address, query.as_deref());
                    let asked = here
                        .alias
                        .as_ref()
                        .map(|host| absolute(host, &here.path, here.query.as_deref()));
                    if asked
                        .is_some_and(|it| location.split_once("://").is_some_and(|to| to.1 == it))
                    {
                        return end(rows, End::Loop);
                    }
                    let (status, location) = (self.status(&rows), location + &fragment);
                    return end(rows, End::Moved { status, location, may_fold: false });
                }
            }
        }
        if rows.is_empty() {
            return None;
        }
        let location =
            absolute(self.policy.origin(), &here.spelled, here.kept.as_deref()) + &fragment;
        let status = self.status(&rows);
        end(rows, End::Moved { status, location, may_fold: here.may_fold })
    }

    fn search(
        &self,
        here: &Stop<'_>,
        is_missing: bool,
        passed_over: &[u32],
    ) -> Option<(u32, String)> {
        let applies = |id| {
            let row = self.map.row(id);
            (self.is_navigation || row.keeps_method() || row.stays())
                && (is_missing || !row.is_for_missing())
                && !passed_over.contains(&id)
                && (here.scope == Scope::All || row.stays() || self.names_rule(id, here.rule))
                && (here.selectors.is_empty() || !self.is_for_home_only(id, &here.selectors))
        };
        if here.scope == Scope::None {
            return None;
        }
        let spelled = here.readable();
        let sent = if here.spelled == here.path {
            Cow::Borrowed(&*spelled)
        } else {
            spelling::readable(&here.path)
        };
        let (alias, query) = (here.alias.as_deref(), here.query.as_deref().unwrap_or_default());
        Search { map: self.map, alias, paths: [&sent, &spelled], query, applies: &applies }.run()
    }

    /// Whether a row's own source matches a rule, and so is meant for the URLs that it exempts.
    fn names_rule(&self, id: u32, rule: Option<usize>) -> bool {
        let (path, query) = sample(self.map, id);
        let matches = self.policy.0.rules.matching(&path::normalize(&path), Some(query));
        rule.is_some_and(|rule| matches.contains(&rule))
    }

    /// Whether a row means the home page, and none of the pages that these parameters select.
    fn is_for_home_only(&self, id: u32, selectors: &[String]) -> bool {
        let row = self.map.row(id);
        let is_for_home = match self.map.pattern(id) {
            Some(pattern) if row.traits.options.query == QueryMode::Regex => {
                pattern.regex.is_match("/")
                    && !pattern.regex.is_match("/a/")
                    && !row.path.contains('=')
            }
            Some(pattern) => pattern.is_bounded && pattern.regex.is_match("/"),
            None => row.traits.kind == Kind::Literal && row.path == "/",
        };
        let is_selector = |name: &str| selectors.iter().any(|it| it.eq_ignore_ascii_case(name));
        is_for_home && !query::pieces(row.query).any(|it| is_selector(&query::name(it)))
    }

    /// The target's own parameters, then those of the request that the row lets travel on.
    fn carry_query(&self, row: Row<'_>, own: Option<&str>, sent: Option<&str>) -> Option<String> {
        let (mode, ignore_case) = (row.traits.options.query, row.traits.ignores_case);
        let sent = sent.filter(|_| matches!(mode, QueryMode::Keep | QueryMode::Merge));
        if sent.is_none() && own.is_none() {
            return None;
        }
        let named = spelling::params(row.query, ignore_case);
        let taken = spelling::params(own.filter(|_| mode == QueryMode::Merge).unwrap_or(""), false);
        let has_name = |params: &[spelling::Param<'_>], piece: &str, ignore_case| {
            !params.is_empty() && {
                let (name, _) = spelling::param(piece, ignore_case);
                params.iter().any(|it| it.0 == name)
            }
        };
        let is_named =
            |piece: &&str| has_name(&named, piece, ignore_case) || has_name(&taken, piece, false);
        let carried = sent.into_iter().flat_map(|it| it.split('&')).filter(|it| !is_named(it));
        let pieces: SmallVec<[&str; 8]> = own.into_iter().chain(carried).collect();
        pieces.iter().any(|piece| !piece.is_empty()).then(|| pieces.join("&"))
    }

    fn stop<'u>(
        &self,
        alias: Option<&'u str>,
        path: &'u str,
        query: Option<&'u str>,
        url: &'u Settled<'_>,
    ) -> Stop<'u> {
        let is_respelled =
            self.policy.scope_for(url.scope, self.is_navigation, &mut Recorder(None)) == Scope::All;
        let (spelled, kept) =
            if is_respelled { (&*url.path, url.query.as_deref()) } else { (path, query) };
        let names = query::pieces(query.filter(|_| url.path == "/").unwrap_or("")).map(query::name);
        let selectors = names.filter(|it| url.settings.is_content(it));
        Stop {
            selectors: selectors.map(Cow::into_owned).collect(),
            alias: alias.map(Cow::Borrowed),
            path: path.into(),
            query: query.map(Cow::Borrowed),
            spelled: spelled.into(),
            kept: kept.map(Cow::Borrowed),
            is_respelled,
            scope: url.scope,
            rule: self.policy.0.rules.scope_rule(&url.matches),
            may_fold: self.is_navigation && url.settings.redirects_all(),
        }
    }

    /// `address` is a path, or a URL on an alias.
    fn stop_at(&self, address: &str, query: Option<&str>) -> Stop<'static> {
        let (alias, path) = split_alias(address);
        let url = self.policy.settle(path, query, &mut Recorder(None));
        let stop = self.stop(alias, path, query, &url);
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        Stop {
            alias: stop.alias.map(own),
            path: own(stop.path),
            query: stop.query.map(own),
            spelled: own(stop.spelled),
            kept: stop.kept.map(own),
            ..stop
        }
    }

    fn status_of(&self, row: Row<'_>) -> StatusCode {
        row.traits.status.unwrap_or(self.policy.0.status)
    }

    /// That of the first temporary row, or else of the first row.
    fn status(&self, rows: &[u32]) -> StatusCode {
        let statuses = rows.iter().map(|&id| self.status_of(self.map.row(id)));
        statuses.min_by_key(|&status| is_permanent(status)).unwrap_or(self.policy.0.status)
    }

    fn trace(
        &self,
        id: u32,
        here: &Stop<'_>,
        address: &str,
        query: Option<&str>,
        trace: &mut Recorder<'_>,
    ) {
        let row = self.map.row(id);
        let from = absolute(
            here.alias.as_deref().filter(|_| !row.host.is_empty()).unwrap_or_default(),
            &here.path,
            here.query.as_deref(),
        );
        let to = if row.is_gone() {
            self.status_of(row).to_string()
        } else {
            absolute("", address, query)
        };
        trace.change(Reason::Map, format_args!("{}: {from}", self.map.place(id)), to);
        if !row.is_gone() && !row.traits.leaves_site && self.is_navigation {
            self.policy.settle(split_alias(address).1, query, trace);
        }
    }
}

/// Whether a row such as `/Shop,/shop` has matched its own target only because spelling is ignored.
/// Unlike `/shop,/shop`, it is not meant to keep that page from later rows.
fn only_respells(row: Row<'_>, here: &Stop<'_>) -> bool {
    let is_source = |path: &str| path.trim_end_matches('/') == row.path.trim_end_matches('/');
    let to = split_alias(row.to.split(['?', '#']).next().unwrap_or_default()).1;
    row.traits.kind == Kind::Literal
        && !row.stays()
        && !is_source(&spelling::readable(to))
        && !is_source(&spelling::readable(&here.path))
        && spelling::key(row.path, true) == spelling::key(&spelling::readable(to), true)
}

pub(super) fn split_alias(address: &str) -> (Option<&str>, &str) {
    match (!address.starts_with('/')).then(|| address.split_once("://")).flatten() {
        Some((_, rest)) => {
            let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (Some(host), path)
        }
        None => (None, address),
    }
}

/// A readable path and a query that a row matches.
pub(super) fn sample(map: &Map, id: u32) -> (Cow<'_, str>, &str) {
    let row = map.row(id);
    let (path, query) = match (row.traits.kind, map.pattern(id)) {
        (Kind::Prefix, _) => return ([row.path, "/*"].concat().into(), row.query),
        (_, Some(it)) if row.traits.options.query == QueryMode::Regex => query::split(&it.sample),
        (_, Some(it)) => (it.sample.as_str(), None),
        (_, None) => (row.path, None),
    };
    let path = if path.starts_with('/') { path.into() } else { ["/", path].concat().into() };
    (path, query.unwrap_or(row.query))
}

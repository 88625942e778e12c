//! Takes a URL through the map and the policy until it settles.

use std::borrow::Cow;

use http::StatusCode;
use smallvec::SmallVec;

use super::options::QueryMode;
use super::search::{Search, is_for_host};
use super::spelling;
use super::table::{Kind, Map, RowRef, RowView};
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::schema::Scope;
use crate::engine::policy::settle::Settled;
use crate::engine::policy::target::{Target, absolute, is_permanent};
use crate::engine::policy::trace::{Reason, Recorder};
use crate::engine::url::{address_of, path, query, split_fragment};

/// A longer chain counts as a loop.
pub(super) const MAX_STEPS: usize = 100;
/// A URL that grows past this length counts as a loop too.
const MAX_URL: usize = 64 << 10;

/// Which rows are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine::policy) enum Follow {
    /// Every row that applies without asking the origin.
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

/// One URL on the way.
struct Stop {
    /// `None` on the site's own host.
    alias: Option<String>,
    path: String,
    query: Option<String>,
    /// Path and query as the policy would spell them.
    spelled: String,
    kept: Option<String>,
    /// False if the policy may not respell it, so that `spelled` is as sent.
    is_respelled: bool,
    /// What the rules allow, and the rule that says so.
    scope: Scope,
    rule: Option<usize>,
    may_fold: bool,
    /// The parameters by which the home page shows another page, such as `s` in `/?s=boots`.
    selectors: Vec<String>,
}

impl Stop {
    /// Whether the policy would give both the same URL, apart from the order of parameters.
    fn is_like(&self, other: &Stop) -> bool {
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
}

impl Walker<'_> {
    fn walk(&self, mut here: Stop, follow: Follow, trace: &mut Recorder<'_>) -> Option<Chain> {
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
                // A row with an exact slash or query may fit only the respelled URL. Trying that
                // now saves a hop.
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
            let (address, own_fragment) = split_fragment(&to);
            let (address, own_query) = query::split(address);
            let query = self.carry_query(row, own_query, here.query.as_deref());
            let next = (!row.is_gone() && !row.traits.leaves_site && !row.stays())
                .then(|| self.stop_at(address, query.as_deref()));
            let is_there =
                |next: &Stop| next.is_like(&here) && is_for_host(row, next.alias.as_deref());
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
                    let asked = |host| absolute(host, &here.path, here.query.as_deref());
                    let to = location.split_once("://").map(|it| it.1);
                    if here.alias.as_deref().is_some_and(|host| Some(&*asked(host)) == to) {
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

    fn search(&self, here: &Stop, is_missing: bool, passed_over: &[u32]) -> Option<(u32, String)> {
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

    /// Whether a row's own source matches an exempting rule, in which case the row is meant for
    /// those URLs.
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
    fn carry_query(
        &self,
        row: RowView<'_>,
        own: Option<&str>,
        sent: Option<&str>,
    ) -> Option<String> {
        let (mode, ignore_case) = (row.traits.options.query, row.traits.ignores_case);
        let sent = sent.filter(|_| matches!(mode, QueryMode::Keep | QueryMode::Merge));
        let named = spelling::params(row.query, ignore_case);
        let taken = spelling::params(own.filter(|_| mode == QueryMode::Merge).unwrap_or(""), false);
        let has_name = |params: &[spelling::Param<'_>], piece: &str, ignore_case| {
            params.iter().any(|it| it.0 == spelling::param(piece, ignore_case).0)
        };
        let is_named =
            |piece: &&str| has_name(&named, piece, ignore_case) || has_name(&taken, piece, false);
        let carried = sent.into_iter().flat_map(|it| it.split('&')).filter(|it| !is_named(it));
        let pieces: SmallVec<[&str; 8]> = own.into_iter().chain(carried).collect();
        pieces.iter().any(|piece| !piece.is_empty()).then(|| pieces.join("&"))
    }

    fn stop(
        &self,
        alias: Option<&str>,
        path: &str,
        query: Option<&str>,
        url: &Settled<'_>,
    ) -> Stop {
        let is_respelled =
            self.policy.scope_for(url.scope, self.is_navigation, &mut Recorder(None)) == Scope::All;
        let (spelled, kept) =
            if is_respelled { (&*url.path, url.query.as_deref()) } else { (path, query) };
        let names = query::pieces(query.filter(|_| url.path == "/").unwrap_or("")).map(query::name);
        let selectors = names.filter(|it| url.settings.is_content(it));
        Stop {
            selectors: selectors.map(Cow::into_owned).collect(),
            alias: alias.map(str::to_owned),
            path: path.into(),
            query: query.map(str::to_owned),
            spelled: spelled.into(),
            kept: kept.map(str::to_owned),
            is_respelled,
            scope: url.scope,
            rule: self.policy.0.rules.scope_rule(&url.matches),
            may_fold: self.is_navigation && url.settings.redirects_all(),
        }
    }

    /// `address` is a path, or a URL on an alias.
    fn stop_at(&self, address: &str, query: Option<&str>) -> Stop {
        let (alias, path) = split_alias(address);
        self.stop(alias, path, query, &self.policy.settle(path, query, &mut Recorder(None)))
    }

    fn status_of(&self, row: RowView<'_>) -> StatusCode {
        row.traits.status.unwrap_or(self.policy.0.status)
    }

    /// A chain has the status of its first temporary row, or else that of its first row.
    fn status(&self, rows: &[u32]) -> StatusCode {
        let statuses = rows.iter().map(|&id| self.status_of(self.map.row(id)));
        statuses.min_by_key(|&status| is_permanent(status)).unwrap_or(self.policy.0.status)
    }

    fn trace(
        &self,
        id: u32,
        here: &Stop,
        address: &str,
        query: Option<&str>,
        trace: &mut Recorder<'_>,
    ) {
        let row = self.map.row(id);
        let host = here.alias.as_deref().filter(|_| !row.host.is_empty());
        let from = absolute(host.unwrap_or_default(), &here.path, here.query.as_deref());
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

/// Whether a row such as `/Shop,/shop` has matched its own target only because case is ignored.
/// Unlike `/shop,/shop`, such a row is not meant to shield the page from later rows.
fn only_respells(row: RowView<'_>, here: &Stop) -> bool {
    let is_source = |path: &str| path.trim_end_matches('/') == row.path.trim_end_matches('/');
    let to = split_alias(address_of(row.to)).1;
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

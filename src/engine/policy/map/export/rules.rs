//! Turns a map into a list of rules in which the first match wins.
//!
//! A literal row's answer is found by asking the policy, so it includes every later row and step.
//! A rule that would match its own target gets a rule before it that leaves that target alone.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::chain::Chains;
use super::losses::Losses;
use super::rule::{Answer, Others, Rule, Source, note_merge, other_slash};
use crate::engine::policy::map::follow::{End, Follow};
use crate::engine::policy::map::spelling;
use crate::engine::policy::map::table::{Kind, Map};
use crate::engine::policy::trace::Recorder;
use crate::engine::policy::{Policy, QueryMode, Target};
use crate::engine::url::{address_of, path, query, split_fragment};

/// A parameter that no row names, which shows whether a visitor's parameters travel on.
const PROBE: &str = "canonry-probe=1";

/// The rules for GET and HEAD, or else those for other methods. Rules for missing pages come last.
pub(super) fn of<'a>(policy: &'a Policy, is_get: bool, losses: &mut Losses) -> Vec<Rule<'a>> {
    let Some(map) = policy.0.map.as_deref() else { return Vec::new() };
    let is_moved = |id| map.row(id).keeps_method();
    if !is_get && !(0..map.len()).any(is_moved) {
        return Vec::new();
    }
    let (chains, mut list) =
        (Chains::new(policy, map), List { policy, map, is_get, rules: Vec::new() });
    for id in (0..map.len()).filter(|&id| is_get || is_moved(id) || map.row(id).stays()) {
        let row = map.row(id);
        if row.traits.kind == Kind::Literal {
            list.add_page(id, row.path, losses);
            continue;
        }
        let pattern = match chains.rule(id, losses) {
            Ok(pattern) => pattern,
            Err(cause) => {
                losses.row(id, cause);
                continue;
            }
        };
        chains.special_pages(id).iter().for_each(|path| list.add_page(id, path, losses));
        list.add_guard(&pattern, |path| chains.matches(id, path));
        list.rules.push(pattern);
    }
    list.in_order()
}

struct List<'a> {
    policy: &'a Policy,
    map: &'a Map,
    is_get: bool,
    rules: Vec<Rule<'a>>,
}

impl<'a> List<'a> {
    /// Adds the rules for one path that a row matches, with and without its trailing slash.
    fn add_page(&mut self, id: u32, path: &str, losses: &mut Losses) {
        let row = self.map.row(id);
        let own = self.page(id, path, losses);
        let twin = other_slash(path).filter(|_| row.traits.kind == Kind::Literal);
        // A row with an exact slash takes the other form only if the policy leads that to it.
        let is_taken = |it: &Rule<'_>| it.answer != Answer::Stay || !row.traits.options.exact_slash;
        let twin = twin.and_then(|it| self.page(id, &it, losses)).filter(is_taken);
        let rules = match (own, twin) {
            (Some(own), Some(twin)) if (&own.answer, own.others) == (&twin.answer, twin.others) => {
                vec![Rule {
                    source: Source::Page { path: path.to_owned(), any_slash: true },
                    ..own
                }]
            }
            (own, twin) => own.into_iter().chain(twin).collect(),
        };
        for rule in rules {
            let key = |path: &str| spelling::key(path, rule.ignores_case).into_owned();
            self.add_guard(&rule, |target| key(target) == key(path));
            self.rules.push(rule);
        }
    }

    /// The rule for exactly this path. `None` if another row takes it.
    fn page(&self, id: u32, path: &str, losses: &mut Losses) -> Option<Rule<'a>> {
        let (policy, row) = (self.policy, self.map.row(id));
        let is_exact = row.traits.options.query == QueryMode::Exact;
        let pieces = query::pieces(row.query).chain((!is_exact).then_some(PROBE));
        let sent = Vec::from_iter(pieces).join("&");
        let (host, query) = (
            if row.host.is_empty() { policy.host() } else { row.host },
            Some(&*sent).filter(|it| !it.is_empty()),
        );
        let (sent_path, https) = (path::normalize(path), policy.is_https());
        let target =
            Target { https, authority: host, path: &sent_path, query, is_navigation: self.is_get };
        let follow = if row.is_for_missing() { Follow::Missing } else { Follow::All };
        let trace = &mut Recorder(None);
        let chain = policy.follow_map(
            target,
            host,
            &policy.settle(&sent_path, query, trace),
            follow,
            trace,
        );
        if chain.as_ref().is_some_and(|it| it.rows.first() != Some(&id)) {
            return None;
        }
        let mut others = if is_exact { Others::Refused } else { Others::Dropped };
        let answer = match chain.map(|it| it.end) {
            Some(End::Moved { status, location, .. }) => {
                let to = without_probe(&location).inspect(|_| others = Others::Kept);
                Answer::Move { status, to: to.unwrap_or(location) }
            }
            Some(End::Gone(status)) => Answer::Gone(status),
            Some(End::Loop) | None => Answer::Stay,
        };
        let (source, params) =
            (Source::Page { path: path.to_owned(), any_slash: false }, row.query.to_owned());
        let rule =
            Rule { id, row, source, ignores_case: row.traits.ignores_case, params, others, answer };
        note_merge(&rule, losses);
        Some(rule)
    }

    /// Adds a rule that leaves the target of `rule` alone, if that rule's own path `matches` it.
    fn add_guard(&mut self, rule: &Rule<'a>, matches: impl Fn(&str) -> bool) {
        let Answer::Move { to, .. } = &rule.answer else { return };
        let own = to.strip_prefix(self.policy.origin()).filter(|it| it.starts_with('/'));
        let Some(to) = own.filter(|it| address_of(it).is_ascii() && rule.row.host.is_empty())
        else {
            return;
        };
        let (path, own_query) = query::split(split_fragment(to).0);
        let (path, own_query) = (spelling::readable(path).into_owned(), own_query.unwrap_or(""));
        let [has, wanted] =
            [own_query, &rule.params].map(|it| spelling::params(it, rule.ignores_case));
        if matches(&path) && spelling::has_all(&has, &wanted) && own_query.is_ascii() {
            self.rules.push(Rule {
                source: Source::Page { path, any_slash: false },
                ignores_case: false,
                params: own_query.to_owned(),
                others: if rule.others == Others::Kept { Others::Dropped } else { Others::Refused },
                answer: Answer::Stay,
                ..rule.clone()
            });
        }
    }

    /// Puts the pages first, and the more specific of them before the others.
    fn in_order(mut self) -> Vec<Rule<'a>> {
        let key = |rule: &Rule<'_>| match &rule.source {
            Source::Page { path, .. } => {
                Some((spelling::key(path, true).into_owned(), rule.params.clone()))
            }
            Source::Pattern(_) => None,
        };
        // Where two rows differ only in case, each wins for its own spelling.
        let (mut spellings, mut exact) = (HashMap::<_, HashSet<&str>>::new(), Vec::new());
        for rule in self.rules.iter().filter(|it| it.row.traits.kind == Kind::Literal) {
            spellings.entry(key(rule)).or_default().insert(rule.row.path.trim_end_matches('/'));
        }
        for rule in self.rules.iter().filter(|it| it.ignores_case && key(it).is_some()) {
            if spellings.get(&key(rule)).is_some_and(|it| it.len() > 1) {
                exact.push(Rule { ignores_case: false, ..rule.clone() });
            }
        }
        self.rules.extend(exact);
        self.rules.sort_by_cached_key(|rule| {
            let rank = matches!(rule.source, Source::Page { .. }).then(|| {
                let params = query::pieces(&rule.params).count();
                (
                    params,
                    !rule.row.host.is_empty(),
                    rule.others == Others::Refused,
                    !rule.ignores_case,
                )
            });
            (rule.row.is_for_missing(), Reverse(rank))
        });
        let mut seen = HashSet::new();
        self.rules.retain(|it| {
            let needs = (
                it.row.host,
                it.params.clone(),
                it.others == Others::Refused,
                it.row.is_for_missing(),
            );
            seen.insert((it.source.clone(), it.ignores_case, needs))
        });
        self.rules
    }
}

/// `None` if the probe's parameter was dropped on the way.
fn without_probe(location: &str) -> Option<String> {
    let (url, fragment) = split_fragment(location);
    let rest = url.strip_suffix(PROBE)?.strip_suffix(['?', '&'])?;
    Some([rest, fragment].concat())
}

//! Faults between rows: repeated sources, loops, and rows that can never match.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::follow::{End, MAX_STEPS, sample};
use super::options::Case;
use super::spelling;
use super::table::{Kind, Map, RowRef, RowView};
use crate::engine::policy::compiled::Policy;
use crate::engine::policy::problem::Problem;
use crate::engine::policy::schema::Scope;
use crate::engine::policy::trace::Recorder;
use crate::engine::url::{path, path_of, query};

/// Each loop costs a hundred steps to find, and a few are enough to act on.
const MAX_LOOPS: usize = 100;
/// How many other rows' parameters are tried together with one row's.
const MAX_COMBINATIONS: usize = 64;

/// A map's errors and warnings. The key of each is its file.
pub(super) struct Problems {
    pub(super) list: Vec<Problem>,
    /// How many warnings, and how many errors, have been found.
    pub(super) counts: [usize; 2],
    pub(super) limit: usize,
}

impl Problems {
    pub(super) fn add(&mut self, is_error: bool, place: &RowRef, message: &str, remedy: &str) {
        let count = &mut self.counts[usize::from(is_error)];
        *count += 1;
        let (message, remedy) = match *count {
            count if count <= self.limit => (message, remedy),
            count if count - 1 == self.limit => {
                ("there are more from here on", "mend these, and check again")
            }
            _ => return,
        };
        let [key, message, remedy] = [&*place.file, message, remedy].map(str::to_owned);
        let line = place.line as usize;
        self.list.push(Problem { is_error, span: 0..0, line, key, message, remedy });
    }
}

pub(super) fn repeated(policy: &Policy, map: &Map, ids: [u32; 2], problems: &mut Problems) {
    let outcome = |row: RowView<'_>| {
        let (path, query) = query::split(row.to);
        let is_plain = row.traits.kind == Kind::Literal && path.starts_with('/');
        let path = if is_plain {
            policy.settle(path, None, &mut Recorder(None)).path.into_owned()
        } else {
            path.to_owned()
        };
        let status = row.traits.status.unwrap_or(policy.0.status);
        (path, query.map(str::to_owned), status, row.traits.options.query)
    };
    let ([first, again], [earlier, place]) =
        (ids.map(|id| map.row(id)), ids.map(|id| map.place(id)));
    // An ordered `-` row only shields URLs from later rows, so it cannot conflict with an earlier
    // one.
    if outcome(first) == outcome(again) || (again.stays() && again.traits.options.is_ordered) {
        return;
    }
    let message = format!("the same `from` has another target or status at {earlier}");
    if again.traits.is_foreign {
        problems.add(
            false,
            &place,
            &format!("this row is skipped: {message}"),
            "the first row wins",
        );
    } else {
        problems.add(true, &place, &message, "keep one of the two rows");
    }
}

pub(super) fn rows(policy: &Policy, problems: &mut Problems) {
    let Some(map) = policy.0.map.as_deref() else { return };
    let (returning, switches) = (returning(map), switches(policy));
    let mut loops = Loops { policy, map, returning, switches, seen: HashSet::new(), count: 0 };
    for id in 0..map.len() {
        let (row, (path, query)) = (map.row(id), sample(map, id));
        let path = path::normalize(&path);
        if *policy.settings(&path, Some(query)).scope == Scope::None
            && row.traits.kind != Kind::Regex
        {
            let message =
                "this row can never match: a rule says redirect = \"none\" for its source";
            problems.add(false, &map.place(id), message, "remove the row, or narrow the rule");
        } else if let Some(earlier) = covering_prefix(map, id) {
            let earlier = map.place(earlier);
            let message = format!("this row can never match: {earlier} takes all its URLs first");
            problems.add(false, &map.place(id), &message, "move this row above that one");
        } else if loops.count < MAX_LOOPS && loops.is_possible(row) {
            loops.check(id, &path, query, problems);
        }
    }
}

/// An earlier row such as `/blog/*` that leaves nothing for a row such as `/blog/old/*`.
fn covering_prefix(map: &Map, id: u32) -> Option<u32> {
    let row = map.row(id);
    let fixed = match row.traits.kind {
        Kind::Prefix => row.path,
        Kind::Template => row.path.split('{').next()?.rsplit_once('/')?.0,
        Kind::Literal | Kind::Regex => return None,
    };
    let key = spelling::key(fixed, map.ignore_case);
    let ends = key.match_indices('/').map(|(at, _)| at).chain([key.len()]);
    let keys = ends.flat_map(|end| ["", row.host].map(|host| (host, &key[..end])));
    let covers = |&other: &u32| {
        let earlier = map.row(other);
        other < id
            && earlier.query.is_empty()
            && !earlier.traits.options.is_strict()
            && (!earlier.is_for_missing() || row.is_for_missing())
            // A later row whose case fits the request better wins.
            && (earlier.traits.options.case == Case::Any
                || (fixed.starts_with(earlier.path)
                    && (earlier.traits.ignores_case || !row.traits.ignores_case)))
            && (earlier.host.is_empty() || earlier.host == row.host)
            && (earlier.keeps_method() || !row.keeps_method())
            // [`repeated`] reports two rows with the same source.
            && (earlier.path, earlier.host, earlier.query) != (row.path, row.host, row.query)
    };
    keys.flat_map(|(host, key)| map.lookup(Kind::Prefix, host, key, &[])).filter(covers).min()
}

/// The rows with parameters that could be part of a loop, by their key. A row drops the parameters
/// that it names, so to match it a second time, some target must bring them back.
fn returning(map: &Map) -> HashMap<String, Vec<u32>> {
    let rows = || (0..map.len()).map(|id| (id, map.row(id)));
    let mut found = HashMap::<_, Vec<_>>::new();
    if rows().all(|(_, row)| row.query.is_empty()) {
        return found;
    }
    let queries = rows().filter_map(|(_, row)| query::split(row.to.split('#').next()?).1);
    let supplied: HashSet<_> =
        queries.flat_map(|it| spelling::params(it, map.ignore_case)).collect();
    for (id, row) in rows().filter(|(_, row)| !row.query.is_empty()) {
        if spelling::params(row.query, map.ignore_case).iter().all(|it| supplied.contains(it)) {
            let key = spelling::key(row.path, map.ignore_case);
            found.entry(key.into_owned()).or_default().push(id);
        }
    }
    found
}

/// Queries that activate other rules, which may respell a row's target so that it matches a source.
fn switches(policy: &Policy) -> Vec<String> {
    let mut queries = Vec::new();
    for name in policy.0.rules.respelling_params().collect::<BTreeSet<_>>() {
        let with_others =
            queries.iter().take(MAX_COMBINATIONS / 8).map(|it| format!("{it}&{name}"));
        queries.extend(Vec::from_iter(with_others));
        queries.push(name);
    }
    queries
}

struct Loops<'a> {
    policy: &'a Policy,
    map: &'a Map,
    returning: HashMap<String, Vec<u32>>,
    switches: Vec<String>,
    /// The rows of the loops that have been reported.
    seen: HashSet<u32>,
    count: usize,
}

impl Loops<'_> {
    /// Whether a row could be part of a loop. This saves following the many rows whose target no
    /// row moves.
    fn is_possible(&self, row: RowView<'_>) -> bool {
        let is_plain = row.traits.kind == Kind::Literal
            && !row.keeps_method()
            && self.returning.is_empty()
            && self.switches.is_empty()
            && row.to.starts_with('/')
            && !row.to.contains(['?', '#']);
        !row.is_gone()
            && !row.stays()
            && !row.is_for_missing()
            && !row.traits.leaves_site
            && (!is_plain || self.policy.has_row(row.to, None))
    }

    /// Follows a row's source, also by POST if the row moves that. It adds the parameters of the
    /// rows on the way, since `/a?x=1&y=1` can loop where neither `/a?x=1` nor `/a?y=1` does.
    fn check(&mut self, id: u32, path: &str, query: &str, problems: &mut Problems) {
        let row = self.map.row(id);
        let host = if row.host.is_empty() { self.policy.host() } else { row.host };
        let mut query = query.to_owned();
        let mut further = Vec::from_iter(self.switches.iter().map(|it| [&query, "&", it].concat()));
        for tried in 0..MAX_COMBINATIONS {
            for is_navigation in [true].into_iter().chain(row.keeps_method().then_some(false)) {
                let sent = Some(query.as_str()).filter(|it| !it.is_empty());
                let Some(chain) = self.policy.follow_from(host, path, sent, is_navigation) else {
                    continue;
                };
                if matches!(chain.end, End::Loop) {
                    return self.report(&chain.rows, problems);
                }
                if !self.returning.is_empty() && further.len() < MAX_COMBINATIONS {
                    chain.rows.iter().for_each(|&taken| self.extend(&query, taken, &mut further));
                }
            }
            let Some(next) = further.get(tried) else { break };
            query.clone_from(next);
        }
    }

    /// Adds `query` with the parameters of each returning row at the target of `taken`.
    fn extend(&self, query: &str, taken: u32, queries: &mut Vec<String>) {
        let path = path_of(self.map.row(taken).to);
        let spelled = self.policy.settle(path, None, &mut Recorder(None)).path;
        let known = spelling::params(query, self.map.ignore_case);
        for path in [path, &spelled] {
            let readable = spelling::readable(path);
            let rows = self.returning.get(&*spelling::key(&readable, self.map.ignore_case));
            for &id in rows.into_iter().flatten().take(MAX_COMBINATIONS) {
                let more = self.map.row(id).query;
                let longer = [query, more].join("&");
                let adds_name =
                    |it: &spelling::Param<'_>| known.iter().all(|known| known.0 != it.0);
                if spelling::params(more, self.map.ignore_case).iter().any(adds_name)
                    && !queries.contains(&longer)
                {
                    queries.push(longer);
                }
            }
        }
    }

    fn report(&mut self, rows: &[u32], problems: &mut Problems) {
        // The loop starts at the first row that occurs twice.
        let start = (0..rows.len()).find(|&at| rows[at + 1..].contains(&rows[at]));
        let mut circle = rows[start.unwrap_or(0)..].to_vec();
        circle.sort_unstable();
        circle.dedup();
        if circle.iter().any(|id| self.seen.contains(id)) {
            return;
        }
        self.seen.extend(&circle);
        self.count += 1;
        let places = circle.iter().take(10).map(|&id| self.map.place(id).to_string());
        let places = Vec::from_iter(places).join(", ");
        let (message, remedy) = match (start, circle.len()) {
            (_, 1) => (
                "this row is a redirect loop: its pattern matches its own target again".to_owned(),
                "narrow the pattern, or move the pages to a path outside it",
            ),
            (Some(_), _) => (
                format!("these rows form a redirect loop: {places}"),
                "remove or change one of them",
            ),
            (None, _) => (
                format!(
                    "a redirect loop, or a chain of over {MAX_STEPS} rows, runs through {places}"
                ),
                "point these rows at the final URL",
            ),
        };
        // A request that runs into the loop goes to the origin, so the rest of an export can be used.
        let is_error = !circle.iter().all(|&id| self.map.row(id).traits.is_foreign);
        problems.add(is_error, &self.map.place(circle[0]), &message, remedy);
    }
}

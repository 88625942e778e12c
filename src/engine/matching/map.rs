//! Turns a migration's sure matches into a redirect map, and tries that map before it is trusted.

use std::collections::BTreeSet;

use http::Method;
use rustc_hash::FxHashSet;

use super::address::split;
use super::migration::Migration;
use super::patterns;
use super::verdict::Reason;
use crate::engine::policy::{MapBuilder, MapRow, Policy, PolicyError};

/// Paths are tried on this made-up site, which changes no URL by itself.
const SITE: &str = "https://match.invalid";
/// Each trial takes out all the faulty rows that it finds, so a second one seldom finds any.
const MAX_TRIALS: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct RedirectMap {
    /// `from` and `to`, and how many old URLs the pattern stands for.
    pub(crate) patterns: Vec<([String; 2], usize)>,
    pub(crate) rows: Vec<[String; 2]>,
    /// The old pages that moved and have no row, by position.
    pub(crate) undecided: Vec<usize>,
    /// The hosts that rows name in `from`. The policy must have them as aliases.
    pub(crate) aliases: BTreeSet<String>,
}

struct Move {
    old: usize,
    from: String,
    to: String,
}

/// A pattern, and the positions of the moves that it replaces.
type Pattern = ([String; 2], Vec<usize>);

impl Migration {
    /// A URL as a map's cell: a path if it is on the site, and with nothing that makes a pattern.
    pub(crate) fn cell(&self, url: &str) -> String {
        let (_, path, query) = split(url);
        let cell = match (self.hosts.is_own(url), query) {
            (false, _) => url.split('#').next().unwrap_or(url).to_owned(),
            (true, "") => format!("/{}", path.trim_start_matches('/')),
            (true, _) => format!("/{}?{query}", path.trim_start_matches('/')),
        };
        let escapes = [('*', "%2A"), ('{', "%7B"), ('}', "%7D"), ('"', "%22"), (' ', "%20")];
        escapes.into_iter().fold(cell, |cell, (sign, escape)| cell.replace(sign, escape))
    }

    /// The map sends each old URL with a sure match to it. It moves no page of the new site, and
    /// its patterns move no old URL that is undecided.
    pub(crate) fn map(&self) -> Result<RedirectMap, PolicyError> {
        let (mut map, mut moves) = (RedirectMap::default(), Vec::new());
        let mut seen = FxHashSet::default();
        for (old, (page, found)) in self.old.iter().zip(&self.matches).enumerate() {
            if found.reason == Reason::Exists || !seen.insert(self.hosts.place(page.url())) {
                continue;
            }
            match found.to.filter(|_| found.is_sure) {
                Some(to) => {
                    let [from, to] = [page, &self.new[to]].map(|it| self.cell(it.url()));
                    moves.push(Move { old, from, to });
                }
                None => map.undecided.push(old),
            }
        }
        let foreign = moves.iter().filter(|it| !it.from.starts_with('/'));
        map.aliases = foreign
            .filter_map(|it| url::Host::parse(host(&it.from)).ok())
            .map(|it| it.to_string())
            .collect();
        let aliases = Vec::from_iter(&map.aliases);
        let site = Policy::from_toml(&format!("site.url = '{SITE}'\nsite.aliases = {aliases:?}"))?;
        let live: Vec<_> = self.new.iter().map(|page| self.cell(page.url())).collect();

        for trial in 1.. {
            let faulty = faulty_moves(&site, &moves, &live);
            if faulty.is_empty() {
                break;
            }
            let mut at = 0..;
            let is_faulty = |_: &mut Move| {
                at.next().is_some_and(|it| faulty.contains(&it)) || trial == MAX_TRIALS
            };
            map.undecided.extend(moves.extract_if(.., is_faulty).map(|it| it.old));
        }
        map.undecided.sort_unstable();

        let undecided: Vec<_> =
            map.undecided.iter().map(|&it| self.cell(self.old[it].url())).collect();
        let patterns = sound_patterns(&site, &moves, &live, &undecided);
        map.rows = literal_rows(&moves, &patterns).map(|it| it.map(str::to_owned)).collect();
        map.patterns = patterns.into_iter().map(|(cells, rows)| (cells, rows.len())).collect();
        Ok(map)
    }
}

fn host(url: &str) -> &str {
    url.split(['/', '?']).nth(2).and_then(|it| it.split(':').next()).unwrap_or_default()
}

/// The moves whose literal rows a map refuses, or follows elsewhere, or applies to a live page.
fn faulty_moves(site: &Policy, moves: &[Move], live: &[String]) -> FxHashSet<usize> {
    let (policy, mut faulty) = load(site, literal_rows(moves, &[]));
    if faulty.is_empty() {
        faulty.extend((0..moves.len()).filter(|&at| !leads_right(&policy, &moves[at])));
        // A row also matches its path with further parameters, or with another trailing slash.
        let path = |url: &str| split(url).1.trim_end_matches('/').to_owned();
        let hidden = live.iter().filter(|it| it.starts_with('/') && answer(&policy, it).is_some());
        let hidden: FxHashSet<_> = hidden.map(|it| path(it)).collect();
        faulty.extend((0..moves.len()).filter(|&at| hidden.contains(&path(&moves[at].from))));
    }
    faulty
}

/// The patterns with which the map gives the very answers that it gives with literal rows alone.
fn sound_patterns(
    site: &Policy,
    moves: &[Move],
    live: &[String],
    undecided: &[String],
) -> Vec<Pattern> {
    let pairs: Vec<_> = moves.iter().map(|it| (it.from.as_str(), it.to.as_str())).collect();
    let untouched = || live.iter().chain(undecided);
    let mut patterns = patterns::choose(&pairs, untouched().map(|url| split(url).1));
    patterns.truncate(crate::engine::policy::MAX_PATTERNS / 2);
    for _ in 0..MAX_TRIALS {
        if patterns.is_empty() {
            break;
        }
        let cells = patterns.iter().map(|(cells, _)| cells.each_ref().map(String::as_str));
        let (policy, refused) = load(site, cells.chain(literal_rows(moves, &patterns)));
        let (count, mut at) = (patterns.len(), 0..);
        patterns.retain(|(_, rows)| {
            at.next().is_some_and(|it| !refused.contains(&it))
                && (!refused.is_empty() || rows.iter().all(|&it| leads_right(&policy, &moves[it])))
        });
        if patterns.len() == count {
            let (literal, _) = load(site, literal_rows(moves, &[]));
            let is_sound = refused.is_empty()
                && moves.iter().all(|it| leads_right(&policy, it))
                && untouched().all(|url| answer(&policy, url) == answer(&literal, url));
            return if is_sound { patterns } else { Vec::new() };
        }
    }
    Vec::new()
}

fn literal_rows<'a>(
    moves: &'a [Move],
    patterns: &[Pattern],
) -> impl Iterator<Item = [&'a str; 2]> + use<'a> {
    let replaced: FxHashSet<_> = patterns.iter().flat_map(|it| it.1.iter().copied()).collect();
    let kept = moves.iter().enumerate().filter(move |(at, _)| !replaced.contains(at));
    kept.map(|(_, it)| [it.from.as_str(), it.to.as_str()])
}

/// The site with these rows, and the positions of those that `check` would object to.
fn load<'a>(site: &Policy, rows: impl Iterator<Item = [&'a str; 2]>) -> (Policy, FxHashSet<usize>) {
    let mut builder = MapBuilder::new(site).listing_all_faults();
    builder.start_file("match");
    (1..).zip(rows).for_each(|(line, [from, to])| builder.add(line, &MapRow::new(from, to)));
    let (policy, problems) = builder.finish();
    let errors = problems.iter().filter(|it| it.is_error);
    (policy, errors.filter_map(|it| it.line.checked_sub(1)).collect())
}

fn leads_right(policy: &Policy, Move { from, to, .. }: &Move) -> bool {
    let decoded = |url: &str| percent_encoding::percent_decode_str(url).collect::<Vec<_>>();
    answer(policy, from).is_some_and(|it| decoded(&it) == decoded(&whole(to)))
}

/// Where a browser that asks for a cell's URL is sent, if that is more than a respelling.
fn answer(policy: &Policy, cell: &str) -> Option<String> {
    let url = whole(cell);
    let location = policy.decide(&Method::GET, &url).location()?.to_owned();
    (crate::engine::url::key(&location) != url).then_some(location)
}

fn whole(cell: &str) -> String {
    crate::engine::url::key(&[if cell.starts_with('/') { SITE } else { "" }, cell].concat())
}

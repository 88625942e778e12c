//! Finds the row for one URL.

use std::borrow::Cow;
use std::cmp::Reverse;

use smallvec::SmallVec;

use super::fill::fill;
use super::index::param_text;
use super::options::{Case, QueryMode};
use super::pattern::Pattern;
use super::spelling::{self, Param};
use super::table::{Kind, Map, RowView};
use crate::engine::url::host::www_twin;
use crate::engine::url::path;

pub(super) struct Search<'a> {
    pub(super) map: &'a Map,
    /// `None` on the site's own host.
    pub(super) alias: Option<&'a str>,
    /// The path in readable form: as it was sent, and as the policy would spell it.
    pub(super) paths: [&'a str; 2],
    pub(super) query: &'a str,
    pub(super) applies: &'a dyn Fn(u32) -> bool,
}

/// The form of the path that a pattern matches, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    AsSent,
    Respelled,
    OtherSlash,
}

/// A prefix or pattern that matches.
struct Match<'a> {
    id: u32,
    to: String,
    form: Form,
    /// The text that it matches.
    subject: Cow<'a, str>,
}

impl<'a> Search<'a> {
    /// The row that wins, and its target with the captured text filled in.
    pub(super) fn run(&self) -> Option<(u32, String)> {
        let key = |path| spelling::key(path, self.map.ignore_case);
        let sent = key(self.paths[0]);
        let spelled = (self.paths[1] != self.paths[0]).then(|| key(self.paths[1]));
        let keys = match &spelled {
            Some(spelled) if *spelled != sent => &[&*sent, spelled][..],
            _ => &[&*sent],
        };
        let params = spelling::params(self.query, self.map.ignore_case);
        let Some(id) = self.literal(keys, &params) else {
            return self.pattern(keys, &params, u32::MAX);
        };
        let row = self.map.row(id);
        let earlier = row.traits.options.is_ordered.then(|| self.pattern(keys, &params, id));
        earlier.flatten().or_else(|| Some((id, row.to.to_owned())))
    }

    /// The hosts under which a fitting row could be listed.
    fn hosts(&self) -> impl Iterator<Item = &str> {
        self.alias.filter(|_| self.map.has_hosts).into_iter().chain([""])
    }

    /// The forms of the path that a row is compared with.
    fn paths_for(&self, row: RowView<'_>) -> &[&'a str] {
        let is_one = row.traits.options.exact_slash || self.paths[0] == self.paths[1];
        &self.paths[..if is_one { 1 } else { 2 }]
    }

    /// Whether the row's host, parameters and conditions fit. The path is not compared here.
    fn fits(&self, id: u32, row: RowView<'_>, params: &[Param<'_>]) -> bool {
        let ignore_case = row.traits.ignores_case;
        let own = (ignore_case != self.map.ignore_case)
            .then(|| spelling::params(self.query, ignore_case));
        let params = own.as_deref().unwrap_or(params);
        let wanted = spelling::params(row.query, ignore_case);
        is_for_host(row, self.alias)
            && spelling::has_all(params, &wanted)
            && (row.traits.options.query != QueryMode::Exact || params.len() == wanted.len())
            && (self.applies)(id)
    }

    /// Whether a literal row that shares the path's key also agrees in the case and slash that it
    /// asks for.
    fn is_spelled_as_asked(&self, row: RowView<'_>) -> bool {
        let (ignore_case, exact_slash) = (row.traits.ignores_case, row.traits.options.exact_slash);
        let agrees = |path: &&str| {
            spelling::key(row.path, ignore_case) == spelling::key(path, ignore_case)
                && (!exact_slash || row.path.ends_with('/') == path.ends_with('/'))
        };
        (ignore_case == self.map.ignore_case && !exact_slash)
            || self.paths_for(row).iter().any(agrees)
    }

    fn literal(&self, keys: &[&str], params: &[Param<'_>]) -> Option<u32> {
        let mut found = SmallVec::<[u32; 4]>::new();
        for choice in self.map.choices(params) {
            for (host, key) in self.hosts().flat_map(|host| keys.iter().map(move |key| (host, key)))
            {
                found.extend(self.map.lookup(Kind::Literal, host, key, &choice).filter(|&id| {
                    let row = self.map.row(id);
                    self.is_spelled_as_asked(row) && self.fits(id, row, params)
                }));
            }
        }
        if let [only] = found[..] {
            return Some(only);
        }
        let first = *found.iter().min()?;
        found.retain(|id| *id == first || !self.map.row(*id).traits.options.is_ordered);
        found.into_iter().max_by_key(|&id| self.rank(id))
    }

    /// More parameters win, then the host itself, then the nearest spelling, then the first row.
    fn rank(&self, id: u32) -> impl Ord {
        let (row, [sent, spelled]) = (self.map.row(id), self.paths);
        let is_like = |path, ignore_case| {
            spelling::key(row.path, ignore_case) == spelling::key(path, ignore_case)
        };
        let wanted = spelling::params(row.query, false);
        let host = (Some(row.host) == self.alias, !row.host.is_empty());
        let path = (
            row.path == sent,
            is_like(sent, self.map.ignore_case),
            row.path == spelled,
            is_like(sent, false),
        );
        let is_same_case = spelling::has_all(&spelling::params(self.query, false), &wanted);
        (wanted.len(), host, path, is_same_case, Reverse(id))
    }

    /// Picks among the prefixes and patterns before row `end`. The first that fits the path as sent
    /// wins. Failing that, the right case wins, then the nearest form, then the first row.
    fn pattern(&self, keys: &[&str], params: &[Param<'_>], end: u32) -> Option<(u32, String)> {
        let mut candidates = self.candidates(keys, params);
        candidates.retain(|id| *id < end);
        let mut matches = candidates.iter().filter_map(|&id| {
            let row = self.map.row(id);
            self.try_row(id, row).filter(|_| self.fits(id, row, params))
        });
        let mut best = matches.next()?;
        if candidates.last() == Some(&best.id) {
            return Some((best.id, best.to));
        }
        let distance = |it: &Match<'_>| (!self.has_right_case(it), it.form);
        let mut least = distance(&best);
        while least != (false, Form::AsSent) || self.has_other_slash(best.id) {
            let Some(next) = matches.next() else { break };
            let own = distance(&next);
            if own < least || (own == least && self.is_better_twin(next.id, best.id)) {
                (best, least) = (next, own);
            }
        }
        Some((best.id, best.to))
    }

    /// The prefixes and patterns that could match, in order.
    fn candidates(&self, keys: &[&str], params: &[Param<'_>]) -> SmallVec<[u32; 8]> {
        let mut candidates = SmallVec::new();
        for key in keys {
            if let Some(depth) = self.map.prefix_depth {
                for choice in self.map.choices(params) {
                    let ends = key.match_indices('/').map(|(at, _)| at).chain([key.len()]);
                    for end in ends.take(depth + 1) {
                        let rows = |host| self.map.lookup(Kind::Prefix, host, &key[..end], &choice);
                        candidates.extend(self.hosts().flat_map(rows));
                    }
                }
            }
            if let Some(index) = &self.map.pattern_index {
                let mut text = [&spelling::lowercase(Cow::Borrowed(key)), "/"].concat();
                if self.map.has_strict_rows && !self.query.is_empty() {
                    text.extend([&spelling::key(&["?", self.query].concat(), true), "/"]);
                }
                if self.map.has_template_params {
                    text.extend(params.iter().map(param_text));
                }
                index.candidates(&text, &mut candidates);
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }

    /// Whether the row would match if the policy did not ignore case.
    fn has_right_case(&self, found: &Match<'_>) -> bool {
        let row = self.map.row(found.id);
        if !row.traits.ignores_case || row.traits.options.case == Case::Any {
            return true;
        }
        match self.map.pattern(found.id) {
            Some(pattern) => pattern.matches_in_case(&spelling::plain(&found.subject)),
            None => below(row, &found.subject, false).is_some(),
        }
    }

    /// Whether this is a row with names, which ends in a slash where the request does not, or the
    /// other way round.
    fn has_other_slash(&self, id: u32) -> bool {
        let row = self.map.row(id);
        row.traits.kind == Kind::Template && row.path.ends_with('/') != self.paths[0].ends_with('/')
    }

    /// Whether two rows differ only in their slash, as `/a/{x}` and `/a/{y}/` do, and `id` has the
    /// request's.
    fn is_better_twin(&self, id: u32, other: u32) -> bool {
        let sample = |id| self.map.pattern(id).map(|it| it.sample.trim_end_matches('/'));
        self.has_other_slash(other) && !self.has_other_slash(id) && sample(id) == sample(other)
    }

    fn try_row(&self, id: u32, row: RowView<'_>) -> Option<Match<'a>> {
        let pattern = self.map.pattern(id);
        let attempt = |path: Cow<'a, str>, form| {
            let subject = match row.traits.options.query {
                QueryMode::Regex if !self.query.is_empty() => {
                    [&path, "?", self.query].concat().into()
                }
                _ => path,
            };
            let to = match pattern {
                Some(pattern) => target(row, pattern, &subject)?,
                None => {
                    let end = below(row, &subject, row.traits.ignores_case)?;
                    let rest = (end < subject.len()).then(|| end + 1..subject.len());
                    fill(row, &subject, |_| rest.clone())?
                }
            };
            Some(Match { id, to, form, subject })
        };
        let paths = || self.paths_for(row).iter().copied().zip([Form::AsSent, Form::Respelled]);
        // Trailing and repeated slashes are ignored, unless the pattern asks for them.
        let direct = paths().find_map(|(path, form)| {
            let merged = path::merge_slashes(path);
            let has_repeats = merged != path && pattern.is_some();
            attempt(merged, form).or_else(|| has_repeats.then(|| attempt(path.into(), form))?)
        });
        if direct.is_some() || row.traits.options.exact_slash || pattern.is_none() {
            return direct;
        }
        paths().find_map(|(path, _)| {
            let merged = Some(path::merge_slashes(path)).filter(|it| it != "/")?;
            let toggled =
                merged.strip_suffix('/').map_or_else(|| [&merged, "/"].concat(), str::to_owned);
            // A row that only adds or drops the slash must not keep its own result from later rows.
            attempt(toggled.into(), Form::OtherSlash)
                .filter(|it| spelling::readable(&it.to) != merged)
        })
    }
}

/// Where a row's prefix ends in `path`, if that is below it.
fn below(row: RowView<'_>, path: &str, ignore_case: bool) -> Option<usize> {
    let prefix = spelling::key(row.path, ignore_case);
    let slash = path.match_indices('/').nth(prefix.matches('/').count()).map(|it| it.0);
    let end = slash.or((!row.traits.options.exact_slash).then_some(path.len()))?;
    (spelling::key(&path[..end], ignore_case) == prefix).then_some(end)
}

/// The row's target, if its pattern matches. Captured punctuation stays escaped as it was sent.
fn target(row: RowView<'_>, pattern: &Pattern, subject: &str) -> Option<String> {
    let attempt = |subject: &str| {
        let plain = spelling::without_escaped_punctuation(subject);
        let mut slots = SmallVec::<[_; 8]>::from_elem(None, pattern.regex.groups().slot_len());
        pattern.regex.search(&plain, &mut slots).then_some(())?;
        let at = |slot: usize| {
            let at = slots.get(slot).copied()??.get();
            let is_same = plain.len() == subject.len();
            Some(if is_same { at } else { spelling::offset_in(subject, &plain, at) })
        };
        fill(row, subject, |group| Some(at(group * 2)?..at(group * 2 + 1)?))
    };
    attempt(subject).or_else(|| match spelling::composed(subject.into()) {
        Cow::Owned(composed) => attempt(&composed),
        Cow::Borrowed(_) => None,
    })
}

pub(super) fn is_for_host(row: RowView<'_>, alias: Option<&str>) -> bool {
    let is_named =
        |alias: &str| row.host == alias || www_twin(row.host).is_some_and(|it| it == alias);
    row.host.is_empty() || alias.is_some_and(is_named)
}

//! Works out where a row with a pattern finally leads.
//!
//! Its target has gaps for captured text, so the policy is asked about a made-up URL that has a
//! word of its own in each gap.

use http::StatusCode;
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind, Look};

use super::losses::Losses;
use super::rule::{Answer, Others, Rule, Source, note_merge};
use crate::engine::policy::map::fill::{group_mark, marked_group};
use crate::engine::policy::map::follow::{Chain, End};
use crate::engine::policy::map::regex::Regex;
use crate::engine::policy::map::spelling;
use crate::engine::policy::map::table::{Kind, Map, RowView};
use crate::engine::policy::target::is_permanent;
use crate::engine::policy::trace::Recorder;
use crate::engine::policy::{Policy, QueryMode};
use crate::engine::url::{address_of, path, split_fragment, split_origin};

/// How many rows such as `/a/*,/b/*` are joined into one redirect.
const MAX_JOINED: usize = 10;
/// How many of the literal rows below a folder's target get a one-hop rule under the old folder.
const MAX_SPECIAL_PAGES: usize = 100;

pub(super) struct Chains<'a> {
    policy: &'a Policy,
    map: &'a Map,
    /// How the paths of each row can start, in lower case, sorted.
    starts: Vec<(String, u32)>,
}

impl<'a> Chains<'a> {
    pub(super) fn new(policy: &'a Policy, map: &'a Map) -> Self {
        let mut starts = Vec::new();
        for id in (0..map.len()).filter(|&id| !map.row(id).is_for_missing()) {
            let own = match (map.row(id), map.pattern(id)) {
                (_, Some(pattern)) => starts_of(&pattern.text),
                (row, None) if row.traits.kind == Kind::Prefix => vec![[row.path, "/"].concat()],
                (row, None) => vec![row.path.to_owned()],
            };
            starts.extend(own.iter().map(|it| (it.to_lowercase(), id)));
        }
        starts.sort_unstable();
        Self { policy, map, starts }
    }

    /// The rule for a prefix, template or regular expression. The error tells why there is none.
    pub(super) fn rule(&self, id: u32, losses: &mut Losses) -> Result<Rule<'a>, &'static str> {
        let row = self.map.row(id);
        let others = match row.traits.options.query {
            QueryMode::Keep | QueryMode::Merge => Others::Kept,
            QueryMode::Drop => Others::Dropped,
            QueryMode::Exact => Others::Refused,
            QueryMode::Regex => Others::InPattern,
        };
        let (source, params) = (Source::Pattern(self.regex_text(id)), row.query.to_owned());
        let answer = self.answer(id, losses);
        let mut rule =
            Rule { id, row, source, ignores_case: row.traits.ignores_case, params, others, answer };
        note_merge(&rule, losses);
        // canonry stops at a URL that is its own target, but a server would redirect it for ever.
        if let Answer::Move { to, .. } = &rule.answer
            && let Some(path) = to.strip_prefix(self.policy.origin()).map(address_of)
            && (!path.is_ascii()
                && row.host.is_empty()
                && row.query.is_empty()
                && !row.is_for_missing())
        {
            let path = spelling::readable(&with_words(path)).into_owned();
            if self.matches(id, &path) {
                if Regex::new(&self.regex_text(id), false).is_ok_and(|it| it.is_match(&path)) {
                    return Err(
                        "it matches its own targets, so the server would redirect in a loop",
                    );
                }
                rule.ignores_case = false;
                losses.part(
                    id,
                    "it matches only in its own letter case, since it would otherwise loop",
                );
            }
        }
        Ok(rule)
    }

    fn regex_text(&self, id: u32) -> String {
        let below =
            || format!("^{}/(.*)$", regex_syntax::escape(&spelling::plain(self.map.row(id).path)));
        self.map.pattern(id).map_or_else(below, |it| it.text.clone())
    }

    /// Whether a row's pattern or prefix takes a readable path.
    pub(super) fn matches(&self, id: u32, path: &str) -> bool {
        let row = self.map.row(id);
        let key = |path: &str| spelling::key(path, row.traits.ignores_case).into_owned() + "/";
        match self.map.pattern(id) {
            Some(pattern) => pattern.regex.is_match(&spelling::plain(path)),
            None => key(path).starts_with(&key(row.path)),
        }
    }

    /// The paths of a prefix that need rules of their own: the folder without its slash, and those
    /// whose target a literal row moves on.
    pub(super) fn special_pages(&self, id: u32) -> Vec<String> {
        let row = self.map.row(id);
        if row.traits.kind != Kind::Prefix {
            return Vec::new();
        }
        let bare =
            (!row.path.is_empty() && !row.traits.options.exact_slash).then(|| row.path.to_owned());
        let folder = row
            .to
            .strip_suffix(group_mark(1))
            .filter(|it| it.starts_with('/') && it.ends_with('/'));
        let mut pages = Vec::from_iter(bare);
        if let Some(folder) = folder.map(spelling::readable) {
            for other in self.rivals(&folder).take(MAX_SPECIAL_PAGES).map(|it| self.map.row(it)) {
                let rest = other
                    .path
                    .strip_prefix(&*folder)
                    .filter(|_| other.traits.kind == Kind::Literal);
                let rest = rest
                    .map(|it| it.trim_end_matches('/'))
                    .filter(|it| !it.is_empty() && other.query.is_empty());
                pages.extend(
                    rest.into_iter()
                        .flat_map(|it| ["", "/"].map(|end| [row.path, "/", it, end].concat())),
                );
            }
        }
        pages
    }

    /// The rows that could match a path that starts with `start`.
    fn rivals(&self, start: &str) -> impl Iterator<Item = u32> + use<'_, 'a> {
        let start = start.to_lowercase();
        let from = |text: &str| &self.starts[self.starts.partition_point(|it| *it.0 < *text)..];
        let same = |end: usize| {
            let rest = from(&start[..end]);
            &rest[..rest.partition_point(|it| it.0 == start[..end])]
        };
        let shorter: Vec<_> = start.char_indices().map(|it| same(it.0)).collect();
        let shorter = shorter.into_iter().flatten().map(|it| it.1);
        let shorter = shorter.filter(|&id| self.map.row(id).traits.kind != Kind::Literal);
        let longer = from(&start).iter().take_while(move |it| it.0.starts_with(&start));
        shorter.chain(longer.map(|it| it.1))
    }

    fn answer(&self, id: u32, losses: &mut Losses) -> Answer {
        let (policy, row) = (self.policy, self.map.row(id));
        let mut status = row.traits.status.unwrap_or(policy.0.status);
        if row.stays() || row.is_gone() {
            return if row.stays() { Answer::Stay } else { Answer::Gone(status) };
        }
        let to = self.without_doubled_slashes(id);
        if row.traits.leaves_site {
            return Answer::Move { status, to };
        }
        let (address, rest) = to.split_at(address_of(&to).len());
        // A target may start with a group that holds its first slash.
        let mut path = split_origin(address)
            .filter(|_| address.starts_with("http"))
            .map_or(address, |it| it.1)
            .to_owned();
        for _ in 0..MAX_JOINED {
            let Some((next, moved)) = self.only_next_row(&path) else { break };
            (path, status) = (moved, joined(status, next.traits.status.unwrap_or(policy.0.status)));
        }
        let made_up = with_words(&path);
        let own_query = split_fragment(rest).0.strip_prefix('?').map(with_words);
        let onward = policy.follow_from(policy.host(), &made_up, own_query.as_deref(), true);
        if let Some(chain) = onward.filter(|it| it.rows.first() != Some(&id)) {
            match fixed_end(chain, status, self.map).filter(|_| path.is_ascii() && rest.is_empty())
            {
                Some(answer) => return answer,
                None => losses
                    .part(id, "another row moves its target on, which takes a second redirect"),
            }
        }
        let url = policy.settle(&made_up, None, &mut Recorder(None));
        let mut settled = with_marks(&url.path, &path);
        // The trailing slash after captured text depends on that text, so it is left as written.
        if !path::last_segment(&path).is_ascii() {
            settled.truncate(settled.trim_end_matches('/').len());
        }
        Answer::Move { status, to: [policy.origin(), &settled, rest].concat() }
    }

    /// If a plain row such as `/b/*,/c/*` is the only one for these paths, that row and their new form.
    fn only_next_row(&self, path: &str) -> Option<(RowView<'a>, String)> {
        let fixed = &path[..path.find(|it: char| !it.is_ascii())?];
        let mut rivals = self.rivals(&spelling::readable(fixed));
        let (next, None) = (self.map.row(rivals.next()?), rivals.next()) else { return None };
        let rest = path.strip_prefix(next.path)?.strip_prefix('/')?;
        let folder = next
            .to
            .strip_suffix(group_mark(1))
            .filter(|it| it.starts_with('/') && !it.contains(['?', '#']))?;
        let is_plain = next.traits.kind == Kind::Prefix
            && next.traits.options.query == QueryMode::Keep
            && next.host.is_empty()
            && next.query.is_empty()
            && folder.is_ascii();
        is_plain.then(|| (next, [folder, rest].concat()))
    }

    /// A target without the slash before a group that brings its own, as in `^(/a.*)` and `/$1`.
    fn without_doubled_slashes(&self, id: u32) -> String {
        let mut to = self.map.row(id).to.to_owned();
        let Some(pattern) = self.map.pattern(id) else { return to };
        let groups = pattern.regex.captures(&pattern.sample);
        let root = split_origin(&to).map_or(0, |it| it.0.len());
        let is_alias = root > 0 && !self.map.row(id).traits.leaves_site;
        for (group, span) in groups.iter().enumerate() {
            let (mark, has_slash) = (
                group_mark(group),
                span.is_some_and(|it| pattern.sample[it.range()].starts_with('/')),
            );
            let Some(at) = to.find(&format!("/{mark}")).filter(|_| has_slash) else { continue };
            // Without the slash after the host, other text could become a part of the host.
            if at > root
                || (!is_alias && keeps_host(&pattern.text, group, &to[at + 1 + mark.len_utf8()..]))
            {
                to.remove(at);
            }
        }
        to
    }
}

/// Every path that a pattern matches starts with one of these.
fn starts_of(pattern: &str) -> Vec<String> {
    // With all of Unicode's digits there would be too many to list.
    let hir = regex_syntax::parse(&pattern.replace(r"\d", "[0-9]")).ok();
    let hir = hir.filter(|it| it.properties().look_set_prefix().contains(Look::Start));
    let found = hir.map(|it| Extractor::new().limit_total(32).extract(&it));
    let text = |bytes: &[u8]| bytes.utf8_chunks().next().map_or("", |it| it.valid()).to_owned();
    match found.as_ref().and_then(|it| it.literals()) {
        Some(all) => all.iter().map(|it| text(it.as_bytes())).collect(),
        None => vec![String::new()],
    }
}

/// Whether a group's text, with `rest` after it, is sure to start with a slash or to end the path.
fn keeps_host(pattern: &str, group: usize, rest: &str) -> bool {
    let Ok(hir) = regex_syntax::parse(pattern) else { return false };
    let HirKind::Concat(parts) = hir.kind() else { return false };
    let is_safe = |(at, part): (usize, &Hir)| match part.kind() {
        HirKind::Capture(it) if it.index as usize == group => {
            let starts = Extractor::new().extract(&it.sub);
            let has_slash = starts
                .literals()
                .is_some_and(|all| all.iter().all(|it| it.as_bytes().starts_with(b"/")));
            let is_first = at == 1 && parts[0] == Hir::look(Look::Start);
            has_slash || (is_first && (rest.is_empty() || rest.starts_with(['/', '?', '#'])))
        }
        _ => false,
    };
    group == 0 || parts.iter().enumerate().any(is_safe)
}

/// The end of the chain that follows a fixed target, if it treats every query alike.
fn fixed_end(chain: Chain, first: StatusCode, map: &Map) -> Option<Answer> {
    let keeps_query = |&id: &u32| map.row(id).traits.options.query == QueryMode::Keep;
    match chain.end {
        End::Moved { status, location, .. } if chain.rows.iter().all(keeps_query) => {
            Some(Answer::Move { status: joined(first, status), to: location })
        }
        End::Gone(status) => Some(Answer::Gone(status)),
        _ => None,
    }
}

/// Two redirects in a row are temporary if either is.
fn joined(first: StatusCode, next: StatusCode) -> StatusCode {
    if is_permanent(first) && !is_permanent(next) { next } else { first }
}

fn word(group: usize) -> String {
    format!("qzx{group}k")
}

/// A target with a made-up word in place of each captured group.
pub(super) fn with_words(to: &str) -> String {
    let text: String = to.chars().map(|it| marked_group(it).map_or(it.to_string(), word)).collect();
    if to.starts_with(|it: char| !it.is_ascii()) { ["/", &text].concat() } else { text }
}

/// Puts the groups of `original` back in place of their words.
fn with_marks(text: &str, original: &str) -> String {
    let text =
        if original.starts_with('/') { text } else { text.strip_prefix('/').unwrap_or(text) };
    let groups = original.chars().filter_map(marked_group);
    groups.fold(text.to_owned(), |text, group| {
        text.replace(&word(group), &group_mark(group).to_string())
    })
}

/// For a system that cannot look at captured text: a target that ends in a segment's text gets the
/// trailing slash that an ordinary word would.
pub(super) fn with_usual_slash(rule: &Rule<'_>, to: &str, policy: &Policy) -> String {
    let (address, rest) = to.split_at(address_of(to).len());
    let is_word = rule.row.traits.kind == Kind::Template && !rule.row.path.ends_with("/*");
    let gets_slash = address.strip_prefix(policy.origin()).is_some_and(|path| {
        !path.ends_with('/')
            && policy.settle(&with_words(path), None, &mut Recorder(None)).path.ends_with('/')
    });
    [address, if is_word && gets_slash { "/" } else { "" }, rest].concat()
}

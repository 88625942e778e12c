//! A row's regular expression, and what can be told about the paths that it matches.

use regex_syntax::hir::literal::{ExtractKind, Extractor, Seq};
use regex_syntax::hir::{Dot, Hir, HirKind, Look, LookSet};

use crate::engine::policy::map::regex::{self, Regex};
use crate::engine::url::path;

/// A pattern that matches no more texts than this has them listed.
const MAX_LISTED: usize = 16;

pub(super) struct Pattern {
    /// It starts with `^`.
    pub(super) text: String,
    pub(super) hir: Hir,
    regex: Regex,
    /// Every text that it matches starts with one of these.
    pub(super) starts: Vec<String>,
    pub(super) outline: Outline,
    extent: Extent,
}

#[derive(PartialEq, Eq)]
enum Extent {
    /// It matches its `starts`, and nothing else.
    Listed,
    /// Once it matches a text, it matches every longer text that starts with that one.
    Open,
    Other,
}

/// How the paths in a set can start and end, in lower case. An empty text allows anything.
pub(super) struct Outline {
    pub(super) starts: Vec<String>,
    pub(super) ends: Vec<String>,
}

impl Outline {
    pub(super) fn starting_with(start: &str) -> Self {
        Self { starts: vec![start.to_lowercase()], ends: vec![String::new()] }
    }

    /// Whether some path could be in both sets. In doubt it says yes.
    pub(super) fn meets(&self, other: &Self) -> bool {
        let any_pair = |ours: &[String], theirs: &[String], test: fn(&str, &str) -> bool| {
            ours.iter().any(|a| theirs.iter().any(|b| test(a, b) || test(b, a)))
        };
        any_pair(&self.starts, &other.starts, |long, short| long.starts_with(short))
            && any_pair(&self.ends, &other.ends, |long, short| long.ends_with(short))
    }
}

impl Pattern {
    pub(super) fn new(text: String) -> Result<Self, String> {
        let hir = regex::parse(&text, false)?;
        let regex = Regex::of(&hir)?;
        let prefixes = extract(&hir, ExtractKind::Prefix);
        let properties = hir.properties();
        let is_closed = properties.look_set_suffix().contains(Look::End);
        let anchors = LookSet::singleton(Look::Start).insert(Look::End);
        let has_other_looks = !properties.look_set().subtract(anchors).is_empty();
        let extent = match prefixes.is_exact() && is_closed {
            _ if has_other_looks => Extent::Other,
            // A row for each way to write the letters would be unreadable.
            true if text.contains("(?i)") => Extent::Other,
            true => Extent::Listed,
            false if is_open(&hir) => Extent::Open,
            false => Extent::Other,
        };
        // Without `(?i)`, the fixed text of a pattern that ignores case is found whole.
        let plain =
            text.contains("(?i)").then(|| regex_syntax::parse(&text.replace("(?i)", "")).ok());
        let plain = plain.flatten();
        let lower = |kind| {
            texts(&extract(plain.as_ref().unwrap_or(&hir), kind))
                .iter()
                .map(|it| it.to_lowercase())
                .collect()
        };
        let ends = if is_closed { lower(ExtractKind::Suffix) } else { vec![String::new()] };
        let outline = Outline { starts: lower(ExtractKind::Prefix), ends };
        Ok(Self { starts: texts(&prefixes), text, hir, regex, outline, extent })
    }

    pub(super) fn memory_usage(&self) -> usize {
        self.regex.memory_usage()
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// All that it matches, if that is only a few texts.
    pub(super) fn listed(&self) -> Option<impl Iterator<Item = &str>> {
        let texts = self.starts.iter().map(String::as_str).filter(|it| self.is_match(it));
        (self.extent == Extent::Listed).then_some(texts)
    }

    /// Whether it matches every path that starts with `start`. In doubt it says no.
    pub(super) fn takes_all_from(&self, start: &str) -> bool {
        self.extent == Extent::Open && self.is_match(if start.is_empty() { "/" } else { start })
    }

    /// Whether it matches all that `other` matches. In doubt it says no.
    pub(super) fn covers(&self, other: &Self) -> bool {
        match other.listed() {
            Some(mut paths) => paths.all(|path| self.is_match(path)),
            None => {
                self.text == other.text || other.starts.iter().all(|it| self.takes_all_from(it))
            }
        }
    }

    /// Whether some path could match both. In doubt it says yes.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        match (self.listed(), other.listed()) {
            (Some(mut paths), _) => paths.any(|path| other.is_match(path)),
            (_, Some(mut paths)) => paths.any(|path| self.is_match(path)),
            _ => self.outline.meets(&other.outline),
        }
    }

    /// Where a row with the target `to` sends `path`.
    pub(super) fn target(&self, path: &str, to: &str) -> Option<String> {
        let groups = self.regex.captures(path);
        let to = groups.is_match().then(|| groups.interpolate_string(path, to))?;
        // The row has a slash before a capture that may bring its own.
        let end = to.find(['?', '#']).unwrap_or(to.len());
        let start = to[..end].find("://").map_or(0, |at| at + 3);
        Some([&to[..start], &path::merge_slashes(&to[start..end]), &to[end..]].concat())
    }
}

fn extract(hir: &Hir, kind: ExtractKind) -> Seq {
    Extractor::new().kind(kind).limit_total(MAX_LISTED).limit_literal_len(8 << 10).extract(hir)
}

fn texts(found: &Seq) -> Vec<String> {
    let Some(literals) = found.literals() else { return vec![String::new()] };
    // A text that was cut inside a character is replaced by the empty one, which allows anything.
    let text = |bytes| str::from_utf8(bytes).unwrap_or_default().to_owned();
    let mut texts: Vec<_> = literals.iter().map(|it| text(it.as_bytes())).collect();
    texts.sort();
    texts.dedup();
    texts
}

/// True for a pattern without `$`, and for one that ends as `(.*)$` does.
fn is_open(hir: &Hir) -> bool {
    let has_end = |hir: &Hir| hir.properties().look_set().contains(Look::End);
    match hir.kind() {
        _ if !has_end(hir) => true,
        HirKind::Concat(parts) => match &parts[..] {
            [rest @ .., last, end] => {
                *end == Hir::look(Look::End) && takes_the_rest(last) && !rest.iter().any(has_end)
            }
            _ => false,
        },
        _ => false,
    }
}

fn takes_the_rest(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Capture(group) => takes_the_rest(&group.sub),
        HirKind::Repetition(it) => it.max.is_none() && *it.sub == Hir::dot(Dot::AnyCharExceptLF),
        _ => false,
    }
}

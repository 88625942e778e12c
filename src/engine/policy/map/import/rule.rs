//! A rule as its own server understands it. Paths are unescaped, as that server compares them.

use std::collections::HashSet;
use std::rc::Rc;

use http::StatusCode;

use super::pattern::{Outline, Pattern};
use crate::engine::policy::{MAX_PATTERN_BYTES, MAX_PATTERNS};

#[derive(Clone)]
pub(super) struct Rule {
    pub(super) line: u32,
    /// The scheme and host that it is limited to, or empty.
    pub(super) origin: String,
    pub(super) source: Source,
    pub(super) query: Query,
    /// What a path must pass besides `source`. A row cannot say these.
    pub(super) tests: Vec<PathTest>,
    /// The URLs that its row would match though the rule does not. They get `-` rows before it.
    pub(super) exceptions: Vec<(Source, Query)>,
    pub(super) outcome: Outcome,
    pub(super) stage: Stage,
    pub(super) reach: Reach,
}

/// Apache runs mod_rewrite, and then mod_alias. Other servers have only the first stage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    First,
    Second,
}

/// From which of the later rules a rule keeps its URLs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    All,
    FirstStage,
    /// The second stage may still redirect them, but perhaps not as its own rules say.
    FirstStageAtLeast,
}

#[derive(Clone)]
pub(super) enum Source {
    Page {
        path: String,
        to: String,
    },
    /// All paths that start with `folder`, which ends in a slash. The rest is appended to `to`.
    Folder {
        folder: String,
        to: String,
    },
    /// `from` and `to` are a row's cells, and `paths` matches the same paths as `from`.
    Pattern {
        paths: Rc<Pattern>,
        from: String,
        to: String,
    },
}

/// Which queries a rule matches, and what becomes of them.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Query {
    /// Any, and it travels on.
    Kept,
    /// Any, and it is dropped.
    Dropped,
    /// These parameters and no others.
    Exactly(String),
    /// The row's regular expression says.
    InPattern,
}

impl Query {
    pub(super) fn exact(&self) -> Option<&str> {
        if let Self::Exactly(query) = self { Some(query) } else { None }
    }
}

#[derive(Clone)]
pub(super) enum PathTest {
    Matches(Rc<Pattern>),
    Avoids(Rc<Pattern>),
    /// A test on the request line, as in `GET /a HTTP/1.1`, and the result that it asks for.
    RequestLine(Rc<Pattern>, bool),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// A redirect, or a 404 or 410.
    Move(StatusCode),
    /// The same, but only where there is no file.
    MoveMissing(StatusCode),
    /// The server goes on to answer the request itself.
    Keep,
    /// The same, but only where there is a file.
    KeepFiles,
    /// It may take these URLs, or some of them, and a row cannot say what happens then.
    Unknown,
}

impl Outcome {
    pub(super) fn status(self) -> Option<StatusCode> {
        match self {
            Self::Move(status) | Self::MoveMissing(status) => Some(status),
            _ => None,
        }
    }
}

impl Rule {
    /// For any host and query.
    pub(super) fn new(line: u32, source: Source, outcome: Outcome) -> Self {
        Self {
            line,
            origin: String::new(),
            source,
            query: Query::Kept,
            tests: Vec::new(),
            exceptions: Vec::new(),
            outcome,
            stage: Stage::First,
            reach: Reach::All,
        }
    }

    pub(super) fn depends_on_query(&self) -> bool {
        !matches!(self.query, Query::Kept | Query::Dropped)
            || self.exceptions.iter().any(|(_, query)| *query == Query::InPattern)
    }

    /// Whether it asks no more of host and query than `later` does.
    pub(super) fn is_as_general_as(&self, later: &Self) -> bool {
        let has_same_query = matches!(self.query, Query::Exactly(_)) && self.query == later.query;
        (self.origin.is_empty() || self.origin == later.origin)
            && (!self.depends_on_query() || has_same_query)
    }

    /// Whether it could take a request from `later`, if both match its path.
    pub(super) fn competes_with(&self, later: &Self) -> bool {
        let queries_differ =
            self.query.exact().zip(later.query.exact()).is_some_and(|(a, b)| a != b);
        !queries_differ && (later.stage == Stage::First || self.reach != Reach::FirstStage)
    }

    /// Whether a request that it takes can still come to `later`.
    pub(super) fn may_pass_to(&self, later: &Self) -> bool {
        later.stage == Stage::Second && self.reach != Reach::All
    }

    /// Whether it could match a path of `other`. In doubt it says yes.
    pub(super) fn may_match(&self, other: &Source) -> bool {
        self.source.may_overlap(other)
            && self.tests.iter().all(|it| it.verdict(other) != Some(false))
    }

    /// Whether it matches every path of `other`. In doubt it says no.
    pub(super) fn must_match(&self, other: &Source) -> bool {
        self.source.covers(other) && self.tests.iter().all(|it| it.verdict(other) == Some(true))
    }
}

impl PathTest {
    /// Whether the paths of `source` pass; `None` unless it is sure that all do, or none.
    pub(super) fn verdict(&self, source: &Source) -> Option<bool> {
        match (self, source) {
            (Self::Matches(pattern), _) => source.is_matched_by(pattern),
            (Self::Avoids(pattern), _) => source.is_matched_by(pattern).map(|it| !it),
            (Self::RequestLine(pattern, wanted), Source::Page { path, .. }) => {
                // The line holds the path as it was sent, so only one without escapes is known.
                let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'%');
                let [bare, with_query] = ["", "?a=b"]
                    .map(|query| pattern.is_match(&format!("GET {path}{query} HTTP/1.1")));
                (is_plain && bare == with_query).then_some(bare == *wanted)
            }
            (Self::RequestLine(..), _) => None,
        }
    }
}

impl Source {
    pub(super) fn of(paths: &Rc<Pattern>) -> Self {
        Self::Pattern { paths: Rc::clone(paths), from: paths.text.clone(), to: String::new() }
    }

    /// Every path starts with one of these, in lower case.
    pub(super) fn starts(&self) -> Vec<String> {
        match self {
            Self::Page { path: start, .. } | Self::Folder { folder: start, .. } => {
                vec![start.to_lowercase()]
            }
            Self::Pattern { paths, .. } => paths.outline.starts.clone(),
        }
    }

    /// `None` unless it is sure that `pattern` matches all of its paths, or none.
    fn is_matched_by(&self, pattern: &Pattern) -> Option<bool> {
        let (all, any) = match self {
            Self::Page { path, .. } => return Some(pattern.is_match(path)),
            Self::Folder { folder, .. } => {
                let any = match pattern.listed() {
                    Some(mut paths) => paths.any(|path| path.starts_with(folder)),
                    None => pattern.outline.meets(&Outline::starting_with(folder)),
                };
                (pattern.takes_all_from(folder), any)
            }
            Self::Pattern { paths, .. } => (pattern.covers(paths), pattern.may_overlap(paths)),
        };
        (all || !any).then_some(any)
    }

    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Pattern { paths, .. }, other) | (other, Self::Pattern { paths, .. }) => {
                other.is_matched_by(paths) != Some(false)
            }
            _ => self.covers(other) || other.covers(self),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Pattern { paths, .. }, _) => other.is_matched_by(paths) == Some(true),
            (Self::Page { path, .. }, Self::Page { path: other, .. }) => path == other,
            (Self::Page { .. }, _) => false,
            (Self::Folder { folder, .. }, Self::Pattern { paths, .. }) => {
                paths.starts.iter().all(|start| start.starts_with(folder))
            }
            (
                Self::Folder { folder, .. },
                Self::Page { path: start, .. } | Self::Folder { folder: start, .. },
            ) => start.starts_with(folder),
        }
    }
}

/// A file's rules, within the limits of a map.
#[derive(Default)]
pub(super) struct Rules {
    pub(super) list: Vec<Rule>,
    patterns: usize,
    pattern_bytes: usize,
}

impl Rules {
    pub(super) fn push(&mut self, rule: Rule) -> Result<(), String> {
        if let Source::Pattern { paths, .. } = &rule.source {
            self.patterns += 1;
            self.count(paths)?;
        }
        self.list.push(rule);
        Ok(())
    }

    /// Counts a pattern that is kept in memory.
    pub(super) fn count(&mut self, pattern: &Pattern) -> Result<(), String> {
        self.pattern_bytes += pattern.memory_usage();
        if self.patterns > MAX_PATTERNS || self.pattern_bytes > MAX_PATTERN_BYTES {
            return Err("its patterns are more than 10,000, or take over 256 MiB".to_owned());
        }
        Ok(())
    }

    /// Leaves the URLs of these lines to the origin. Where even the row for that was refused, it
    /// is replaced by one for the whole site.
    pub(super) fn give_up(&mut self, lines: &HashSet<u32>) -> Result<(), String> {
        let everything = Rc::new(Pattern::new("^/".to_owned())?);
        self.list.retain_mut(|rule| {
            if !lines.contains(&rule.line) {
                return true;
            }
            let was_unknown = rule.outcome.status().is_none();
            rule.outcome = Outcome::Unknown;
            if was_unknown {
                (rule.source, rule.query) = (Source::of(&everything), Query::Kept);
            }
            // A host that a map refuses gets no requests.
            !was_unknown || rule.origin.is_empty()
        });
        Ok(())
    }
}

/// Reads a status that a map can hold.
pub(super) fn status(code: &str) -> Result<StatusCode, String> {
    let known = code.parse().ok().filter(|&it| crate::engine::policy::is_map_status(it));
    known.ok_or_else(|| format!("a map has no status {code}"))
}

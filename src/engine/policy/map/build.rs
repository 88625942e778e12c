//! Collects rows into a map, and all their faults.

use std::sync::Arc;

use super::check::{self, Problems};
use super::lint;
use super::row::{MapRow, Parsed};
use super::table::{Map, RowRef};
use crate::engine::policy::compiled::{Compiled, Policy};
use crate::engine::policy::problem::{PolicyError, Problem};

const MAX_ROWS: u32 = 5_000_000;
const MAX_TEXT: usize = 1 << 30;
const MAX_FILES: usize = 1000;
pub(crate) const MAX_PATTERNS: usize = 10_000;
pub(crate) const MAX_PATTERN_BYTES: usize = 256 << 20;
/// Of errors, and again of warnings.
const MAX_PROBLEMS: usize = 100;

impl Policy {
    /// The same policy with a redirect map, in place of any that it had. In messages and traces,
    /// `name` stands for the map, and a row's line is its position from 1.
    ///
    /// ```
    /// use canonry::{MapRow, Policy};
    ///
    /// let policy = Policy::from_toml("site.url = 'https://example.com'\npath.trailing_slash = 'add'")?;
    /// let policy = policy.with_map("moves", [MapRow::new("/{year}/{slug}.html", "/{slug}")])?;
    /// let decision = policy.decide(&http::Method::GET, "http://example.com/2019/hello.html?ref=a");
    /// assert_eq!(decision.location(), Some("https://example.com/hello/?ref=a"));
    /// # Ok::<(), canonry::PolicyError>(())
    /// ```
    pub fn with_map<'a>(
        &self,
        name: &str,
        rows: impl IntoIterator<Item = MapRow<'a>>,
    ) -> Result<Self, PolicyError> {
        let mut builder = MapBuilder::new(self);
        builder.start_file(name);
        for (line, row) in (1..).zip(rows) {
            if builder.is_full() {
                break;
            }
            builder.add(line, &row);
        }
        let (mut policy, problems) = builder.finish();
        let (errors, warnings): (Vec<_>, Vec<_>) = problems.into_iter().partition(|it| it.is_error);
        Arc::make_mut(&mut policy.0).warnings.extend(warnings.iter().map(ToString::to_string));
        if errors.is_empty() { Ok(policy) } else { Err(PolicyError(errors)) }
    }
}

pub(crate) struct MapBuilder<'p> {
    policy: &'p Policy,
    map: Map,
    problems: Problems,
    pattern_bytes: usize,
    is_full: bool,
}

impl<'p> MapBuilder<'p> {
    pub(crate) fn new(policy: &'p Policy) -> Self {
        let map = Map::default();
        let problems = Problems { list: Vec::new(), counts: [0; 2], limit: MAX_PROBLEMS };
        Self { policy, map, problems, pattern_bytes: 0, is_full: false }
    }

    /// Starts with the rows that the policy has, apart from those of one file. No file is read again.
    #[cfg(feature = "cli")]
    pub(crate) fn without_file(policy: &'p Policy, file: &str) -> Self {
        let mut builder = Self::new(policy);
        let Some(old) = policy.0.map.as_deref() else { return builder };
        let dropped = old.rows_of(file);
        for id in (0..dropped.start).chain(dropped.end..old.len()) {
            let (RowRef { file, line }, pattern) = (old.place(id), old.pattern(id).cloned());
            if builder.map.files.last() != Some(&file) {
                builder.map.files.push(file);
            }
            builder.pattern_bytes += pattern.as_ref().map_or(0, |it| it.regex.memory_usage());
            builder.map.push(line, old.row(id), pattern);
        }
        builder
    }

    /// Lifts the limit on reported faults, for an input that is known to be small.
    pub(crate) fn listing_all_faults(mut self) -> Self {
        self.problems.limit = usize::MAX;
        self
    }

    /// Rows and faults from here on belong to this file.
    pub(crate) fn start_file(&mut self, name: &str) {
        self.map.files.push(name.into());
        if self.map.files.len() > MAX_FILES {
            self.refuse(0, "there are more than 1,000 files");
        }
    }

    /// Whether a limit has been passed, so that reading on is of no use.
    pub(crate) fn is_full(&self) -> bool {
        self.is_full
    }

    pub(crate) fn add(&mut self, line: u32, row: &MapRow<'_>) {
        let staying;
        let mut parsed = match Parsed::new(row, self.policy) {
            Ok(parsed) => parsed,
            Err(fault) if !row.is_foreign => {
                return self.report(fault.is_error, line, &fault.message, &fault.remedy);
            }
            Err(fault) => {
                self.skip(line, &fault.message, &fault.remedy);
                // No later row may take the URLs that the tool answered by this one.
                staying = row.staying();
                let Ok(parsed) = Parsed::new(&staying, self.policy) else { return };
                parsed
            }
        };
        if let Some((message, remedy)) = lint::doubt(parsed.row()) {
            self.warn(line, message, remedy);
        }
        let pattern = parsed.take_pattern();
        self.pattern_bytes += pattern.as_ref().map_or(0, |it| it.regex.memory_usage());
        if self.map.len() == MAX_ROWS || self.map.text_bytes() > MAX_TEXT {
            self.refuse(line, "the site's maps have more than 5,000,000 rows, or 1 GiB of URLs");
        } else if pattern.is_some()
            && (self.map.pattern_count() == MAX_PATTERNS || self.pattern_bytes > MAX_PATTERN_BYTES)
        {
            self.refuse(line, "the rows with names or regular expressions are more than 10,000, or take over 256 MiB");
        } else {
            self.map.push(line, parsed.row(), pattern);
        }
    }

    pub(crate) fn warn(&mut self, line: u32, message: &str, remedy: &str) {
        self.report(false, line, message, remedy);
    }

    pub(crate) fn error(&mut self, line: u32, message: &str, remedy: &str) {
        self.report(true, line, message, remedy);
    }

    pub(crate) fn skip(&mut self, line: u32, cause: &str, remedy: &str) {
        self.warn(line, &format!("this row is skipped: {cause}"), remedy);
    }

    fn refuse(&mut self, line: u32, message: &str) {
        self.is_full = true;
        let remedy = "drop rows that nobody asks for, or join similar ones into a pattern";
        self.error(line, message, remedy);
    }

    fn report(&mut self, is_error: bool, line: u32, message: &str, remedy: &str) {
        let file = self.map.files.last().cloned().unwrap_or_default();
        self.problems.add(is_error, &RowRef { file, line }, message, remedy);
    }

    /// The policy with the map. It must not be used if any problem is an error.
    pub(crate) fn finish(self) -> (Policy, Vec<Problem>) {
        let Self { policy, mut map, mut problems, .. } = self;
        map.index(|map, first, again| check::repeated(policy, map, [first, again], &mut problems));
        let files = map.files.clone();
        let map = (map.len() > 0).then(|| Arc::new(map));
        let map_fingerprint = map.as_ref().map_or(0, |map| map.fingerprint());
        let policy =
            Policy(Arc::new(Compiled { map, map_fingerprint, ..Compiled::clone(&policy.0) }));
        check::rows(&policy, &mut problems);
        problems.list.sort_by_key(|it| (files.iter().position(|file| **file == *it.key), it.line));
        (policy, problems.list)
    }
}

//! A tool's rules, and the rows that say the same.

use std::collections::{HashMap, HashSet};

use http::StatusCode;

use crate::engine::policy::map::file::columns;
use crate::engine::policy::{MapRow, RowOptions, STAY, is_map_status};
use crate::engine::url::query;

/// One entry of an export. A tool takes the first that matches.
pub(super) struct Rule {
    pub(super) line: u32,
    /// A row's `from`. For a pattern that cannot be translated it is a wider one, or `None`.
    pub(super) from: Option<String>,
    pub(super) options: RowOptions,
    /// The error tells why no row can say it.
    pub(super) answer: Result<Answer, String>,
    pub(super) remark: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Answer {
    pub(super) to: String,
    /// `None` where the file does not tell.
    pub(super) status: Option<StatusCode>,
}

impl Rule {
    /// A rule for one URL, which may have a query. `source` may lack its first slash.
    pub(super) fn page(
        line: u32,
        source: &str,
        options: RowOptions,
        answer: Result<Answer, String>,
    ) -> Self {
        let (path, query) = query::split(without_origin(source));
        // These would be read as a name or a wildcard.
        let path = path.trim_start_matches('/').replace('{', "%7B").replace('*', "%2A");
        let from = ["/", &path, query.map_or("", |_| "?"), query.unwrap_or_default()].concat();
        match source {
            "" => Self::lost(line, "its source is empty"),
            _ => Self { line, from: Some(from), options, answer, remark: None },
        }
    }

    pub(super) fn lost(line: u32, cause: impl Into<String>) -> Self {
        Self {
            line,
            from: None,
            options: RowOptions::default(),
            answer: Err(cause.into()),
            remark: None,
        }
    }
}

impl Answer {
    /// Reads a status cell. An empty one means 301.
    pub(super) fn new(to: &str, code: &str) -> Result<Self, String> {
        let status = columns::status(if code.is_empty() { "301" } else { code });
        match status.filter(|&it| is_map_status(it)) {
            None => Err(format!("a map has no status {code}")),
            Some(it) if it.is_client_error() => Ok(Self { to: String::new(), status }),
            Some(_) => Ok(Self { to: to.to_owned(), status }),
        }
    }

    pub(super) fn stay() -> Self {
        Self { to: STAY.to_owned(), status: None }
    }

    pub(super) fn has_target(&self) -> bool {
        self.to != STAY && !self.status.is_some_and(|it| it.is_client_error())
    }
}

pub(super) fn without_origin(url: &str) -> &str {
    let rest = ["https://", "http://"].into_iter().find_map(|it| url.strip_prefix(it));
    rest.map_or(url, |rest| rest.find('/').map_or("/", |at| &rest[at..]))
}

/// Why a whole file is refused.
#[derive(Debug)]
pub(crate) struct Unreadable {
    pub(crate) line: u32,
    pub(crate) cause: String,
}

impl Unreadable {
    pub(super) fn at(line: u32, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

#[derive(Debug)]
pub(crate) struct ExportedRow {
    pub(crate) line: u32,
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) status: Option<StatusCode>,
    pub(crate) options: RowOptions,
}

impl ExportedRow {
    pub(crate) fn row(&self) -> MapRow<'_> {
        let row = MapRow::new(&*self.from, &*self.to).options(self.options).exported();
        match self.status {
            Some(status) => row.status(status),
            None => row,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Export {
    pub(crate) rows: Vec<ExportedRow>,
    /// The line of each rule that is left out, and why.
    pub(crate) lost: Vec<(u32, String)>,
    /// What else the owner should know.
    pub(crate) remarks: Vec<(u32, String)>,
}

impl Export {
    pub(super) fn of(rules: Vec<Rule>) -> Self {
        let mut export = Self::default();
        let mut firsts = HashMap::<_, (u32, Answer)>::new();
        for Rule { line, from, options, answer, remark } in rules {
            export.remarks.extend(remark.map(|it| (line, it)));
            // No later row may take the URLs of a rule that is left out.
            let answer = answer.unwrap_or_else(|cause| {
                export.lost.push((line, cause));
                Answer::stay()
            });
            let Some(from) = from else { continue };
            match firsts.get(&(from.clone(), options)) {
                Some((_, first)) if *first == answer || answer.to == STAY => {}
                Some((first, _)) => {
                    export
                        .remarks
                        .push((line, format!("left out, since line {first} always comes first")));
                }
                None => {
                    firsts.insert((from.clone(), options), (line, answer.clone()));
                    let Answer { to, status } = answer;
                    export.rows.push(ExportedRow { line, from, to, status, options });
                }
            }
        }
        export.keep_order();
        export
    }

    /// A map tries its literal rows first, so each that an earlier row could match is told to wait.
    fn keep_order(&mut self) {
        let (mut has_pattern, mut paths) = (false, HashSet::new());
        for row in &mut self.rows {
            if row.from.starts_with('^') {
                has_pattern = true;
            } else {
                let path = query::split(&row.from).0.trim_end_matches('/').to_lowercase();
                row.options.is_ordered = !paths.insert(path) || has_pattern;
            }
        }
    }
}

/// Puts the rules for single pages first, for a tool that tries them before any pattern.
pub(super) fn pages_first(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by_key(|rule| rule.from.as_ref().is_some_and(|it| it.starts_with('^')));
    rules
}

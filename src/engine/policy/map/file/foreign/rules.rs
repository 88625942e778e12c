//! A tool's rules, and the rows that say the same.

use std::collections::{HashMap, HashSet};

use http::StatusCode;

use crate::engine::policy::map::file::columns;
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::{RowCells, RowOptions, STAY, is_map_status};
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
        let (options, answer) = (RowOptions::default(), Err(cause.into()));
        Self { line, from: None, options, answer, remark: None }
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

/// The rows under which the same rule wins as in the tool, and a note on each rule that has none.
pub(super) fn rows_of(rules: Vec<Rule>) -> (Vec<RowCells>, Vec<Note>) {
    let (mut rows, mut notes) = (Vec::new(), Vec::new());
    let mut firsts = HashMap::<_, (u32, Answer)>::new();
    for Rule { line, from, options, answer, remark } in rules {
        // No later row may take the URLs of a rule that is left out.
        let answer = answer.unwrap_or_else(|cause| {
            notes.push(Note::lost(line, cause));
            Answer::stay()
        });
        notes.extend(remark.map(|it| Note::remark(line, it)));
        let Some(from) = from else { continue };
        match firsts.get(&(from.clone(), options)) {
            Some((_, first)) if *first == answer || answer.to == STAY => {}
            Some((first, _)) => {
                let text = format!("left out, since line {first} always comes first");
                notes.push(Note::remark(line, text));
            }
            None => {
                firsts.insert((from.clone(), options), (line, answer.clone()));
                rows.push(RowCells { line, from, to: answer.to, status: answer.status, options });
            }
        }
    }
    keep_order(&mut rows);
    (rows, notes)
}

/// A map tries its literal rows first, so each that an earlier row could match is marked `ordered`.
fn keep_order(rows: &mut [RowCells]) {
    let (mut has_pattern, mut paths) = (false, HashSet::new());
    for row in rows {
        if row.from.starts_with('^') {
            has_pattern = true;
        } else {
            let path = query::split(&row.from).0.trim_end_matches('/').to_lowercase();
            row.options.is_ordered = !paths.insert(path) || has_pattern;
        }
    }
}

/// Puts the rules for single pages first, for a tool that tries them before any pattern.
pub(super) fn pages_first(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by_key(|rule| rule.from.as_ref().is_some_and(|it| it.starts_with('^')));
    rules
}

//! Rank Math's CSV export.
//!
//! The plugin compares the path without its outer slashes, and passes the query on.

use percent_encoding::percent_decode_str;

use super::regex::{self, Usage};
use super::rules::{Answer, Rule, without_origin};
use super::table::{Layout, is_one_of};
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::{Case, QueryMode, RowOptions};

const MATCHINGS: [&str; 5] = ["exact", "start", "end", "contains", "regex"];

pub(super) const LAYOUT: Layout<8> = Layout {
    headings: ["id", "source", "matching", "destination", "type", "category", "status", "ignore"],
    required: &[1, 2, 3],
    is_row: |[_, _, matching, _, _, _, status, _]| {
        MATCHINGS.contains(&matching) && matches!(status, "active" | "inactive")
    },
};

pub(super) fn read(text: &str) -> Result<Vec<Rule>, Note> {
    LAYOUT.read(text, |line, [_, source, matching, destination, code, _, status, ignore]| {
        if is_one_of(status, &["inactive", "trashed"]) {
            return None;
        }
        let answer = match is_one_of(status, &["", "active"]) {
            true => Answer::new(destination, code),
            false => Err(format!("its status {status:?} is neither active nor inactive")),
        };
        let (matching, ignores_case) =
            (matching.to_ascii_lowercase(), is_one_of(ignore, &["case"]));
        Some(rule(line, source, &matching, ignores_case, answer))
    })
}

fn rule(
    line: u32,
    source: &str,
    matching: &str,
    ignores_case: bool,
    answer: Result<Answer, String>,
) -> Rule {
    let options = RowOptions { case: Case::Exact, ..RowOptions::default() };
    let path = without_origin(source).trim_matches('/');
    let text = regex_syntax::escape(&percent_decode_str(path).decode_utf8_lossy());
    let from = match matching {
        _ if path.is_empty() => return Rule::lost(line, "the plugin never moves the home page"),
        "" | "exact" => {
            let case = if ignores_case { Case::Any } else { Case::Exact };
            let query = if path.contains('?') { QueryMode::Exact } else { QueryMode::Keep };
            return Rule::page(line, path, RowOptions { case, query, ..options }, answer);
        }
        "regex" => return regex::rule(line, source, Usage::TrimmedPath, options, answer),
        _ if path.contains('?') => return Rule::lost(line, "it looks for text in the query"),
        // Like the regular expressions, these end in a slash, so that the first row wins with or
        // without one.
        "start" => format!("^/{text}.*/$"),
        "end" => format!("^/.*{text}/$"),
        "contains" => format!("^/.*{text}.*/$"),
        _ => return Rule::lost(line, format!("{matching:?} is no way of matching")),
    };
    let answer = answer.map(|it| Answer { to: it.to.replace('$', "$$"), ..it });
    Rule { line, from: Some(from), options, answer, remark: None }
}

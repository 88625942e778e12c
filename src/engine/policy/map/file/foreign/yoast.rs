//! Yoast SEO's CSV export.
//!
//! The plugin compares path and query together, and tries plain redirects before the others.

use super::regex::{self, Usage};
use super::rules::{Answer, Rule, pages_first};
use super::table::{Layout, is_one_of};
use crate::engine::policy::map::file::columns::status;
use crate::engine::policy::map::file::note::Note;
use crate::engine::policy::{Case, QueryMode, RowOptions};

pub(super) const LAYOUT: Layout<4> = Layout {
    headings: ["origin", "target", "type", "format"],
    required: &[0, 1, 2, 3],
    is_row: |[_, _, code, format]| status(code).is_some() && is_one_of(format, &["plain", "regex"]),
};

pub(super) fn read(text: &str) -> Result<Vec<Rule>, Note> {
    let rules = LAYOUT.read(text, |line, [origin, target, code, format]| {
        // The plugin stores paths without their first slash.
        let slash = if target.starts_with('/') || target.contains("://") { "" } else { "/" };
        let answer = Answer::new(&[slash, target].concat(), code).and_then(|it| {
            if target.is_empty() && it.has_target() {
                Err("its target is empty".to_owned())
            } else {
                Ok(it)
            }
        });
        let options = RowOptions { case: Case::Exact, ..RowOptions::default() };
        Some(if is_one_of(format, &["regex"]) && !origin.is_empty() {
            let options = RowOptions { query: QueryMode::Regex, exact_slash: true, ..options };
            regex::rule(line, origin, Usage::ReplaceUrl, options, answer)
        } else if is_one_of(format, &["", "plain", "regex"]) {
            Rule::page(line, origin, RowOptions { query: QueryMode::Exact, ..options }, answer)
        } else {
            Rule::lost(line, format!("its format {format:?} is neither plain nor regex"))
        })
    });
    rules.map(pages_first)
}

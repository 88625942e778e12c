//! The block that `canonry export` writes, and how it is read back.
//!
//! One row can become several rules, with the policy's steps worked into them. So each row also
//! stands in a comment, and a checksum tells whether the rules still say what the comments do.

use std::collections::BTreeMap;

use crate::engine::policy::compile::stable_hash;
use crate::engine::policy::{Policy, RowCells, RowOptions};

const BEGIN: &str = "# BEGIN canonry";
const END: &str = "# END canonry ";
const ROW: &str = "# row ";
/// nginx refuses a longer comment.
const MAX_COMMENT: usize = 3500;

pub(crate) struct Block<'a> {
    policy: &'a Policy,
    has_comment: Vec<bool>,
}

impl<'a> Block<'a> {
    pub(crate) fn new(policy: &'a Policy) -> Self {
        Self { policy, has_comment: vec![false; policy.map_len()] }
    }

    /// The comment line for a row, the first time that it is asked for.
    pub(crate) fn comment(&mut self, id: u32) -> Option<String> {
        if std::mem::replace(self.has_comment.get_mut(id as usize)?, true) {
            return None;
        }
        let (_, RowCells { from, to, status, options, .. }) =
            self.policy.map_cells_at(id as usize)?;
        let status = status.map(|it| it.as_u16().to_string()).unwrap_or_default();
        let mut cells = Vec::from_iter([from, to, status].into_iter().chain(options.cells()));
        while cells.pop_if(|it| it.is_empty()).is_some() {}
        // As JSON, no cell can end the line or continue it.
        let json = serde_json::to_string(&cells).ok()?;
        let json = json
            .replace('\u{85}', r"\u0085")
            .replace('\u{2028}', r"\u2028")
            .replace('\u{2029}', r"\u2029");
        (json.len() < MAX_COMMENT).then(|| format!("{ROW}{}: {json}\n", id + 1))
    }

    /// Puts the block's first and last lines around `rules`, and lists the rows that have no rule.
    pub(crate) fn finish(mut self, rules: &str) -> String {
        let others: String =
            (0..self.has_comment.len() as u32).filter_map(|id| self.comment(id)).collect();
        let heading = if others.is_empty() { "" } else { "# These rows have no rule above:\n" };
        let origin = self.policy.origin();
        let body = format!(
            "# The redirects of {origin}, from `canonry export`. To change them, export again.\n{rules}{heading}{others}"
        );
        format!("{BEGIN}\n{body}{END}{}\n", checksum(body.lines()))
    }
}

/// Indentation and empty lines do not count.
fn checksum<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines: String = lines.map(str::trim).collect();
    format!("{:016x}", stable_hash(&lines))
}

/// The rows of an unchanged block, and the text with that block's lines left empty.
pub(crate) fn split(text: &str) -> Option<(Vec<RowCells>, String)> {
    let mut lines: Vec<_> = text.lines().collect();
    let start = lines.iter().position(|it| it.trim() == BEGIN)?;
    let end = start + lines[start..].iter().position(|it| it.trim().starts_with(END))?;
    if lines[end].trim().strip_prefix(END)? != checksum(lines[start + 1..end].iter().copied()) {
        return None;
    }
    let mut rows = BTreeMap::new();
    for (line, text) in (start as u32 + 1..).zip(&lines[start..end]) {
        let Some((number, json)) = text.trim().strip_prefix(ROW).and_then(|it| it.split_once(": "))
        else {
            continue;
        };
        let cells: Vec<String> = serde_json::from_str(json).ok()?;
        let [from, to, status, options @ ..]: [&str; 6] =
            std::array::from_fn(|at| cells.get(at).map_or("", String::as_str));
        let (from, to, options) =
            (from.to_owned(), to.to_owned(), RowOptions::parse(options).ok()?);
        rows.insert(
            number.parse::<u32>().ok()?,
            RowCells { line, from, to, status: status.parse().ok(), options },
        );
    }
    lines[start..=end].fill("");
    Some((rows.into_values().collect(), lines.join("\n")))
}

//! One page of a long list, named by the position of its first row.

use std::ops::Range;

use super::frame::Frame;
use crate::monitor::report::text;

pub(super) const ROWS: usize = 50;

pub(super) struct Pager {
    pub(super) shown: Range<usize>,
    pub(super) total: usize,
    pub(super) previous: Option<String>,
    pub(super) next: Option<String>,
}

impl Pager {
    /// Past the list's end, as after its last rows were dealt with, this is the last page.
    pub(super) fn new(frame: &Frame<'_>, total: usize) -> Self {
        let start = Some(frame.params.start()).filter(|&start| start < total);
        let start = start.unwrap_or(total.saturating_sub(1) / ROWS * ROWS);
        let end = total.min(start + ROWS);
        let link = |start: usize| frame.link_with("start", &start.to_string());
        Self {
            shown: start..end,
            total,
            previous: (start > 0).then(|| link(start.saturating_sub(ROWS))),
            next: (end < total).then(|| link(end)),
        }
    }

    /// "12 rows", or "51–100 of 230 rows".
    pub(super) fn place(&self, noun: &str) -> String {
        let all = text::counted(self.total as u64, noun);
        let [first, last] =
            [self.shown.start + 1, self.shown.end].map(|it| text::number(it as u64));
        if self.shown.len() == self.total { all } else { format!("{first}–{last} of {all}") }
    }
}

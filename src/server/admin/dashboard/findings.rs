//! The list of findings.
//!
//! A page of it is named by the finding that it follows or precedes, not by an offset, so that
//! traffic between two clicks makes it neither repeat nor skip a row.

use std::cmp::Reverse;
use std::ops::Range;

use askama::Template;

use super::frame::{Frame, ICON};
use super::pager::{Pager, ROWS};
use super::params::Params;
use crate::engine::finding::{RuleId, Severity};
use crate::monitor::report::text;
use crate::monitor::store::{FindingRow, Position, Reader, StoreError};

#[derive(Template)]
#[template(path = "findings.html", config = "src/askama.toml")]
pub(super) struct Findings<'a> {
    frame: &'a Frame<'a>,
    rows: Vec<FindingRow>,
    pager: Pager,
}

impl<'a> Findings<'a> {
    const SEVERITIES: [(&'static str, &'static str); 4] =
        [("", "Any"), ("low", "Low and up"), ("medium", "Medium and up"), ("high", "High")];

    pub(super) fn read(frame: &'a Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        let all = reader.positions(&frame.filter)?;
        let shown = window(&all, frame.params);
        let link = |name, Position(Reverse(severity), id): &Position| {
            frame.params.with("findings", name, &format!("{severity}.{id}"))
        };
        let page = &all[shown.clone()];
        let previous = page.first().filter(|_| shown.start > 0).map(|it| link("before", it));
        let next = page.last().filter(|_| shown.end < all.len()).map(|it| link("after", it));
        let pager = Pager { shown, total: all.len(), previous, next };
        Ok(Self { frame, rows: reader.rows_at(&frame.filter, page)?, pager })
    }

    /// "Findings 51–100 of 230 · page 2 of 5".
    fn place(&self) -> String {
        let Pager { shown: Range { start, end }, total, .. } = self.pager;
        let page = start.div_ceil(ROWS) + 1;
        let pages = page + (total - end).div_ceil(ROWS);
        let [first, last, total] = [start + 1, end, total].map(|it| text::number(it as u64));
        format!("Findings {first}–{last} of {total} · page {page} of {pages}")
    }

    fn rules() -> impl Iterator<Item = (&'static str, &'static str)> {
        [("", "Any")].into_iter().chain(RuleId::ALL.iter().map(|it| (it.name(), it.name())))
    }

    fn rule(&self) -> &str {
        self.frame.filter.rules.first().map_or("", |rule| rule.name())
    }

    fn severity(&self) -> &str {
        self.frame.filter.severity.map_or("", Severity::name)
    }
}

/// The part of the list that the parameters ask for. It is empty only if the list is.
fn window(all: &[Position], params: &Params) -> Range<usize> {
    let position = |name| {
        let (severity, id) = params.get(name).split_once('.')?;
        Some(Position(Reverse(Severity::from_name(severity)?), id.parse().ok()?))
    };
    let start = match (position("after"), position("before")) {
        (Some(last), _) => all.partition_point(|it| *it <= last),
        (_, Some(first)) => match all.partition_point(|it| *it < first) {
            0 => 0,
            end => return end.saturating_sub(ROWS)..end,
        },
        _ => params.get("from").parse().unwrap_or(0),
    };
    let start = if start < all.len() { start } else { all.len().saturating_sub(ROWS) };
    start..all.len().min(start + ROWS)
}

//! The report as one HTML file that needs nothing else, to send to a client.
//!
//! A summary and the remedies come first, bounded so that they print on two sheets. Lists follow.

use std::collections::HashSet;
use std::io::Write;

use askama::Template;

use super::chart::Chart;
use super::error::ReportError;
use super::group::{Group, worst_open};
use super::remedies::Remedies;
use super::review::{self, Part, Period};
use super::summary::Depth;
use super::text;
use super::traffic::{Missing, Redirects};
use super::view::{Links, View};
use crate::engine::finding::Severity;
use crate::monitor::store::{Filter, Incident, Reader, State, StoreError, Timestamp};

/// The styles of the file and of the dashboard.
pub(crate) const STYLES: &str = include_str!("templates/styles.css");

/// How much the lists spell out unless the user says otherwise.
pub(crate) const DEPTH: Depth = Depth { causes: 50, examples: 500 };

/// What the file shows.
#[derive(Default)]
pub(crate) struct Contents {
    /// `None` leaves the findings out.
    pub(crate) findings: Option<Depth>,
    pub(crate) missing: Option<Missing>,
    pub(crate) redirects: Option<Vec<Redirects>>,
    /// The findings are those of one crawl, which has no history.
    pub(crate) is_crawl: bool,
}

#[derive(Template)]
#[template(path = "report.html", config = "src/askama.toml")]
struct Report {
    view: View,
    sites: String,
    /// What the report is limited to, in words.
    limits: Vec<String>,
    /// Whether it leaves out problems of its period.
    is_selection: bool,
    findings: Option<Findings>,
    missing: Option<Missing>,
    redirects: Option<Vec<Redirects>>,
}

struct Findings {
    /// `None` for a crawl, which has no history.
    period: Option<String>,
    verdict: Option<String>,
    pages_checked: u64,
    parts: Vec<Part>,
    /// The lists: what was open at the period's end, and what ended in it.
    open: Vec<Group>,
    ended: Vec<Group>,
    /// The pages on which an incident that is still open no longer shows.
    partly_fixed: Vec<Group>,
    chart: Option<Chart>,
    worst_open: Option<Severity>,
}

/// Writes the file, and returns the severity of the worst open finding in it.
pub(crate) fn write(
    reader: &Reader,
    filter: &Filter,
    contents: Contents,
    mut out: impl Write,
) -> Result<Option<Severity>, ReportError> {
    let view = View { now: Timestamp::now(), is_live: false };
    let mut sites = if filter.sites.is_empty() { reader.sites()? } else { filter.sites.clone() };
    sites.retain(|site| !site.is_empty());
    let findings = |depth| Findings::read(reader, filter, depth, view, !contents.is_crawl);
    let report = Report {
        view,
        sites: match sites.len() {
            0..=3 => text::shown(&sites.join(", ")),
            many => text::counted(many as u64, "site"),
        },
        limits: limits(filter, &contents),
        is_selection: filter.narrows() || filter.ignored,
        findings: contents.findings.map(findings).transpose()?,
        missing: contents.missing,
        redirects: contents.redirects,
    };
    report.write_into(&mut out)?;
    out.flush()?;
    Ok(report.findings.and_then(|it| it.worst_open))
}

impl Report {
    /// The name of each part that the file has.
    fn contents(&self) -> Vec<&'static str> {
        let has = |test: fn(&Findings) -> bool| self.findings.as_ref().is_some_and(test);
        let parts = [
            ("Summary", has(|_| true)),
            ("Remedies", has(|it| !Remedies::of(&it.open).rules.is_empty())),
            ("Each problem", has(|it| it.open.len() + it.ended.len() + it.partly_fixed.len() > 0)),
            ("Not found", self.missing.is_some()),
            ("Redirects", self.redirects.as_ref().is_some_and(|it| !it.is_empty())),
        ];
        parts.into_iter().filter_map(|(name, is_there)| is_there.then_some(name)).collect()
    }

    fn title(&self) -> String {
        let limits = if self.limits.is_empty() {
            String::new()
        } else {
            format!(": {}", self.limits.join(", "))
        };
        format!("Canonical URL report{limits}")
    }
}

/// Names each filter in words, so that a reader cannot mistake a selection for the whole report.
fn limits(filter: &Filter, contents: &Contents) -> Vec<String> {
    let only = match contents {
        Contents { findings: None, missing: Some(_), .. } => Some("URLs not found only"),
        Contents { findings: None, .. } => Some("redirects only"),
        _ if filter.state == State::Resolved => Some("resolved problems only"),
        _ => (filter.state == State::Any).then_some("open and resolved problems"),
    };
    let rules: Vec<_> = filter.rules.iter().map(|rule| rule.name()).collect();
    let last_day = |until| Period { start: None, end: until }.describe();
    let limits = [
        only.map(str::to_owned),
        filter.ignored.then(|| "ignored findings only".to_owned()),
        (!rules.is_empty()).then(|| format!("only {}", rules.join(" and "))),
        filter.severity.map(|least| format!("severity {least} and worse")),
        filter.search.as_deref().map(|it| format!("matching “{}”", text::shown(it))),
        filter.agent.map(|agent| format!("asked for by {agent}")),
        match (filter.since, filter.until) {
            (start @ Some(_), Some(end)) => Some(Period { start, end }.describe()),
            (Some(start), None) => Some(format!("since {}", start.date())),
            (None, until) => until.map(last_day),
        },
    ];
    limits.into_iter().flatten().collect()
}

impl Findings {
    fn read(
        reader: &Reader,
        filter: &Filter,
        depth: Depth,
        view: View,
        has_history: bool,
    ) -> Result<Self, StoreError> {
        let period = Period::of(filter, view.now);
        let any = Filter { state: State::Any, since: period.start, ..filter.clone() };
        let all = reader.incidents(&any, depth.examples)?;
        let shows_open = filter.state != State::Resolved;
        let is_past = period.end < view.now;
        let mut left_open: Vec<_> =
            all.iter().filter(|it| shows_open && period.left_open(it)).cloned().collect();
        if is_past {
            left_open = reader.as_of(period.end, left_open, filter, depth.examples)?;
        }
        let open = left_open.iter();
        let pages_checked = reader.pages_checked(filter)?;
        let ended = all.iter().filter(|it| period.saw_end_of(it));
        let lists_ended = filter.state != State::Open || filter.since.or(filter.until).is_some();

        let new = || Part::of("New", "medium", all.iter().filter(|it| period.holds(it.opened_at)));
        // A fault that has come back is not fixed.
        let standing: HashSet<_> = open.clone().map(review::cause).collect();
        let is_fixed = |it: &&Incident| !it.lapsed && !standing.contains(&review::cause(it));
        let fixed = || Part::of("Fixed", "good", ended.clone().filter(is_fixed));
        let partly_fixed = match filter.state {
            State::Open => Vec::new(),
            _ => reader.partly_fixed(filter, depth.examples)?,
        };
        let parts = match (has_history, shows_open) {
            (false, _) => vec![Part::of("Found", "high", open.clone())],
            (true, false) => vec![fixed()],
            (true, true) => vec![new(), fixed(), Part::of("Still open", "high", open.clone())],
        };
        Ok(Self {
            period: has_history.then(|| period.describe()),
            verdict: shows_open.then(|| match is_past {
                true => review::past_verdict(period, &all, pages_checked, view.now),
                false => review::verdict(open.clone()),
            }),
            pages_checked,
            parts,
            open: Group::by_state(open, depth.causes, |_| true),
            ended: Group::all(ended.filter(|_| lists_ended), depth.causes),
            partly_fixed: Group::all(&partly_fixed, depth.causes),
            chart: if has_history && shows_open {
                Chart::read(reader, filter, view)?
            } else {
                None
            },
            worst_open: worst_open(&all).filter(|_| shows_open && !filter.ignored),
        })
    }
}

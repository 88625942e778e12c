//! Dismisses an incident or a finding, and brings it back.

use std::collections::BTreeSet;

use super::plan::Plan;
use crate::config::edits::{Change, Draft};
use crate::monitor::report::text::{counted, plain, shown};
use crate::monitor::store::{Filter, FindingRow, Reader};
use crate::server::admin::dashboard::dismissals::{self, Reach};
use crate::server::admin::dashboard::frame::Frame;
use crate::server::admin::dashboard::response::Refusal;

const MAX_REASON_LETTERS: usize = 500;

/// The open findings of the form's `incident`, or its one `finding` on the page `url`.
fn findings(frame: &Frame<'_>, reader: &Reader, ignored: bool) -> Result<Vec<FindingRow>, Refusal> {
    let finding = frame.params.get("finding").parse::<i64>().ok();
    let page = finding.map(|_| frame.params.get("url").to_owned());
    let (filter, mut rows) = (Filter { page, ignored, ..frame.filter.clone() }, Vec::new());
    if finding.is_some() || filter.incident.is_some() {
        reader.scan(&filter, |row| {
            rows.extend(finding.is_none_or(|it| it == row.id).then_some(row))
        })?;
    }
    match rows.is_empty() {
        true => Err(Refusal::conflict("this has changed since the page was shown; reload it")),
        false => Ok(rows),
    }
}

/// "CANONICAL-MISSING on 3 pages".
fn describe(rows: &[FindingRow]) -> String {
    let rules = BTreeSet::from_iter(rows.iter().map(|row| &*row.rule));
    let pages = Vec::from_iter(BTreeSet::from_iter(rows.iter().map(|row| &*row.page)));
    let pages = match pages[..] {
        [page] => shown(page),
        _ => counted(pages.len() as u64, "page"),
    };
    format!("{} on {pages}", Vec::from_iter(rules).join(", "))
}

pub(super) fn dismiss(frame: &Frame<'_>, reader: &Reader) -> Result<Plan, Refusal> {
    let reason = frame.params.get("reason").trim();
    if reason.is_empty() || reason.chars().count() > MAX_REASON_LETTERS {
        return Err(Refusal::invalid("give a reason, in up to 500 characters"));
    }
    let rows = findings(frame, reader, false)?;
    let pages = BTreeSet::from_iter(rows.iter().map(|row| &row.page)).len();
    let (reach, later) = match frame.params.has("later") || dismissals::is_wide(pages as u64) {
        true => (Reach::Cause, ", and on pages that get it later"),
        false => (Reach::ThesePages, ""),
    };
    let mut change = Change::default();
    for (site, lines) in dismissals::of_findings(&rows, reach, reason) {
        change.dismiss(&site, lines);
    }
    let summary = format!("Dismissed {}{later}: “{}”", describe(&rows), plain(reason));
    Plan::new(Draft::new(frame.config, &change)?, summary, "this is dismissed already")
}

/// Removes the dashboard's entries that hide an incident, a finding or a `missing` URL, or one `entry`.
pub(super) fn restore(frame: &Frame<'_>, reader: &Reader) -> Result<Plan, Refusal> {
    let (ignores, params) = (&frame.config.ignores, frame.params);
    let (entries, subject) = if params.has("entry") {
        let all = frame.one_site()?.edits.iter().flat_map(|edits| &edits.entries);
        let named = all.filter(|it| it.fingerprint() == params.get("entry"));
        (Vec::from_iter(named.map(|it| &**it)), "what was dismissed".to_owned())
    } else if params.has("missing") {
        (Vec::from_iter(ignores.of_not_found(params.get("missing"))), shown(params.get("missing")))
    } else {
        let rows = findings(frame, reader, true)?;
        let entry = |it: &FindingRow| ignores.of_finding(&it.page, &it.rule, it.culprit.as_deref());
        (rows.iter().filter_map(entry).collect(), describe(&rows))
    };
    let own = entries.iter().filter_map(|it| Some((it.host.as_ref()?, it.lines.as_ref()?)));
    let mut change = Change::default();
    for (host, lines) in BTreeSet::from_iter(own) {
        change.restore(frame.config.site_for(host).policy.origin(), lines.clone());
    }
    let reason = entries.first().map_or("", |entry| entry.reason());
    let summary = format!("Brought back {subject} (“{}”).", plain(reason));
    let if_idle = "it is back already, or it is the policy file that ignores it";
    Plan::new(Draft::new(frame.config, &change)?, summary, if_idle)
}

//! The reports for a terminal.

use std::io::{self, Write};

use super::group::{extent, remedy, remedy_of};
use super::summary::{Cause, Section, Summary};
use super::text::{ago, at_least, blamed, counted, number, plain, shown};
use super::traffic::{Missing, Redirects};
use crate::engine::finding::Blame;
use crate::monitor::store::{Ending, Incident, Move, MoveState, PageChange, Referrer, Timestamp};

/// How many referrers are shown for one URL.
const REFERRERS: usize = 3;

/// Writes the findings, if they are wanted, and then the redirects.
pub(crate) fn write(
    summary: Option<&Summary>,
    kinds: &[Redirects],
    now: Timestamp,
    mut out: impl Write,
) -> io::Result<()> {
    match summary {
        Some(summary) => findings(summary, now, &mut out)?,
        None if kinds.is_empty() => writeln!(out, "No redirects.")?,
        None => {}
    }
    for (index, kind) in kinds.iter().enumerate() {
        if index > 0 || summary.is_some() {
            writeln!(out)?;
        }
        redirects(kind, now, &mut out)?;
    }
    out.flush()
}

fn findings(summary: &Summary, now: Timestamp, mut out: impl Write) -> io::Result<()> {
    let checked = counted(summary.pages_checked, "page");
    let counts = summary.counts().filter(|&(_, count)| count > 0);
    let counts: Vec<_> = counts.map(|(name, count)| format!("{} {name}", number(count))).collect();
    match summary.total() {
        0 => writeln!(out, "No findings; {checked} checked.")?,
        total => {
            let total = counted(total, "finding");
            writeln!(out, "{total} ({}); {checked} checked.", counts.join(", "))?;
        }
    }
    summary.sections.iter().try_for_each(|it| section(it, now, &mut out))
}

fn section(section: &Section, now: Timestamp, out: &mut impl Write) -> io::Result<()> {
    let pages = counted(section.tally.pages, "page");
    writeln!(out, "\n{} ({}), {pages}", plain(&section.rule), section.severity)?;
    let advice = |it: &Cause| match it.tally.resolved < it.tally.pages {
        true => remedy(&section.rule, it.culprit(), it.tally.repaired == it.tally.pages),
        false => "",
    };
    let first = section.causes.first().map_or("", advice);
    let has_one_remedy = section.causes.iter().all(|it| advice(it) == first);
    for it in &section.causes {
        cause(it, now, out)?;
        if !has_one_remedy {
            to_fix(advice(it), 4, out)?;
        }
    }
    if section.unlisted() > 0 {
        writeln!(out, "  and {} with other culprits", counted(section.unlisted(), "page"))?;
    }
    if has_one_remedy { to_fix(first, 2, out) } else { Ok(()) }
}

fn to_fix(remedy: &str, indent: usize, out: &mut impl Write) -> io::Result<()> {
    if remedy.is_empty() { Ok(()) } else { writeln!(out, "{:indent$}To fix: {remedy}", "") }
}

fn cause(cause: &Cause, now: Timestamp, out: &mut impl Write) -> io::Result<()> {
    let blame = cause.examples.iter().find_map(|row| row.blame.as_ref());
    what(cause.message(), cause.culprit(), blame, out)?;
    also(&cause.also, out)?;
    let last_seen = ago(now.since(cause.tally.last_seen));
    writeln!(out, "    {}; last seen {last_seen}", cause.tally.describe())?;
    for row in &cause.examples {
        let (ended, ignored) = (why_ended(row.ended), why_ignored(row.reason.as_deref()));
        writeln!(out, "      {}{ended}{ignored}", shown(&row.page))?;
    }
    more(cause.unlisted(), out)
}

fn what(
    message: &str,
    culprit: Option<&str>,
    blame: Option<&Blame>,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "  {}", shown(message))?;
    if let Some(culprit) = culprit.filter(|it| !message.contains(it)) {
        writeln!(out, "    culprit: {}", shown(culprit))?;
    }
    blame.map_or(Ok(()), |blame| writeln!(out, "    {}", blamed(blame)))
}

/// Empty unless it ended without a fix.
fn why_ended(ended: Option<Ending>) -> String {
    ended.filter(|it| !it.is_fix()).map_or(String::new(), |why| format!(" ({why})"))
}

fn why_ignored(reason: Option<&str>) -> String {
    match reason {
        None => String::new(),
        Some("") => " (ignored)".to_owned(),
        Some(reason) => format!(" (ignored: {})", plain(reason)),
    }
}

fn more(count: u64, out: &mut impl Write) -> io::Result<()> {
    if count == 0 { Ok(()) } else { writeln!(out, "      and {} more", number(count)) }
}

fn unlisted(count: u64, out: &mut impl Write) -> io::Result<()> {
    if count == 0 {
        Ok(())
    } else {
        writeln!(out, "And {} more; --limit lists them.", number(count))
    }
}

/// Writes the first `limit` incidents.
pub(crate) fn incidents(all: &[Incident], limit: usize, mut out: impl Write) -> io::Result<()> {
    let open = all.iter().filter(|it| it.resolved_at.is_none()).count() as u64;
    match all.len() as u64 {
        0 => writeln!(out, "No incidents.")?,
        total => {
            writeln!(out, "{}, {} open. Times are UTC.", counted(total, "incident"), number(open))?
        }
    }
    for it in all.iter().take(limit) {
        let pages = extent(it);
        let ignored = why_ignored(it.reason.as_deref());
        writeln!(out, "\n{} ({}), {pages}{ignored}", plain(&it.rule), it.severity)?;
        what(&it.message, it.culprit.as_deref(), it.blame.as_ref(), &mut out)?;
        also(&it.also, &mut out)?;
        let (opened, end) = (it.opened_at.minute(), if it.lapsed { "ended" } else { "resolved" });
        match it.resolved_at {
            Some(at) => {
                writeln!(out, "    opened {opened}, {end} {}{}", at.minute(), why_ended(it.ended))?
            }
            None => writeln!(out, "    open since {opened}")?,
        }
        it.examples.iter().try_for_each(|page| writeln!(out, "      {}", shown(page)))?;
        more(it.unlisted(), &mut out)?;
        if it.resolved_at.is_none() {
            to_fix(remedy_of(it), 2, &mut out)?;
        }
    }
    if all.len() > limit {
        writeln!(out, "\nAnd {} more; --limit lists them.", number((all.len() - limit) as u64))?;
    }
    out.flush()
}

/// `total` also counts the changes that are not among `latest`.
pub(crate) fn changes(latest: &[PageChange], total: usize, mut out: impl Write) -> io::Result<()> {
    match total as u64 {
        0 => writeln!(out, "No known page has changed.")?,
        total => writeln!(out, "{}, the latest first. Times are UTC.", counted(total, "change"))?,
    }
    for it in latest {
        writeln!(out, "  {}  {}: {}", it.at.minute(), shown(&it.url), shown(&it.describe()))?;
    }
    unlisted((total - latest.len()) as u64, &mut out)?;
    out.flush()
}

pub(crate) fn moves(moves: &[Move], limit: usize, mut out: impl Write) -> io::Result<()> {
    match moves.len() as u64 {
        0 => writeln!(out, "No known page has been found at a new URL.")?,
        total => writeln!(out, "{}, the latest first. Times are UTC.", counted(total, "move"))?,
    }
    for it in moves.iter().take(limit) {
        writeln!(out, "  {}  {} → {}", it.at.minute(), shown(&it.from), shown(&it.to))?;
        let (state, visitors) = (it.state.name(), counted(it.count, "redirect"));
        writeln!(out, "      {state}, found by {}, {visitors}", it.why)?;
    }
    unlisted(moves.len().saturating_sub(limit) as u64, &mut out)?;
    if moves.iter().any(|it| it.state == MoveState::Suggested) {
        writeln!(out, "A suggested move redirects nobody. Set redirect.learn outside a dry run,")?;
        writeln!(out, "or add the rows from --format map to your map.")?;
    }
    out.flush()
}

fn also<'a>(rules: impl IntoIterator<Item = &'a String>, out: &mut impl Write) -> io::Result<()> {
    let rules = Vec::from_iter(rules.into_iter().map(|rule| plain(rule)));
    if rules.is_empty() { Ok(()) } else { writeln!(out, "    also: {}", rules.join(", ")) }
}

pub(crate) fn not_found(missing: &Missing, now: Timestamp, mut out: impl Write) -> io::Result<()> {
    match missing.total {
        0 => writeln!(out, "No URL was answered with 404 or 410.")?,
        total => {
            let (about, total) = (at_least(missing.at_least), counted(total, "URL"));
            writeln!(out, "{about}{total} not found, those that matter most first")?
        }
    }
    for row in &missing.rows {
        let mut notes =
            vec![row.status.to_string(), format!("last seen {}", ago(now.since(row.last_seen)))];
        notes.extend(row.reasons().into_iter().map(str::to_owned));
        notes.extend(
            row.agents.iter().map(|(name, count)| format!("{} {}", plain(name), number(*count))),
        );
        let count = figure(row.count, row.at_least);
        writeln!(out, "  {count:>7}  {}  ({})", shown(&row.url), notes.join(", "))?;
        if let Some(page) = &row.suggestion {
            writeln!(out, "{:13}perhaps {}", "", shown(page))?;
        }
        referrers(&row.referrers, now, &mut out)?;
    }
    unlisted(missing.unlisted(), &mut out)?;
    out.flush()
}

fn redirects(redirects: &Redirects, now: Timestamp, mut out: impl Write) -> io::Result<()> {
    let (about, requests) =
        (at_least(redirects.at_least), counted(redirects.requests(), "request"));
    writeln!(out, "{}, of {about}{requests}", redirects.title())?;
    for row in &redirects.most_requested {
        let to = row.to.as_deref().map_or(row.without_target().to_owned(), shown);
        let mut notes = vec![row.status.to_string(), plain(&row.reason).into_owned()];
        notes.extend(row.map_row.as_deref().map(|place| plain(place).into_owned()));
        notes.extend(row.target_status.map(|status| format!("target answered {status}")));
        notes.push(format!("last seen {}", ago(now.since(row.last_seen))));
        let (count, from) = (figure(row.count, row.at_least), shown(&row.from));
        writeln!(out, "  {count:>7}  {from} -> {to}  ({})", notes.join(", "))?;
        referrers(&row.referrers, now, &mut out)?;
    }
    if redirects.unlisted() > 0 {
        writeln!(out, "  and {about}{}", counted(redirects.unlisted(), "more URL"))?;
    }
    writeln!(out, "  By reason:")?;
    redirects.totals.iter().try_for_each(|total| {
        let requests = figure(total.requests, redirects.at_least);
        writeln!(out, "  {requests:>7}  {} {}", total.status, plain(&total.reason))
    })
}

fn figure(count: u64, may_be_low: bool) -> String {
    format!("{}{}", at_least(may_be_low), number(count))
}

fn referrers(all: &[Referrer], now: Timestamp, out: &mut impl Write) -> io::Result<()> {
    all.iter().take(REFERRERS).try_for_each(|it| {
        let how = if it.internal { "linked from" } else { "referred by" };
        let (count, last) = (figure(it.count, it.at_least), ago(now.since(it.last_seen)));
        writeln!(out, "{:13}{how} {} ({count}), last seen {last}", "", shown(&it.url))
    })
}

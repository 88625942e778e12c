//! Redirects URLs of the not-found list, marks them as gone, or ignores them.

use std::collections::HashSet;

use super::plan::Plan;
use super::rows::describe;
use crate::config::edits::{Change, Dismissal, Draft};
use crate::engine::policy::map::file::Cells;
use crate::monitor::report::text::{counted, shown};
use crate::monitor::store::{NotFound, Reader};
use crate::server::admin::dashboard::frame::Frame;
use crate::server::admin::dashboard::map::source::source_cell;
use crate::server::admin::dashboard::map::warnings::{Evidence, Judge};
use crate::server::admin::dashboard::origin;
use crate::server::admin::dashboard::response::Refusal;

/// The most URLs that one action takes.
const MAX_URLS: usize = 10_000;

pub(super) fn act(frame: &Frame<'_>, reader: &Reader) -> Result<Plan, Refusal> {
    let (action, chosen) =
        (frame.params.get("do"), HashSet::<_>::from_iter(frame.params.all("url")));
    let mut filter = frame.filter.clone();
    if action != "all" {
        filter.urls = Some(chosen.iter().map(|&url| url.to_owned()).collect());
    }
    let (missing, _) = reader.not_found(&filter, &frame.settings, MAX_URLS)?;
    match action {
        _ if chosen.is_empty() && action != "all" => Err(Refusal::invalid("no URL is selected")),
        _ if missing.is_empty() => {
            Err(Refusal::conflict("this is no longer in the not-found list"))
        }
        "all" | "suggested" => {
            add_rows(frame, &missing, |it| Some((it.suggestion.as_deref()?, "301")))
        }
        "gone" => add_rows(frame, &missing, |_| Some(("", "410"))),
        "redirect" => redirect(frame, reader, &missing),
        "ignore" => ignore(frame, &missing),
        _ => Err(Refusal::invalid("there is no such action")),
    }
}

/// Sends them all to one target, which must be a page of the site.
fn redirect(frame: &Frame<'_>, reader: &Reader, missing: &[NotFound]) -> Result<Plan, Refusal> {
    let target = frame.params.get("target");
    let plan = add_rows(frame, missing, |_| Some((target, "301")))?;
    let Some(row) = plan.draft.added.first() else { return Ok(plan) };
    match Judge::new(frame.proxy, &plan.draft, &row.site, reader, Evidence::Fresh).target(row)? {
        Some(warning) => Err(Refusal::invalid(format!("{warning}; add such rows one at a time"))),
        None => Ok(plan),
    }
}

/// `outcome` gives a URL's target and status, if it is to have a row.
fn add_rows<'a>(
    frame: &Frame<'_>,
    missing: &'a [NotFound],
    outcome: impl Fn(&'a NotFound) -> Option<(&'a str, &'a str)>,
) -> Result<Plan, Refusal> {
    let rows =
        missing.iter().filter_map(|it| Some((it, source_cell(&it.site, &it.url)?, outcome(it)?)));
    let (rows, mut change) = (Vec::from_iter(rows), Change::default());
    let urls = Vec::from_iter(rows.iter().map(|(it, ..)| it.url.clone()));
    for ((row, from, (to, status)), answer) in rows.iter().zip(origin::answers(frame.proxy, &urls))
    {
        // The list may be out of date. Unless the page is missing right now, its row must not hide it.
        let is_missing = answer.is_some_and(|it| it.status.is_client_error() && !it.was_redirected);
        let to = source_cell(&row.site, to).unwrap_or_else(|| (*to).to_owned());
        let cells =
            Cells::new([from, &to, status, if is_missing { "" } else { "missing" }, "", ""]);
        change.row(&row.site, None, Some(cells));
    }
    let draft = Draft::new(frame.config, &change)?;
    let summary = match &draft.added[..] {
        [row] => format!("Added {}.", describe(&row.cells)),
        rows => format!("Added {} for missing URLs.", counted(rows.len() as u64, "row")),
    };
    Plan::new(draft, summary, "none of these URLs has a suggestion, or can be given a row")
}

/// Each URL gets an entry of its own, so that it can be brought back alone.
fn ignore(frame: &Frame<'_>, missing: &[NotFound]) -> Result<Plan, Refusal> {
    let (mut change, reason) = (Change::default(), "ignored in the not-found list");
    for NotFound { site, url, .. } in missing {
        let urls = std::slice::from_ref(url);
        change.dismiss(site, Dismissal { site, cause: None, urls, reason }.lines());
    }
    let summary = match missing {
        [one] => format!("Ignored {}.", shown(&one.url)),
        all => format!("Ignored {}.", counted(all.len() as u64, "missing URL")),
    };
    Plan::new(Draft::new(frame.config, &change)?, summary, "this is ignored already")
}

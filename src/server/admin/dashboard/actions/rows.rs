//! Adds, changes and deletes rows of the map.

use std::collections::BTreeSet;

use url::Url;

use super::plan::{Plan, carry_out};
use crate::config::edits::{Change, Draft};
use crate::engine::policy::map::file::Cells;
use crate::monitor::report::text::{counted, shown};
use crate::monitor::store::Reader;
use crate::server::admin::dashboard::form::Form;
use crate::server::admin::dashboard::frame::Frame;
use crate::server::admin::dashboard::map::list::parse_key;
use crate::server::admin::dashboard::map::screen::{self, Objection, RowForm};
use crate::server::admin::dashboard::map::warnings::{self, Evidence};
use crate::server::admin::dashboard::response::{Refusal, Reply};
use crate::server::state::Shared;

const CHANGED_MEANWHILE: &str = "someone has changed or deleted this row meanwhile";

/// "/old → /new", or "/old → 410".
pub(super) fn describe(cells: &Cells) -> String {
    let end = if cells.target().is_empty() { cells.status() } else { cells.target() };
    format!("{} → {}", shown(cells.source()), shown(end))
}

/// Saves the form's row, or else shows the form again with what was typed.
pub(super) fn save(proxy: &Shared, form: &Form) -> Result<Reply, Refusal> {
    let (row, mut doubts) = (RowForm::read(&form.fields), Vec::new());
    let saved = carry_out(proxy, form, "./map", |frame, reader| {
        let plan = plan(frame, reader, &row)?;
        if form.fields.get("confirmed") != row.confirmation() {
            doubts = warnings::of(frame.proxy, &plan.draft, reader, Evidence::Fresh)?.concat();
        }
        if doubts.is_empty() { Ok(plan) } else { Err(Refusal::invalid("it has warnings")) }
    });
    saved.or_else(|refusal| {
        let objection = if doubts.is_empty() {
            Objection::Refused(refusal)
        } else {
            Objection::Warnings(doubts)
        };
        let sites = proxy.sites();
        let reader = Reader::if_any(&sites.config)?;
        let mut frame = Frame::new(&sites, "map", &form.fields, proxy.store_trouble());
        frame.choose(&reader)?;
        screen::show(&frame, &reader, Some(objection))
    })
}

fn plan(frame: &Frame<'_>, reader: &Reader, form: &RowForm) -> Result<Plan, Refusal> {
    let RowForm { cells, original, .. } = form;
    if cells.source().is_empty() {
        return Err(Refusal::invalid("`from` is empty; write the old URL, such as /old-page"));
    }
    let mut change = Change::default();
    let (summary, if_idle) = match original {
        Some((site, before)) => {
            change.row(site, Some(before.clone()), Some(cells.clone()));
            (format!("Changed {} to {}.", describe(before), describe(cells)), CHANGED_MEANWHILE)
        }
        None => {
            change.row(site_of(frame, reader, cells)?, None, Some(cells.clone()));
            (format!("Added {}.", describe(cells)), "the map has this row already")
        }
    };
    Plan::new(Draft::new(frame.config, &change)?, summary, if_idle)
}

/// The site that is chosen; or else the one that `from` names, or the only one with the row's URLs.
fn site_of<'a>(frame: &Frame<'a>, reader: &Reader, cells: &Cells) -> Result<&'a str, Refusal> {
    let named = || Url::parse(cells.source()).ok().and_then(|url| frame.config.site_of(&url));
    if let Some(site) = frame.one_site().ok().or_else(named) {
        return Ok(site.policy.origin());
    }
    let mut knowing = BTreeSet::new();
    for origin in frame.shown_sites().map(|site| site.policy.origin()) {
        for path in [cells.source(), cells.target()].into_iter().filter(|it| it.len() > 1) {
            knowing.extend(reader.last_answer(&[origin, path].concat())?.map(|_| origin));
        }
    }
    knowing
        .pop_first()
        .filter(|_| knowing.is_empty())
        .ok_or_else(|| Refusal::invalid("choose a site"))
}

pub(super) fn delete(frame: &Frame<'_>, _: &Reader) -> Result<Plan, Refusal> {
    let rows = Vec::from_iter(frame.params.all("row").filter_map(parse_key));
    let mut change = Change::default();
    for (site, cells) in &rows {
        change.row(site, Some(cells.clone()), None);
    }
    let draft = Draft::new(frame.config, &change)?;
    let summary = match &rows[..] {
        [] => return Err(Refusal::invalid("no row is selected")),
        [(_, cells)] => format!("Deleted {}.", describe(cells)),
        _ => format!("Deleted {}.", counted(draft.applied.len() as u64, "row")),
    };
    Plan::new(draft, summary, CHANGED_MEANWHILE)
}

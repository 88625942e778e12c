//! Chooses the action for a form.

use http::StatusCode;

use super::plan::{self, Plan};
use super::{dismiss, moves, not_found, rows, uploads};
use crate::config::edits::{Draft, History};
use crate::server::admin::dashboard::form::Form;
use crate::server::admin::dashboard::frame::{EDITS_ARE_OFF, Frame};
use crate::server::admin::dashboard::response::{Refusal, Reply};
use crate::server::state::Shared;

/// This blocks.
pub(crate) fn perform(proxy: &Shared, path: &str, form: &Form) -> Result<Reply, Refusal> {
    if !proxy.sites().config.takes_edits() {
        return Err(Refusal::new(StatusCode::FORBIDDEN, EDITS_ARE_OFF));
    }
    let (home, action): (_, plan::Action) = match (path, form.fields.get("do")) {
        ("map", "delete") => ("./map", rows::delete),
        ("map", _) => return rows::save(proxy, form),
        ("moves", "keep") => ("./moves", moves::keep),
        ("moves", "refuse" | "allow") => ("./moves", moves::refuse),
        ("not-found", _) => ("./not-found", not_found::act),
        ("import", "import") => ("./map", uploads::import),
        ("import", _) => return uploads::keep(&proxy.sites(), form),
        ("review", _) => ("./map", uploads::decide),
        ("dismiss", "restore") => ("./", dismiss::restore),
        ("dismiss", _) => ("./", dismiss::dismiss),
        ("undo", _) => ("./history", |frame, _| undo(frame)),
        _ => return Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such action")),
    };
    plan::carry_out(proxy, form, home, action)
}

fn undo(frame: &Frame<'_>) -> Result<Plan, Refusal> {
    let history = History(frame.edits_folder()?);
    let id = frame.params.get("action").parse().unwrap_or_default();
    let (record, change) = (history.record(id).zip(history.change(id)))
        .ok_or_else(|| Refusal::conflict("this action is no longer in the history"))?;
    let (wanted, draft) = (change.len(), Draft::new(frame.config, &change.reversed())?);
    let summary = match record.summary.strip_prefix("Undone: ") {
        _ if draft.applied.len() < wanted => format!("Partly undone: {}", record.summary),
        Some(original) => original.to_owned(),
        None => format!("Undone: {}", record.summary),
    };
    let plan = Plan::new(draft, summary, "this has been undone or changed since")?;
    Ok(Plan { undoes: Some(id), ..plan })
}

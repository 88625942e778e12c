//! Carries out an action: one at a time, on the running configuration, and live at once.

use crate::config::edits::Draft;
use crate::monitor::report::text::{brief, counted, shown};
use crate::monitor::store::Reader;
use crate::server::admin::dashboard::form::Form;
use crate::server::admin::dashboard::frame::Frame;
use crate::server::admin::dashboard::response::{Refusal, Reply, see_other};
use crate::server::edits::reconfigure;
use crate::server::state::Shared;

/// The frame's parameters are the form's fields.
pub(super) type Action = fn(&Frame<'_>, &Reader) -> Result<Plan, Refusal>;

pub(super) struct Plan {
    pub(super) draft: Draft,
    /// What is done, as a sentence.
    pub(super) summary: String,
    pub(super) undoes: Option<u64>,
}

impl Plan {
    /// Refuses a draft that changes nothing. `if_idle` is the cause, unless a row is at fault.
    pub(super) fn new(draft: Draft, mut summary: String, if_idle: &str) -> Result<Self, Refusal> {
        match (draft.applied.is_empty(), draft.left_out.first()) {
            (true, Some(row)) => return Err(Refusal::invalid(&row.cause)),
            (true, None) => return Err(Refusal::conflict(if_idle)),
            (false, Some(row)) => {
                let rows = counted(draft.left_out.len() as u64, "faulty row");
                let (from, cause) = (shown(row.cells.source()), brief(&row.cause, 300));
                summary += &format!(" Left out {rows}, such as {from}: {cause}.");
            }
            (false, None) => {}
        }
        Ok(Self { draft, summary, undoes: None })
    }
}

/// Sends the browser back to the form's screen, or else to `home`, which then offers to undo it.
pub(super) fn carry_out(
    proxy: &Shared,
    form: &Form,
    home: &str,
    mut action: impl FnMut(&Frame<'_>, &Reader) -> Result<Plan, Refusal>,
) -> Result<Reply, Refusal> {
    let mut outcome = Err(Refusal::unavailable("the proxy is not running"));
    let adopted = reconfigure(proxy, |running| {
        let mut save = || {
            let reader = Reader::if_any(&running.config)?;
            let mut frame = Frame::new(running, "", &form.fields, None);
            frame.choose(&reader)?;
            let Plan { draft, summary, undoes } = action(&frame, &reader)?;
            for (from, is_refused) in draft.applied.moves() {
                proxy.refuse_move(from, *is_refused).map_err(Refusal::unavailable)?;
            }
            Ok(draft.commit(&running.config, &summary, undoes)?)
        };
        let saved: Result<_, Refusal> = save();
        let (config, id) = saved.map_err(|refusal| outcome = Err(refusal)).ok()?;
        outcome = Ok(id);
        Some(config)
    });
    let id = outcome?;
    adopted.map_err(|cause| Refusal::unavailable(format!("it is saved, but not live: {cause}")))?;
    Ok(see_other(&form.return_link(home, &format!("done={id}"))))
}

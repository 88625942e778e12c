//! Keeps a learned move as a row, or refuses it.

use super::plan::Plan;
use super::rows::describe;
use crate::config::edits::{Change, Draft};
use crate::engine::policy::map::file::Cells;
use crate::monitor::report::text::{counted, shown};
use crate::monitor::store::{Move, MoveState, Reader};
use crate::server::admin::dashboard::frame::Frame;
use crate::server::admin::dashboard::map::moves::is_open;
use crate::server::admin::dashboard::map::source::source_cell;
use crate::server::admin::dashboard::origin;
use crate::server::admin::dashboard::response::Refusal;

const OUT_OF_DATE: &str = "this move has changed since the page was shown; reload it";

/// The form's `move`, or without one all that the list has.
fn chosen(frame: &Frame<'_>, reader: &Reader) -> Result<Vec<Move>, Refusal> {
    let mut moves = reader.moves(&frame.filter)?;
    moves.retain(|it| !frame.params.has("move") || it.from == frame.params.get("move"));
    Ok(moves)
}

pub(super) fn keep(frame: &Frame<'_>, reader: &Reader) -> Result<Plan, Refusal> {
    let mut moves = chosen(frame, reader)?;
    moves.retain(|it| is_open(frame, it));
    let (urls, mut change) =
        (Vec::from_iter(moves.iter().map(|it| it.from.clone())), Change::default());
    for (it, answer) in moves.iter().zip(origin::answers(frame.proxy, &urls)) {
        let Some(from) = source_cell(&it.site, &it.from) else { continue };
        let to = source_cell(&it.site, &it.to).unwrap_or_else(|| it.to.clone());
        // Where the origin redirects by a guess, a row for missing pages would never apply.
        let when = if answer.is_some_and(|it| it.was_redirected) { "" } else { "missing" };
        change.row(&it.site, None, Some(Cells::new([&from, &to, "301", when, "", ""])));
    }
    let draft = Draft::new(frame.config, &change)?;
    let summary = match &draft.added[..] {
        [row] => format!("Kept the move {} as a row.", describe(&row.cells)),
        rows => format!("Kept {} as rows.", counted(rows.len() as u64, "move")),
    };
    Plan::new(draft, summary, OUT_OF_DATE)
}

/// Refuses one move, or allows it again.
pub(super) fn refuse(frame: &Frame<'_>, reader: &Reader) -> Result<Plan, Refusal> {
    let is_refused = frame.params.get("do") == "refuse";
    let changes =
        |it: &Move| frame.params.has("move") && (it.state == MoveState::Refused) != is_refused;
    let found = chosen(frame, reader)?.into_iter().find(changes);
    let Move { site, from, to, .. } = found.ok_or_else(|| Refusal::conflict(OUT_OF_DATE))?;
    let mut change = Change::default();
    change.refuse_move(&site, &from, is_refused);
    let verb = if is_refused { "Refused" } else { "Allowed" };
    let summary = format!("{verb} the move {} → {}.", shown(&from), shown(&to));
    Plan::new(Draft::new(frame.config, &change)?, summary, OUT_OF_DATE)
}

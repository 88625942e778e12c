//! `/moves`: the pages that canonry has seen move.

use askama::Template;

use crate::monitor::report::text;
use crate::monitor::store::{Move, MoveState, Reader};
use crate::server::admin::dashboard::frame::{Frame, ICON};
use crate::server::admin::dashboard::pager::Pager;
use crate::server::admin::dashboard::response::{Refusal, Reply, ok};

#[derive(Template)]
#[template(path = "moves.html", config = "src/askama.toml")]
struct Moves<'a> {
    frame: &'a Frame<'a>,
    moves: &'a [Move],
    /// How many can be kept, on all pages of the list.
    open: u64,
    pager: Pager,
}

pub(crate) fn show(frame: &Frame<'_>, reader: &Reader) -> Result<Reply, Refusal> {
    let all = reader.moves(&frame.filter)?;
    let pager = Pager::new(frame, all.len());
    let open = all.iter().filter(|it| is_open(frame, it)).count() as u64;
    Ok(ok(Moves { frame, moves: &all[pager.shown.clone()], open, pager }))
}

/// Whether a row answers the move's old URL, so that the move does not.
fn has_row(frame: &Frame<'_>, it: &Move) -> bool {
    frame.settings.policies.get(&it.site).is_some_and(|policy| {
        let is_literal = |&row: &u32| !policy.is_pattern(row);
        policy.first_row(&it.from).is_some()
            || policy.rows_taken(&it.from).first().is_some_and(is_literal)
    })
}

/// Whether a move is still to be kept or refused.
pub(crate) fn is_open(frame: &Frame<'_>, it: &Move) -> bool {
    it.holds() && frame.settings.policies.contains_key(&it.site) && !has_row(frame, it)
}

impl Moves<'_> {
    /// The class that colours a move's state, and the state in words.
    fn state(&self, it: &Move) -> (&'static str, &'static str) {
        match it.state {
            _ if has_row(self.frame, it) => ("low", "has a row"),
            MoveState::Active => ("good", "redirects"),
            MoveState::Suggested => ("medium", "suggested"),
            MoveState::Ended => ("info", "ended"),
            MoveState::Refused => ("high", "refused"),
        }
    }

    fn is_refused(it: &Move) -> bool {
        it.state == MoveState::Refused
    }
}

//! The learned moves, for a terminal.

use std::io::{self, Write};

use super::text::{counted, number, shown};
use crate::monitor::store::{Move, MoveState};

pub(crate) fn write(moves: &[Move], limit: usize, mut out: impl Write) -> io::Result<()> {
    match moves.len() as u64 {
        0 => writeln!(out, "No known page has been found at a new URL.")?,
        total => writeln!(out, "{}, the latest first. Times are UTC.", counted(total, "move"))?,
    }
    for it in moves.iter().take(limit) {
        writeln!(out, "  {}  {} → {}", it.at.minute(), shown(&it.from), shown(&it.to))?;
        let (state, visitors) = (it.state.name(), counted(it.count, "redirect"));
        writeln!(out, "      {state}, found by {}, {visitors}", it.why)?;
    }
    if moves.len() > limit {
        writeln!(out, "And {} more; --limit lists them.", number((moves.len() - limit) as u64))?;
    }
    if moves.iter().any(|it| it.state == MoveState::Suggested) {
        writeln!(out, "A suggested move redirects nobody. Set redirect.learn outside a dry run,")?;
        writeln!(out, "or add the rows from --format map to your map.")?;
    }
    out.flush()
}

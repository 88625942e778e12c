//! Tells which tool wrote a file, and hands it to that tool's reader.

use super::rules::rows_of;
use super::{nginx, rank_math, redirection, yoast};
use crate::engine::policy::RowCells;
use crate::engine::policy::map::file::note::Note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    Redirection,
    RankMath,
    Yoast,
    Nginx,
}

impl Tool {
    /// Judges by the start of the text. `None` for anything else, such as a plain map.
    pub(crate) fn of(text: &str) -> Option<Self> {
        if redirection::is_json(text) || redirection::LAYOUT.fits(text) {
            Some(Self::Redirection)
        } else if rank_math::LAYOUT.fits(text) {
            Some(Self::RankMath)
        } else if yoast::LAYOUT.fits(text) {
            Some(Self::Yoast)
        } else {
            nginx::is_map(text).then_some(Self::Nginx)
        }
    }

    /// The rows and the notes on them, or why the whole file is refused.
    pub(crate) fn read(self, text: &str) -> Result<(Vec<RowCells>, Vec<Note>), Note> {
        let rules = match self {
            Self::Redirection => redirection::read(text),
            Self::RankMath => rank_math::read(text),
            Self::Yoast => yoast::read(text),
            Self::Nginx => nginx::read(text),
        };
        rules.map(rows_of)
    }
}

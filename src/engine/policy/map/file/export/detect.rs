//! Tells which tool wrote a file, and hands it to that tool's reader.

use super::rules::{Export, Unreadable};
use super::{nginx, rank_math, redirection, yoast};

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

    pub(crate) fn read(self, text: &str) -> Result<Export, Unreadable> {
        let rules = match self {
            Self::Redirection => redirection::read(text),
            Self::RankMath => rank_math::read(text),
            Self::Yoast => yoast::read(text),
            Self::Nginx => nginx::read(text),
        };
        rules.map(Export::of)
    }
}

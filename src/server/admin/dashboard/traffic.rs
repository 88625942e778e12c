//! The lists of redirects and of URLs that are not found.

use askama::Template;

use super::frame::{Frame, ICON, SECTIONS};
use crate::monitor::report::{Missing, Redirects, text};
use crate::monitor::store::{AGENTS, Reader, StoreError};

const ROWS: usize = 100;

#[derive(Template)]
#[template(path = "redirects.html", config = "src/askama.toml")]
pub(super) struct RedirectList<'a> {
    frame: &'a Frame<'a>,
    kinds: Vec<Redirects>,
}

impl<'a> RedirectList<'a> {
    pub(super) fn read(frame: &'a Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        Ok(Self { frame, kinds: Redirects::read(reader, &frame.filter, ROWS)? })
    }
}

#[derive(Template)]
#[template(path = "not_found.html", config = "src/askama.toml")]
pub(super) struct NotFoundList<'a> {
    frame: &'a Frame<'a>,
    missing: Missing,
}

impl<'a> NotFoundList<'a> {
    pub(super) fn read(frame: &'a Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        Ok(Self { frame, missing: Missing::read(reader, &frame.filter, &frame.settings, ROWS)? })
    }

    fn agents() -> impl Iterator<Item = (&'static str, &'static str)> {
        [("", "Anyone")].into_iter().chain(AGENTS.map(|(name, _)| (name, name)))
    }
}

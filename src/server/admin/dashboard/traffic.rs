//! The lists of redirects and of URLs that are not found.

use askama::Template;

use super::frame::{Frame, ICON};
use super::map::source::source_cell;
use super::pager::{Pager, ROWS};
use crate::monitor::report::{Missing, Redirects, text};
use crate::monitor::store::{AGENTS, Filter, NotFound, Reader, StoreError};

/// The values of `sort` that both lists take, with their labels.
const ORDERS: [(&str, &str); 8] = [
    ("requests", "Most requests"),
    ("-requests", "Fewest requests"),
    ("last", "Latest seen"),
    ("-last", "Longest unseen"),
    ("url", "URL, A to Z"),
    ("-url", "URL, Z to A"),
    ("referrers", "Most referrers"),
    ("-referrers", "Fewest referrers"),
];

/// Reads the page of a list that the parameters ask for. `total` says how long the whole list is.
fn paged<T>(
    frame: &Frame<'_>,
    read: impl Fn(&Filter) -> Result<T, StoreError>,
    total: impl Fn(&T) -> u64,
) -> Result<(T, Pager), StoreError> {
    let from = |skip| read(&Filter { skip, ..frame.filter.clone() });
    let list = from(frame.params.start())?;
    let pager = Pager::new(frame, total(&list) as usize);
    let is_right_page = pager.shown.start == frame.params.start();
    Ok((if is_right_page { list } else { from(pager.shown.start)? }, pager))
}

#[derive(Template)]
#[template(path = "redirects.html", config = "src/askama.toml")]
pub(super) struct RedirectList<'a> {
    frame: &'a Frame<'a>,
    kinds: Vec<Redirects>,
    pager: Pager,
}

impl<'a> RedirectList<'a> {
    pub(super) fn read(frame: &'a Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        let longest = |kinds: &Vec<_>| kinds.iter().map(Redirects::urls).max().unwrap_or(0);
        let (kinds, pager) = paged(frame, |filter| Redirects::read(reader, filter, ROWS), longest)?;
        Ok(Self { frame, kinds, pager })
    }
}

#[derive(Template)]
#[template(path = "not_found.html", config = "src/askama.toml")]
pub(super) struct NotFoundList<'a> {
    frame: &'a Frame<'a>,
    missing: Missing,
    pager: Pager,
}

impl<'a> NotFoundList<'a> {
    pub(super) fn read(frame: &'a Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        let read = |filter: &Filter| Missing::read(reader, filter, &frame.settings, ROWS);
        let (missing, pager) = paged(frame, read, |it| it.total)?;
        Ok(Self { frame, missing, pager })
    }

    fn agents() -> impl Iterator<Item = (&'static str, &'static str)> {
        [("", "Anyone")].into_iter().chain(AGENTS.map(|(name, _)| (name, name)))
    }

    fn orders() -> impl Iterator<Item = (&'static str, &'static str)> {
        [("", "Importance")].into_iter().chain(ORDERS)
    }

    fn can_act(&self) -> bool {
        self.frame.can_edit() && !self.frame.filter.ignored
    }

    /// The `from` of a row for this URL, if one can be made.
    fn source(row: &NotFound) -> Option<String> {
        source_cell(&row.site, &row.url)
    }

    fn target(row: &NotFound) -> &str {
        let url = row.suggestion.as_deref().unwrap_or_default();
        url.strip_prefix(&row.site).filter(|path| !path.starts_with("//")).unwrap_or(url)
    }

    /// Why a URL is ignored, and whether the dashboard can bring it back.
    fn ignored(&self, row: &NotFound) -> Option<(&str, bool)> {
        let entry = self.frame.filter.ignores.of_not_found(&row.url)?;
        Some((entry.reason(), self.frame.can_edit() && entry.lines.is_some()))
    }
}

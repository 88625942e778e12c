//! What harm a valid row could do: hide a live page, lead to a missing one, or leave the site.

use std::collections::HashMap;

use http::Method;
use url::Url;

use crate::config::edits::{AddedRow, Draft};
use crate::engine::policy::{Action, Policy, STAY, typed_url};
use crate::monitor::report::text::{counted, shown};
use crate::monitor::store::{Reader, StoreError};
use crate::proxy::Sites;
use crate::server::admin::dashboard::origin;

/// Where the status of a row's two URLs comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// What visitors were last answered. It suits many rows.
    Stored,
    /// The origin is asked, and the store stands in if it does not answer.
    Fresh,
}

/// The warnings for each of the draft's added rows, in their order.
pub(crate) fn of(
    running: &Sites,
    draft: &Draft,
    reader: &Reader,
    evidence: Evidence,
) -> Result<Vec<Vec<String>>, StoreError> {
    let mut all = Vec::new();
    for rows in draft.added.chunk_by(|one, other| one.site == other.site) {
        let judge = Judge::new(running, draft, &rows[0].site, reader, evidence);
        let mut hidden = HashMap::<u32, Vec<String>>::new();
        for page in reader.live_pages(&rows[0].site)? {
            if let Some(row) = judge.newly_moved_by(&page) {
                hidden.entry(row).or_default().push(page);
            }
        }
        for row in rows {
            let mut warnings = row.warnings.clone();
            warnings.extend(judge.source(row, hidden.remove(&row.id).unwrap_or_default()));
            warnings.extend(judge.target(row)?);
            all.push(warnings);
        }
    }
    Ok(all)
}

pub(crate) struct Judge<'a> {
    running: &'a Sites,
    old: &'a Policy,
    new: &'a Policy,
    reader: &'a Reader,
    evidence: Evidence,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(
        running: &'a Sites,
        draft: &'a Draft,
        site: &str,
        reader: &'a Reader,
        evidence: Evidence,
    ) -> Self {
        let old = running.site_named(site).policy();
        Self { running, old, new: &draft.config.site_for(old.authority()).policy, reader, evidence }
    }

    /// The row that takes a URL which the origin has answered so far.
    fn newly_moved_by(&self, url: &str) -> Option<u32> {
        self.new.first_row(url).filter(|_| self.old.first_row(url).is_none())
    }

    fn ask(&self, url: &str) -> Option<origin::Answer> {
        let urls = (self.evidence == Evidence::Fresh).then(|| [url.to_owned()])?;
        origin::answers(self.running, &urls).pop()?
    }

    /// The URL that a cell names, on the site's own scheme if it names none.
    fn url(&self, cell: &str) -> Option<String> {
        let scheme = if cell.starts_with("//") { "https:" } else { "" };
        typed_url(&[scheme, cell].concat(), self.new.origin(), usize::MAX, false).ok()
    }

    /// `hidden` are the pages under the row that were live when they were last seen.
    fn source(&self, row: &AddedRow, mut hidden: Vec<String>) -> Option<String> {
        let source = self.url(row.cells.source()).filter(|_| !self.new.is_pattern(row.id));
        if let Some(url) = source.filter(|_| row.cells.target() != STAY) {
            if self.new.rows_taken(&url).is_empty() {
                return Some("this row would do nothing, since it leads to its own URL".to_owned());
            }
            if let Some(answer) = self.newly_moved_by(&url).and_then(|_| self.ask(&url)) {
                let is_taken = self.newly_moved_by(&answer.url) == Some(row.id);
                hidden =
                    Vec::from_iter((answer.status.is_success() && is_taken).then_some(answer.url));
            }
        }
        let pages = match &hidden[..] {
            [] => return None,
            [page] => format!("a live page, {}", shown(page)),
            [page, ..] => {
                format!("{}, such as {}", counted(hidden.len() as u64, "live page"), shown(page))
            }
        };
        Some(format!(
            "this row hides {pages}; to keep what exists, apply it only if the page is missing"
        ))
    }

    /// The warning about where a row leads.
    pub(crate) fn target(&self, row: &AddedRow) -> Result<Option<String>, StoreError> {
        let to = row.cells.target();
        if to.is_empty() || to == STAY {
            return Ok(None);
        }
        let leaves = |url: &str| Ok(Some(format!("this row leaves the site, for {}", shown(url))));
        let is_own = |url: &String| Url::parse(url).is_ok_and(|url| self.new.owns(&url));
        let Some(url) = self.url(to).filter(is_own) else { return leaves(to) };
        if self.new.is_pattern(row.id) && to.contains(['*', '{', '$']) {
            return Ok(None);
        }
        let decision = self.new.decide(&Method::GET, &url);
        let url = decision.location().map_or(url, str::to_owned);
        let status = match decision.action() {
            Action::Gone => decision.status().map(|it| it.as_u16()),
            _ if !is_own(&url) => return leaves(&url),
            _ => match self.ask(&url) {
                Some(answer) => Some(answer.status.as_u16()),
                None => self.reader.last_answer(&url)?.map(|(status, ..)| status),
            },
        };
        let status = status.filter(|status| matches!(status, 404 | 410));
        Ok(status
            .map(|it| format!("this row leads to a missing page: {} answers {it}", shown(&url))))
    }
}

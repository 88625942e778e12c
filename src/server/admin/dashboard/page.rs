//! Everything that is stored about one URL.

use askama::Template;

use super::dismissals;
use super::frame::{Frame, ICON};
use super::params::link;
use crate::engine::finding::Excerpt;
use crate::engine::privacy::{is_masked, mask};
use crate::monitor::report::{remedy, text};
use crate::monitor::store::{Filter, FindingRow, PageChange, Reader, State, StoreError, Timestamp};

const VARIANTS_LISTED: usize = 10;

#[derive(Template)]
#[template(path = "page.html", config = "src/askama.toml")]
pub(super) struct Page<'a> {
    frame: &'a Frame<'a>,
    url: String,
    /// Only a whole URL on one of the sites becomes a link.
    can_open: bool,
    was_checked: bool,
    /// Its last status, where it redirected to and when, unless that was a success.
    failure: Option<(u16, Option<String>, Timestamp)>,
    /// The open ones first.
    findings: Vec<(FindingRow, Option<Excerpt>)>,
    /// The same page with a query, where that has open findings.
    variants: Vec<String>,
    /// The latest first.
    changes: Vec<PageChange>,
}

impl<'a> Page<'a> {
    pub(super) fn read(frame: &'a Frame<'a>, reader: &Reader) -> Result<Self, StoreError> {
        let asked = frame.params.get("url").trim();
        let site = Some(frame.site()).filter(|it| !it.is_empty()).unwrap_or(frame.home().origin());
        let url =
            mask(&[if asked.starts_with('/') { site } else { "" }, asked].concat()).into_owned();
        let whole = Filter { ignores: frame.settings.ignores.clone(), ..Filter::default() };
        let filter = Filter { page: Some(url.clone()), state: State::Any, ..whole.clone() };
        let mut rows = Vec::new();
        for ignored in [false, true] {
            reader.scan(&Filter { ignored, ..filter.clone() }, |row| rows.push(row))?;
        }
        rows.sort_by_key(|row| (row.resolved_at.is_some(), row.reason.is_some()));
        let findings = rows.into_iter().map(|row| reader.excerpt(&row).map(|it| (row, it)));
        let mut paths = frame.settings.policies.keys().filter_map(|site| url.strip_prefix(site));
        Ok(Self {
            frame,
            can_open: paths.any(|path| path.starts_with('/')) && !is_masked(&url),
            was_checked: reader.pages_checked(&filter)? > 0,
            failure: reader.last_answer(&url)?.filter(|(status, ..)| *status != 200),
            findings: findings.collect::<Result<_, _>>()?,
            changes: reader.changes(&filter, usize::MAX)?.0,
            variants: reader.open_variants(&whole, &url)?.into_iter().collect(),
            url,
        })
    }

    fn needs_work(row: &FindingRow) -> bool {
        row.resolved_at.is_none() && row.reason.is_none()
    }

    fn can_recheck(&self) -> bool {
        !self.variants.is_empty() || self.findings.iter().any(|(row, _)| Self::needs_work(row))
    }

    fn advice(row: &FindingRow) -> &'static str {
        remedy(&row.rule, row.culprit.as_deref(), row.repaired)
    }

    /// The link to the findings of the same incident that are in the same state.
    fn others(&self, row: &FindingRow) -> Option<String> {
        let state = match (&row.reason, row.resolved_at) {
            (Some(_), Some(_)) => return None,
            (Some(_), None) => "ignored",
            (None, Some(_)) => "any",
            (None, None) => "",
        };
        let incident = row.incident?.to_string();
        Some(link(
            "findings",
            [("site", self.frame.site()), ("incident", &incident), ("state", state)],
        ))
    }

    fn can_restore(&self, row: &FindingRow) -> bool {
        row.resolved_at.is_none()
            && self.frame.can_restore(&row.page, &row.rule, row.culprit.as_deref())
    }
}

//! `/map`: the form for a row, and the list of all rows.

use askama::Template;
use http::StatusCode;
use http::header::CONTENT_DISPOSITION;

use super::list::{List, ShownRow, key, parse_key};
use crate::config::digest;
use crate::engine::policy::map::file::{Cells, table};
use crate::monitor::report::text;
use crate::monitor::store::{Reader, Timestamp};
use crate::server::admin::dashboard::frame::{Frame, ICON};
use crate::server::admin::dashboard::pager::Pager;
use crate::server::admin::dashboard::params::Params;
use crate::server::admin::dashboard::response::{Refusal, Reply, html, reply};

/// What the form holds.
pub(crate) struct RowForm {
    pub(crate) cells: Cells,
    /// The row that is being changed, and its site.
    pub(crate) original: Option<(String, Cells)>,
    site: String,
}

impl RowForm {
    pub(crate) fn read(fields: &Params) -> Self {
        let typed = ["from", "to", "status", "when", "query", "match"].map(|name| fields.get(name));
        let original = parse_key(fields.get("row"));
        let untouched = original.as_ref().filter(|_| !fields.has("from"));
        Self {
            cells: untouched.map_or_else(|| Cells::new(typed), |it| it.1.clone()),
            original,
            site: fields.get("site").to_owned(),
        }
    }

    /// Comes back with the form once its warnings have been shown. It fits only the same values.
    pub(crate) fn confirmation(&self) -> String {
        digest(&key(&self.site, &self.cells))[..16].to_owned()
    }
}

/// Why the form is shown again.
pub(crate) enum Objection {
    Refused(Refusal),
    Warnings(Vec<String>),
}

#[derive(Template)]
#[template(path = "map.html", config = "src/askama.toml")]
struct MapScreen<'a> {
    frame: &'a Frame<'a>,
    form: RowForm,
    objection: Option<Objection>,
    rows: Vec<ShownRow<'a>>,
    pager: Pager,
    hits_since: Option<Timestamp>,
}

pub(crate) fn show(
    frame: &Frame<'_>,
    reader: &Reader,
    objection: Option<Objection>,
) -> Result<Reply, Refusal> {
    let list = List::read(frame, reader)?;
    let pager = Pager::new(frame, list.rows.len());
    let status = match &objection {
        Some(Objection::Refused(refusal)) => refusal.status,
        _ => StatusCode::OK,
    };
    let (form, rows) = (RowForm::read(frame.params), list.spell_out(pager.shown.clone()));
    let hits_since = list.hits_since();
    Ok(html(status, &MapScreen { frame, form, objection, rows, pager, hits_since }))
}

/// The rows that the list has, as a map.
pub(crate) fn download(frame: &Frame<'_>, reader: &Reader) -> Result<Reply, Refusal> {
    let site = frame.one_site()?;
    let text = table(List::read(frame, reader)?.into_cells());
    let mut response = reply(StatusCode::OK, "text/csv; charset=utf-8", text);
    let disposition = format!("attachment; filename=\"{}.csv\"", site.policy.host());
    response.headers_mut().extend(disposition.parse().map(|it| (CONTENT_DISPOSITION, it)));
    Ok(response)
}

impl MapScreen<'_> {
    const WHENS: [(&'static str, &'static str); 2] =
        [("always", "Always"), ("missing", "If missing")];
    const QUERIES: [(&'static str, &'static str); 5] = [
        ("keep", "Keep them"),
        ("merge", "Keep those that the target lacks"),
        ("drop", "Drop them"),
        ("exact", "Match only if there are none"),
        ("regex", "Match them by the regular expression"),
    ];
    const SHOWN: [(&'static str, &'static str); 3] =
        [("", "All"), ("own", "Made here"), ("unused", "Without hits")];
    const ORDERS: [(&'static str, &'static str); 5] = [
        ("", "Newest"),
        ("hits", "Most hits"),
        ("-hits", "Fewest hits"),
        ("last", "Latest hit"),
        ("-last", "Longest unused"),
    ];

    /// An empty status is the policy's own. It is offered only to a row that has none.
    fn statuses(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let has_none = self.form.original.is_some() && self.form.cells.status().is_empty();
        has_none.then_some(("", "The site's default")).into_iter().chain([
            ("301", "301 Permanent"),
            ("302", "302 Temporary"),
            ("303", "303 See other"),
            ("307", "307 Temporary, any method"),
            ("308", "308 Permanent, any method"),
            ("404", "404 Not found"),
            ("410", "410 Gone"),
        ])
    }

    /// What was typed, which the cells may have tidied away.
    fn typed(&self, name: &str, cell: &str) -> String {
        if self.frame.params.has(name) { self.frame.params.get(name) } else { cell }.to_owned()
    }

    fn has_warnings(&self) -> bool {
        matches!(self.objection, Some(Objection::Warnings(_)))
    }

    fn has_own_rows(&self) -> bool {
        self.frame.can_edit() && self.rows.iter().any(|row| row.key.is_some())
    }

    fn change_link(&self, key: &str) -> String {
        self.frame.params.with_all("map", &[("row", key), ("back", &self.frame.here())])
    }
}

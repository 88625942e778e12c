//! `/import`: takes a file of redirects, and shows what it would change before it changes anything.

use std::collections::HashMap;

use askama::Template;

use super::warnings::{self, Evidence};
use crate::config::edits::{Change, Draft, Folder, LeftOut};
use crate::config::{Config, SiteConfig};
use crate::engine::policy::map::file::foreign::Tool;
use crate::engine::policy::map::file::{Cells, Sheet};
use crate::engine::policy::map::import::{self, Format, Place};
use crate::monitor::report::text;
use crate::monitor::store::Reader;
use crate::server::admin::dashboard::frame::{Frame, ICON};
use crate::server::admin::dashboard::params::Params;
use crate::server::admin::dashboard::response::{Refusal, Reply, ok};

const MAX_ROWS: usize = 100_000;
/// How many rows of each kind the preview lists.
const LISTED: usize = 100;

/// The text of the upload that a link or a form names.
pub(crate) fn upload(config: &Config, fields: &Params) -> Result<String, Refusal> {
    let text = config.edits.as_ref().and_then(|it| Folder::read_upload(it, fields.get("upload")));
    text.ok_or_else(|| Refusal::conflict("this upload is no longer kept; upload the file again"))
}

/// What importing a file would do.
pub(crate) struct Import {
    pub(crate) draft: Draft,
    /// How many rows the file has.
    total: usize,
    /// For each row that replaces one of the dashboard's, the old row.
    replaced: HashMap<Cells, Cells>,
    /// What was lost in converting another tool's file.
    notes: Vec<String>,
}

impl Import {
    pub(crate) fn plan(
        config: &Config,
        site: &SiteConfig,
        fields: &Params,
    ) -> Result<Self, Refusal> {
        let (rows, notes) = read(fields.get("name"), &upload(config, fields)?, site)
            .map_err(|cause| Refusal::invalid(format!("this file cannot be imported: {cause}")))?;
        if rows.len() > MAX_ROWS {
            let cause = "this file has more than 100,000 rows; list it in `redirect.maps` instead";
            return Err(Refusal::invalid(cause));
        }
        let reach =
            |it: &Cells| [it.source(), it.when(), it.query(), it.matching()].map(str::to_owned);
        let sources: std::collections::HashSet<_> = rows.iter().map(Cells::source).collect();
        let text = site.edits.as_ref().map_or("", |edits| &edits.map.text);
        let own = Sheet::new(text).rows(|_, from| sources.contains(from)).unwrap_or_default();
        let mut own: HashMap<_, _> =
            own.into_iter().map(|it| (reach(&it.cells), it.cells)).collect();
        let (total, mut change, mut replaced) = (rows.len(), Change::default(), HashMap::new());
        for cells in rows {
            let before = own.remove(&reach(&cells)).filter(|old| *old != cells);
            replaced.extend(before.clone().map(|old| (cells.clone(), old)));
            change.row(site.policy.origin(), before, Some(cells));
        }
        Ok(Self { draft: Draft::new(config, &change)?, total, replaced, notes })
    }
}

/// The rows of a map, of another tool's export, or of an `.htaccess` or `_redirects` file.
fn read(name: &str, text: &str, site: &SiteConfig) -> Result<(Vec<Cells>, Vec<String>), String> {
    let (lower, url) = (name.to_lowercase(), site.policy.origin().parse().ok());
    let is_directive = |line: &str| {
        let word = line.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
        matches!(&*word, "rewriterule" | "redirectmatch" | "redirectpermanent")
            || (word == "redirect" && line.contains(" /"))
    };
    let format = if lower.contains("htaccess") || text.lines().any(is_directive) {
        Format::Htaccess(Place { folder: None, site: url.as_ref() })
    } else if lower.contains("_redirects") && !lower.contains('.') {
        Format::Netlify
    } else if let Some(tool) = Tool::of(text) {
        Format::Export(tool)
    } else {
        let mut room = 0..=MAX_ROWS;
        let rows = Sheet::new(text).rows(|_, _| room.next().is_some())?;
        let rows = rows.into_iter().map(|row| row.cells).filter(|it| *it != Cells::default());
        return Ok((rows.collect(), Vec::new()));
    };
    let (rows, notes) = import::convert(name, text, format)?;
    let notes = notes.iter().map(|it| format!("Line {}, {}: {}", it.line, it.label(), it.text));
    Ok((rows.iter().map(Cells::from).collect(), notes.collect()))
}

#[derive(Template)]
#[template(path = "import.html", config = "src/askama.toml")]
struct ImportScreen<'a> {
    frame: &'a Frame<'a>,
    preview: Option<Preview<'a>>,
}

struct Preview<'a> {
    /// A class, a label and a count for each thing that can become of a row.
    counts: [(&'static str, &'static str, u64); 5],
    /// Those with warnings first. Each has the row that it replaces, and its warnings.
    rows: Vec<(&'a Cells, Option<&'a Cells>, Vec<String>)>,
    to_import: u64,
    left_out: &'a [LeftOut],
    notes: &'a [String],
}

pub(crate) fn show(frame: &Frame<'_>, reader: &Reader) -> Result<Reply, Refusal> {
    frame.edits_folder()?;
    if !frame.params.has("upload") {
        return Ok(ok(ImportScreen { frame, preview: None }));
    }
    let Import { draft, total, replaced, notes } =
        Import::plan(frame.config, frame.one_site()?, frame.params)?;
    let warnings = warnings::of(frame.proxy, &draft, reader, Evidence::Stored)?;
    let rows = draft.added.iter().zip(warnings);
    let mut rows = Vec::from_iter(rows.map(|(it, all)| (&it.cells, replaced.get(&it.cells), all)));
    rows.sort_by_key(|(_, old, warnings)| (warnings.is_empty(), old.is_none()));
    let replacing = rows.iter().filter(|(_, old, _)| old.is_some()).count();
    let counts = [
        ("good", "New", rows.len() - replacing),
        ("low", "Replacing", replacing),
        ("medium", "With warnings", rows.iter().filter(|it| !it.2.is_empty()).count()),
        ("high", "Left out", draft.left_out.len()),
        ("info", "Already there", total.saturating_sub(rows.len() + draft.left_out.len())),
    ];
    let (counts, to_import) = (counts.map(|it| (it.0, it.1, it.2 as u64)), rows.len() as u64);
    rows.truncate(LISTED);
    let preview = Preview { counts, rows, to_import, left_out: &draft.left_out, notes: &notes };
    Ok(ok(ImportScreen { frame, preview: Some(preview) }))
}

//! Keeps an uploaded file, and adds its rows once they have been previewed or reviewed.

use super::plan::Plan;
use crate::config::edits::{Change, Draft, Folder};
use crate::engine::input;
use crate::monitor::report::text::{brief, counted, plain};
use crate::monitor::store::Reader;
use crate::proxy::Sites;
use crate::server::admin::dashboard::form::Form;
use crate::server::admin::dashboard::frame::Frame;
use crate::server::admin::dashboard::map::import::{Import, upload};
use crate::server::admin::dashboard::map::review::{Guess, is_match_output};
use crate::server::admin::dashboard::params::link;
use crate::server::admin::dashboard::response::{Refusal, Reply, see_other};

/// Takes the chosen `file`, or else the pasted `text`, and leads to its preview or its review.
pub(super) fn keep(sites: &Sites, form: &Form) -> Result<Reply, Refusal> {
    let fields = &form.fields;
    let mut frame = Frame::new(sites, "import", fields, None);
    frame.choose(&Reader::if_any(&sites.config)?)?;
    let site = frame.one_site()?.policy.origin();
    let (name, text) = match fields.get("file") {
        "" => ("the pasted text".to_owned(), input::decode(fields.get("text").as_bytes())),
        text => (brief(fields.get("filename"), 100), text.to_owned()),
    };
    if text.trim().is_empty() {
        return Err(Refusal::invalid("choose a file that is not empty, or paste some rows"));
    }
    input::check(&text)
        .map_err(|it| Refusal::invalid(format!("this file cannot be read: {it}")))?;
    let upload = Folder::lock(frame.edits_folder()?)?.keep_upload(&text)?;
    let screen = if is_match_output(&text) { "review" } else { "import" };
    Ok(see_other(&link(screen, [("site", site), ("upload", &upload), ("name", &name)])))
}

pub(super) fn import(frame: &Frame<'_>, _: &Reader) -> Result<Plan, Refusal> {
    let draft = Import::plan(frame.config, frame.one_site()?, frame.params)?.draft;
    let (rows, name) = (counted(draft.added.len() as u64, "row"), frame.params.get("name"));
    let summary = format!("Imported {rows} from {}.", plain(&brief(name, 100)));
    Plan::new(draft, summary, "the map has all of these rows already")
}

/// Adds a row for each guess that was decided, or for every sure one.
pub(super) fn decide(frame: &Frame<'_>, reader: &Reader) -> Result<Plan, Refusal> {
    let (site, fields) = (&frame.one_site()?.policy, frame.params);
    let mut change = Change::default();
    for guess in Guess::pending(&upload(frame.config, fields)?, site)?.0 {
        let field = |name: &str| fields.get(&format!("{name}-{}", guess.number)).trim();
        let (typed, choice) = match fields.get("do") {
            "sure" => ("", if guess.is_sure { "0" } else { "" }),
            _ => (field("other"), field("choice")),
        };
        let chosen = choice.parse().ok().and_then(|at: usize| guess.targets.get(at));
        let target = Some(typed).filter(|it| !it.is_empty()).or(chosen.map(String::as_str));
        if target.is_some() || choice == "gone" {
            change.row(site.origin(), None, Some(guess.row(target, reader)?));
        }
    }
    let draft = Draft::new(frame.config, &change)?;
    let summary = format!("Added {} from a review.", counted(draft.added.len() as u64, "row"));
    Plan::new(draft, summary, "no guess was decided")
}

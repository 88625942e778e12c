//! What was done from the dashboard, and what is dismissed now.

use std::collections::HashSet;

use askama::Template;

use super::frame::{Frame, ICON};
use super::pager::Pager;
use super::response::{Refusal, Reply, ok};
use crate::config::IgnoreEntry;
use crate::config::edits::{History, Record};
use crate::monitor::report::text;
use crate::monitor::store::Timestamp;

/// How many of an entry's URLs are shown.
const EXAMPLES: usize = 3;

#[derive(Template)]
#[template(path = "history.html", config = "src/askama.toml")]
struct Actions<'a> {
    frame: &'a Frame<'a>,
    /// Each with its time, and whether it has been undone.
    records: Vec<(Record, Timestamp, bool)>,
    pager: Pager,
}

pub(super) fn actions(frame: &Frame<'_>) -> Result<Reply, Refusal> {
    let mut all = History(frame.edits_folder()?).records();
    // The newest come first, so it is known of each undo whether it was itself undone.
    let mut undone = HashSet::new();
    for record in &all {
        if !undone.contains(&record.id) {
            undone.extend(record.undoes);
        }
    }
    all.retain(|record| record.sites.iter().any(|site| frame.shows(site)));
    let pager = Pager::new(frame, all.len());
    let records = all.drain(pager.shown.clone()).map(|record| {
        let (at, is_undone) = (Timestamp::from_millis(record.id), undone.contains(&record.id));
        (record, at, is_undone)
    });
    Ok(ok(Actions { frame, records: records.collect(), pager }))
}

#[derive(Template)]
#[template(path = "dismissed.html", config = "src/askama.toml")]
struct Dismissed<'a> {
    frame: &'a Frame<'a>,
    /// Each with its site.
    entries: Vec<(&'a str, &'a IgnoreEntry)>,
    pager: Pager,
}

pub(super) fn dismissed(frame: &Frame<'_>) -> Result<Reply, Refusal> {
    frame.edits_folder()?;
    let mut all = Vec::new();
    for site in frame.shown_sites() {
        let entries = site.edits.iter().flat_map(|edits| edits.entries.iter().rev());
        all.extend(entries.map(|entry| (site.policy.origin(), &**entry)));
    }
    let pager = Pager::new(frame, all.len());
    Ok(ok(Dismissed { frame, entries: all[pager.shown.clone()].to_vec(), pager }))
}

impl Dismissed<'_> {
    fn subject(entry: &IgnoreEntry) -> String {
        let rules = Vec::from_iter(entry.table.rules.iter().flatten().map(|it| it.0.name()));
        match (entry.table.not_found, &rules[..]) {
            (true, _) => "Not found".to_owned(),
            (false, []) => "Any rule".to_owned(),
            (false, rules) => rules.join(", "),
        }
    }

    fn culprit(entry: &IgnoreEntry) -> &str {
        entry.table.exact_culprit.as_ref().or(entry.table.culprit.as_ref()).map_or("", |it| it)
    }

    fn pages(site: &str, entry: &IgnoreEntry) -> Vec<String> {
        let Some(urls) = &entry.table.urls else {
            let which = if entry.table.paths.is_some() { "some paths" } else { "every page" };
            return vec![format!("{which} of {}", text::shown(site))];
        };
        let more = (urls.len() > EXAMPLES).then(|| format!("and {} more", urls.len() - EXAMPLES));
        urls.iter().take(EXAMPLES).map(|url| text::shown(&url.written)).chain(more).collect()
    }
}

//! `/review`: goes through the output of `canonry match --format json`, guess by guess.
//!
//! A guess leaves the list once a row answers its URL, so the review can be put down and taken up.

use std::collections::BTreeMap;

use askama::Template;
use url::{Position, Url};

use super::import::upload;
use super::source::source_cell;
use crate::engine::policy::map::file::Cells;
use crate::engine::policy::{Policy, typed_url};
use crate::engine::url::key;
use crate::monitor::report::records::MatchRecord;
use crate::monitor::report::text;
use crate::monitor::store::{Reader, StoreError};
use crate::server::admin::dashboard::frame::{Frame, ICON};
use crate::server::admin::dashboard::pager::Pager;
use crate::server::admin::dashboard::response::{Refusal, Reply, ok};

/// An old URL that has no row yet.
pub(crate) struct Guess {
    /// Its position in the file.
    pub(crate) number: usize,
    from: String,
    url: String,
    /// The best first.
    pub(crate) targets: Vec<String>,
    pub(crate) is_sure: bool,
    why: String,
}

/// Whether an upload is the output of `match`, and no table or export.
pub(crate) fn is_match_output(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(64 << 10)];
    ["\"from\":", "\"sure\":"].iter().all(|field| start.contains(field))
}

fn commonest_host<'a>(urls: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for url in urls {
        let host = Url::parse(url).ok().and_then(|it| it.host_str().map(str::to_owned));
        *counts.entry(host).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count)?.0
}

impl Guess {
    /// The guesses that still need a decision, and how many the file has in all.
    pub(crate) fn pending(text: &str, site: &Policy) -> Result<(Vec<Self>, usize), Refusal> {
        // A tool such as jq may have made one list of the lines.
        let records: serde_json::Result<Vec<MatchRecord<String>>> =
            match text.trim_start().starts_with('[') {
                true => serde_json::from_str(text),
                false => serde_json::Deserializer::from_str(text).into_iter().collect(),
            };
        let records = records.map_err(|cause| {
            Refusal::invalid(format!("this is not the output of `canonry match`: {cause}"))
        })?;
        let total = records.len();
        let old_host = commonest_host(records.iter().map(|it| &it.from));
        // An alias's rows apply on that host alone, so its URLs stay whole.
        let old_host = old_host.filter(|it| it == site.host() || !site.owns_host(it));
        let hosts = [old_host, commonest_host(records.iter().flat_map(|it| &it.to))];
        let guesses = records.into_iter().enumerate();
        let guesses = guesses.filter_map(|(at, record)| Self::new(at, record, &hosts, site));
        Ok((guesses.collect(), total))
    }

    /// `hosts` are those under which the old and the new site were read, such as a staging site's.
    fn new(
        number: usize,
        record: MatchRecord<String>,
        hosts: &[Option<String>; 2],
        site: &Policy,
    ) -> Option<Self> {
        let url_of = |cell: &str| typed_url(cell, site.origin(), usize::MAX, false).ok();
        let cell = |text: &String, host: &Option<String>| match Url::parse(text) {
            Ok(url) if url.host_str() == host.as_deref() => {
                let path = &url[Position::BeforePath..];
                [if path.starts_with("//") { site.origin() } else { "" }, path].concat()
            }
            _ => text.clone(),
        };
        let from = cell(&record.from, &hosts[0]);
        let targets = record.to.iter().chain(&record.others).map(|it| cell(it, &hosts[1]));
        let (url, targets) = (url_of(&from)?, Vec::from_iter(targets));
        let best = targets.first().filter(|_| record.to.is_some());
        let has_stayed = best.and_then(|it| url_of(it)).is_some_and(|it| key(&it) == key(&url));
        (!has_stayed && site.rows_taken(&url).is_empty()).then_some(Self {
            number,
            from: source_cell(site.origin(), &from)?,
            is_sure: record.sure && best.is_some(),
            why: match record.score > 0.0 {
                true => format!("{} ({:.0}%)", record.why, record.score * 100.0),
                false => record.why.clone(),
            },
            url,
            targets,
        })
    }

    fn is_live(&self, reader: &Reader) -> Result<bool, StoreError> {
        Ok(reader.last_answer(&self.url)?.is_some_and(|(status, ..)| status == 200))
    }

    /// The row that leads to `target`, or says that the page is gone. It never hides a live page.
    pub(crate) fn row(&self, target: Option<&str>, reader: &Reader) -> Result<Cells, StoreError> {
        let (to, status) = target.map_or(("", "410"), |to| (to, "301"));
        let when = if self.is_live(reader)? { "missing" } else { "" };
        Ok(Cells::new([&self.from, to, status, when, "", ""]))
    }
}

#[derive(Template)]
#[template(path = "review.html", config = "src/askama.toml")]
struct Review<'a> {
    frame: &'a Frame<'a>,
    /// Each with whether its old URL is live, and whether each of its targets is missing.
    guesses: Vec<(&'a Guess, bool, Vec<bool>)>,
    total: u64,
    pending: u64,
    sure: u64,
    pager: Pager,
}

pub(crate) fn show(frame: &Frame<'_>, reader: &Reader) -> Result<Reply, Refusal> {
    frame.edits_folder()?;
    let site = &frame.one_site()?.policy;
    let (pending, total) = Guess::pending(&upload(frame.config, frame.params)?, site)?;
    let (pager, mut guesses) = (Pager::new(frame, pending.len()), Vec::new());
    for guess in &pending[pager.shown.clone()] {
        let missing = guess.targets.iter().map(|path| {
            let answer = reader.last_answer(&[site.origin(), path].concat())?;
            Ok(answer.is_some_and(|(status, ..)| matches!(status, 404 | 410)))
        });
        guesses.push((guess, guess.is_live(reader)?, missing.collect::<Result<_, StoreError>>()?));
    }
    let sure = pending.iter().filter(|it| it.is_sure).count() as u64;
    Ok(ok(Review {
        frame,
        guesses,
        total: total as u64,
        pending: pending.len() as u64,
        sure,
        pager,
    }))
}

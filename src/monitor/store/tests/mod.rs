use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rusqlite::Connection;
use tempfile::TempDir;

use super::batch::{Asker, Batch, MAX_REFERRERS, Sitemap, UrlId};
use super::identity::{MAX_URL_BYTES, Tagger};
use super::ingest::{Ingest, SAME_RESPONSE, UNSEEN_LIFETIME};
use super::settings::Outdated;
use super::shared::Shared;
use super::writer::Writer;
use super::*;
use crate::config::{Purpose, from_text};
use crate::engine::finding::{Excerpt, Finding, PageReport, Resource, RuleId, Severity};
use crate::engine::policy::Policy;
use crate::engine::privacy::Unmasked;

mod endings;
mod file;
mod findings;
mod floods;
mod identity;
mod incidents;
mod memory;
mod moves;
mod reach;
mod relations;
mod traffic;

const SITE: &str = "https://www.example.test";
const HEAD: RuleId = RuleId::META_OUTSIDE_HEAD;
const MISSING: RuleId = RuleId::CANONICAL_MISSING;
const LOOP: RuleId = RuleId::ORIGIN_REDIRECT_LOOP;

fn url(path: &str) -> String {
    format!("{SITE}{path}")
}

fn id(hash: u64) -> UrlId {
    UrlId { hash, ..UrlId::default() }
}

fn page(path: &str, rules: &[RuleId]) -> PageReport {
    let findings = rules.iter().map(|&rule| Finding::new(rule, "wrong")).collect();
    PageReport { page: url(path), findings, ..PageReport::default() }
}

fn naming(path: &str, target: &str) -> PageReport {
    PageReport { canonical: Some(url(target)), ..page(path, &[]) }
}

fn blaming(path: &str, culprit: &str) -> PageReport {
    PageReport {
        findings: vec![Finding::new(HEAD, "wrong").with_culprit(culprit)],
        ..page(path, &[])
    }
}

fn redirect<'a>(from: &'a str, referrer: Option<&'a str>) -> Redirect<'a> {
    let (to, map_row) = (Some("https://www.example.test/new/"), None);
    Redirect {
        from,
        to,
        status: 301,
        reason: "slash",
        map_row,
        referrer,
        dry_run: false,
        is_get: true,
        stays_missing: false,
    }
}

/// The site with further `keys`, and the receiver "chat", which wants high findings.
fn settings(keys: &str) -> Settings {
    let text = format!("site = {{ url = '{SITE}', aliases = ['example.test'] }}\n{keys}");
    let config = from_text("test", &text, Path::new(""), Purpose::Inspect).unwrap();
    Settings { receivers: Some(vec![("chat".into(), Severity::High)]), ..Settings::of(&config) }
}

struct Store {
    _folder: TempDir,
    path: PathBuf,
    max_pages: u64,
    settings: Settings,
}

impl Store {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("findings.db");
        Self { path, _folder: folder, max_pages: 1000, settings: settings("") }
    }

    fn policy(&self) -> &Policy {
        &self.settings.policies[SITE]
    }

    fn capped_settings(&self) -> Settings {
        Settings { max_pages: Some(self.max_pages), ..self.settings.clone() }
    }

    fn recorder(&self) -> Recorder {
        Recorder::start(&self.path, self.capped_settings(), Box::new(|_, _, _| {}))
    }

    /// Runs a recorder from start to close, and returns how much it dropped.
    fn record(&self, traffic: impl FnOnce(&Recorder)) -> u64 {
        let recorder = self.recorder();
        traffic(&recorder);
        recorder.close();
        recorder.dropped()
    }

    fn pages(&self, reports: &[PageReport]) {
        self.record(|recorder| reports.iter().for_each(|it| recorder.page(SITE, it)));
    }

    fn answer(&self, path: &str, status: u16, location: Option<&str>) {
        let answer = Answer {
            url: &url(path),
            status,
            location,
            has_retry_after: false,
            visitor: Some(Visitor::default()),
        };
        self.record(|recorder| recorder.answer(self.policy(), answer));
    }

    /// Writes one batch as a long-running proxy would, `seconds` after 1970.
    fn at(&self, seconds: u64, fill: impl FnOnce(&mut Batch)) {
        let mut batch = Batch::default();
        fill(&mut batch);
        let mut db = database::open_for_writing(&self.path).unwrap();
        let (db, now) = (db.transaction().unwrap(), Timestamp::from_millis(seconds * 1000));
        let settings = self.capped_settings();
        let mut ingest = Ingest::new(&db, &settings, now, Timestamp::default());
        ingest.reconfigure(&Outdated::Everything, &Tagger::of(&self.path)).unwrap();
        ingest.batch(&batch).unwrap();
        ingest.expire().unwrap();
        db.commit().unwrap();
    }

    fn page_at(&self, seconds: u64, report: &PageReport) {
        self.at(seconds, |batch| {
            let tag = report.unmasked.as_ref().map(|it| Tagger::of(&self.path).tag(it.reveal()));
            batch.page(UrlId { tag, ..id(1) }, SITE, report).unwrap();
            if report.kind == Resource::Sitemap {
                batch.sitemap(id(1), Sitemap::of(SITE, report)).unwrap();
            }
        });
    }

    fn answer_at(&self, seconds: u64, path: &str, status: u16, location: Option<&str>) {
        self.at(seconds, |batch| batch.answer(id(1), SITE, &url(path), status, location).unwrap());
    }

    fn reader(&self) -> Reader {
        Reader::open(&self.path).unwrap()
    }

    fn filter(&self, state: State) -> Filter {
        Filter { state, ignores: self.settings.ignores.clone(), ..Filter::default() }
    }

    fn rows(&self, state: State) -> Vec<FindingRow> {
        rows(&self.reader(), &self.filter(state)).unwrap()
    }

    fn open(&self) -> Vec<String> {
        names(&self.rows(State::Open))
    }

    fn incidents(&self) -> Vec<Incident> {
        self.reader().incidents(&self.filter(State::Any), 5).unwrap()
    }

    /// Takes the events that wait for "chat", each as "Opened <culprit>".
    fn events(&self) -> Vec<String> {
        let outbox = Outbox::new(&self.path);
        let events = outbox.pending("chat", &self.settings.ignores, 100).unwrap();
        outbox.acknowledge("chat", &Vec::from_iter(events.iter().map(|it| it.id)), None).unwrap();
        let name =
            |it: Event| format!("{:?} {}", it.change, it.incident.culprit.unwrap_or_default());
        events.into_iter().map(name).collect()
    }
}

/// The worst first, then by page.
fn rows(reader: &Reader, filter: &Filter) -> Result<Vec<FindingRow>, StoreError> {
    let mut rows = reader.rows_at(filter, &reader.positions(filter)?)?;
    rows.sort_by_key(|row| (std::cmp::Reverse(row.severity), row.page.clone()));
    Ok(rows)
}

fn names(rows: &[FindingRow]) -> Vec<String> {
    rows.iter().map(|row| format!("{} {}", &row.page[SITE.len()..], row.rule)).collect()
}

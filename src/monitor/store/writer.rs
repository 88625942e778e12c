//! The thread that commits batches to the database, and keeps trying while the file cannot be
//! written.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{mem, thread};

use rusqlite::{Connection, TransactionBehavior};

use super::batch::{Batch, Sitemap};
use super::error::StoreError;
use super::file::File;
use super::ingest::Ingest;
use super::settings::{Outdated, Settings};
use super::shared::Shared;
use super::timestamp::Timestamp;
use super::watch::Watch;
use crate::config::Stamp;
use crate::engine::finding::Finding;
use crate::engine::rules::site::is_success;

const INTERVAL: Duration = Duration::from_secs(1);
/// The least time between commits, however fast new findings arrive.
const REST: Duration = Duration::from_millis(50);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(3600);
/// How many sitemaps are remembered, so that an unchanged one is not written again.
const MAX_DIGESTS: usize = 10_000;
/// The set of faulty pages cannot remove an entry, so it is rebuilt after this many additions.
const MAX_NOTED: usize = 100_000;

/// A callback for findings about several URLs. It gets the page, the finding and how often it was
/// seen.
pub(crate) type Announce = Box<dyn Fn(&str, &Finding, u64) + Send>;

pub(super) struct Writer {
    pub(super) file: File,
    announce: Announce,
    shared: Arc<Shared>,
    started: Timestamp,
    settings: Settings,
    /// What has yet to be brought into line with `settings`.
    outdated: Option<Outdated>,
    expired_at: Timestamp,
    /// The hash of what each sitemap listed, since the last expiry.
    digests: HashMap<u64, u64>,
    /// How many URLs were added to the set of faulty pages since it was read.
    noted: usize,
    /// A batch that could not be written yet, and when it was taken.
    held: Option<(Batch, Timestamp)>,
    /// The file as it was when it proved unusable. It is left alone until it changes.
    unusable: Option<Stamp>,
}

impl Writer {
    pub(super) fn new(path: &Path, shared: Arc<Shared>, announce: Announce) -> Self {
        Self {
            file: File::new(path),
            announce,
            shared,
            started: Timestamp::now(),
            settings: Settings::default(),
            outdated: Some(Outdated::Everything),
            expired_at: Timestamp::default(),
            digests: HashMap::new(),
            noted: 0,
            held: None,
            unusable: None,
        }
    }

    pub(super) fn run(mut self, woken: &Receiver<()>) {
        loop {
            self.flush();
            let has_trouble = self.shared.control().trouble.is_some();
            thread::sleep(if has_trouble { INTERVAL / 2 } else { REST });
            let abandoned = woken.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Disconnected);
            if abandoned || self.shared.closing.load(Relaxed) {
                return self.flush();
            }
        }
    }

    pub(super) fn flush(&mut self) {
        let waiting = mem::take(&mut self.shared.control().waiting);
        let held = self.held.take();
        if held.is_none_or(|(batch, at)| self.commit(batch, at)) {
            let batch = mem::take(&mut *self.shared.batch());
            self.commit(batch, Timestamp::now());
        }
        self.file.close_if_whole();
        for waiter in waiting {
            let _ = waiter.send(self.shared.control().trouble.clone());
        }
    }

    /// Returns false if the batch was kept for another try.
    fn commit(&mut self, mut batch: Batch, at: Timestamp) -> bool {
        if self.unusable.is_some() && self.unusable == Stamp::of(&self.file.path).ok().flatten() {
            self.discard(&batch);
            return true;
        }
        let outcome = self.write(&mut batch, at);
        let database = self.file.path.display();
        let Err(error) = outcome else {
            if self.shared.control().trouble.take().is_some() {
                tracing::info!(%database, "findings are stored again");
            }
            return true;
        };
        let trouble = error.to_string();
        if self.shared.control().trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
            tracing::error!(%database, "cannot write the findings database: {trouble}");
        }
        if !error.is_passing() {
            self.file.abandon();
            self.unusable = Stamp::of(&self.file.path).ok().flatten();
            self.discard(&batch);
        } else if batch.len() > 0 {
            self.held = Some((batch, at));
        }
        self.held.is_none()
    }

    fn discard(&self, batch: &Batch) {
        self.shared.dropped.fetch_add(batch.len() as u64, Relaxed);
    }

    fn write(&mut self, batch: &mut Batch, at: Timestamp) -> Result<(), StoreError> {
        if let Some(settings) = self.shared.control().settings.take() {
            let outdated = self.outdated.get_or_insert_with(Outdated::nothing);
            outdated.add_changes(&self.settings, &settings);
            self.settings = settings;
        }
        // Someone who deletes or moves the file to start afresh gets a new one.
        if self.file.is_new() {
            self.outdated = Some(Outdated::Everything);
        }
        let upkeep_is_due = self.outdated.is_some() || at.since(self.expired_at) >= EXPIRY_INTERVAL;
        if upkeep_is_due || self.digests.len() > MAX_DIGESTS {
            self.digests.clear();
        }
        let digest = |it: &Sitemap| self.shared.hasher.hash_one(it);
        for (id, activity) in &batch.urls {
            if !activity.last_status().is_some_and(is_success) {
                self.digests.remove(id);
            }
            if !activity.sightings.is_empty() {
                self.shared.faulty.add(&activity.url);
                self.noted += 1;
            }
        }
        batch.sitemaps.retain(|id, it| self.digests.get(id) != Some(&digest(it)));
        if batch.len() == 0 && !upkeep_is_due && self.shared.moves().waiting.is_empty() {
            return Ok(());
        }

        let db = self.file.open()?.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut ingest = Ingest::new(&db, &self.settings, at, self.started);
        if let Some(outdated) = &self.outdated {
            ingest.reconfigure(outdated, &self.shared.tagger)?;
        }
        let moves = mem::take(&mut self.shared.moves().waiting);
        ingest.moves(&moves)?;
        ingest.batch(batch)?;
        if upkeep_is_due {
            ingest.expire()?;
            self.shared.watch.replace(&read_watch(&db)?);
            // The replacement lacks what requests have added since this batch was taken.
            self.shared.batch().urls.values().for_each(|it| self.shared.watch.add_path_of(&it.url));
        }
        self.shared.remember(ingest.newly_known, &db, upkeep_is_due)?;
        let found = ingest.found;
        found.iter().for_each(|(page, ..)| self.shared.faulty.add(page));
        self.noted += found.len();
        if upkeep_is_due || self.noted > MAX_NOTED {
            self.shared.faulty.replace(&read_faulty(&db)?);
            self.noted = 0;
        }
        db.commit()?;

        if upkeep_is_due {
            (self.expired_at, self.outdated) = (at, None);
        }
        self.digests.extend(batch.sitemaps.iter().map(|(id, it)| (*id, digest(it))));
        found.iter().for_each(|(page, it, times)| (self.announce)(page, it, *times));
        Ok(())
    }
}

/// The URLs whose next success would change what is stored.
fn read_watch(db: &Connection) -> rusqlite::Result<Watch> {
    let sql = "
        SELECT url FROM pages WHERE status <> 200 OR unsettled_status IS NOT NULL
            OR id IN (SELECT page FROM findings WHERE source = 2 AND resolved_at IS NULL)
        UNION ALL SELECT url FROM not_found
        UNION ALL SELECT target FROM redirects
            WHERE target IS NOT NULL AND NOT EXISTS (SELECT 1 FROM pages WHERE key = target)";
    read_set(db, sql, Watch::add_path_of)
}

fn read_faulty(db: &Connection) -> rusqlite::Result<Watch> {
    let sql =
        "SELECT url FROM pages WHERE id IN (SELECT page FROM findings WHERE resolved_at IS NULL)";
    read_set(db, sql, Watch::add)
}

fn read_set(db: &Connection, sql: &str, add: fn(&Watch, &str)) -> rusqlite::Result<Watch> {
    let watch = Watch::default();
    for url in db.prepare(sql)?.query_map([], |row| row.get::<_, String>(0))? {
        add(&watch, &url?);
    }
    Ok(watch)
}

//! The handle through which requests reach the store. Nothing here waits for the database.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::batch::{Asker, Batch, Redirect, Sitemap, UrlId};
use super::identity::Tagger;
use super::meter::Full;
use super::settings::Settings;
use super::writer::{Announce, Shared, Writer};
use super::{agents, spelling};
use crate::engine::finding::{Finding, PageReport, Resource};
use crate::engine::policy::Policy;
use crate::engine::privacy::{Unmasked, mask};
use crate::engine::rules::site::{is_success, is_telling};
use crate::engine::url::location_key;

/// How many faulty pages are remembered, so that seeing one again does not hurry the writer.
const RECENT_SLOTS: usize = 1024;

/// How long [`Recorder::flush`] waits for the writer.
const FLUSH_TIME: Duration = Duration::from_secs(60);

/// How the origin answered a public GET for exactly `url`.
pub(crate) struct Answer<'a> {
    pub(crate) url: &'a str,
    pub(crate) status: u16,
    pub(crate) location: Option<&'a str>,
    /// `None` for canonry's own request, which the lists of redirects and missing URLs leave out.
    pub(crate) visitor: Option<Visitor<'a>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Visitor<'a> {
    pub(crate) referrer: Option<&'a str>,
    pub(crate) user_agent: Option<&'a str>,
}

/// Records what traffic shows. A `site` is a policy's origin. Reports and findings come masked, and
/// other URLs are masked here.
#[derive(Clone)]
pub(crate) struct Recorder(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    hasher: RandomState,
    recent: Box<[AtomicU64]>,
    /// Dropping it, with the last recorder, also ends the writer.
    wake: SyncSender<()>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

impl Recorder {
    /// Starts the writer. Trouble with the database is logged, and never reaches the caller.
    pub(crate) fn start(
        path: &Path,
        max_pages: u64,
        settings: Settings,
        announce: Announce,
    ) -> Self {
        let shared = Arc::new(Shared::new(Tagger::of(path)));
        shared.control().settings = Some(settings);
        let (wake, woken) = mpsc::sync_channel(1);
        let writer = Writer::new(path, max_pages, Arc::clone(&shared), announce);
        let writer = thread::Builder::new()
            .name("findings".to_owned())
            .spawn(move || writer.run(&woken))
            .inspect_err(|error| tracing::error!("findings are not stored: {error}"));
        Self(Arc::new(Handle {
            shared,
            hasher: RandomState::new(),
            recent: (0..RECENT_SLOTS).map(|_| AtomicU64::new(0)).collect(),
            wake,
            writer: Mutex::new(writer.ok()),
        }))
    }

    /// Applies a reloaded configuration, also to what is already stored.
    pub(crate) fn configure(&self, settings: Settings) {
        self.0.shared.control().settings = Some(settings);
        self.wake();
    }

    /// Records one check of a page, a sitemap or robots.txt. What it no longer finds is resolved.
    pub(crate) fn page(&self, site: &str, report: &PageReport) {
        let id = self.id(&report.page, report.unmasked.as_ref().map(Unmasked::reveal));
        let is_worth_writing = self.add(|batch| batch.page(id, site, report));
        if report.kind == Resource::Sitemap {
            let sitemap = Sitemap::of(site, report);
            self.add(|batch| batch.sitemap(id, sitemap));
        }
        if is_worth_writing {
            self.wake();
        } else if !report.findings.is_empty() {
            self.hurry_if_new(id.hash);
        }
    }

    /// Records a finding about the exchange with the origin, such as a loop. The check of the same
    /// response does not resolve it; a later response that comes without it does.
    pub(crate) fn finding(&self, site: &str, page: &str, finding: Finding) {
        let (id, masked) = self.identify(page);
        self.0.shared.watch.add_path_of(page);
        self.add(|batch| batch.finding(id, site, &masked, &finding));
        self.hurry_if_new(id.hash);
    }

    /// Whether [`answer`](Self::answer) has a use for this status on this path. Few successes
    /// matter, so most requests need build no URL.
    pub(crate) fn wants_answer(&self, status: u16, path: &str) -> bool {
        is_telling(status) && (!is_success(status) || self.0.shared.watch.may_hold(path))
    }

    pub(crate) fn answer(&self, policy: &Policy, answer: Answer<'_>) {
        let Answer { url: asked, status, location, visitor } = answer;
        if !is_telling(status) {
            return;
        }
        let (site, untracked) = (policy.origin(), spelling::untracked(policy, asked));
        let (id, url) = self.identify(&untracked);
        let target = location.map(|location| location_key(asked, location));
        let location =
            target.as_deref().map(|it| spelling::masked(spelling::untracked(policy, it)));
        if !is_success(status) {
            self.0.shared.watch.add_path_of(asked);
        }
        let is_worth_writing =
            self.add(|batch| batch.answer(id, site, &url, status, location.as_deref()));
        // A scanner's flood is not worth the writer's time.
        if is_worth_writing && id.may_be_faulty {
            self.wake();
        }

        let Some(Visitor { referrer, user_agent }) = visitor else { return };
        if matches!(status, 404 | 410) {
            // A scanner may send the URL itself as its referrer, which is no link.
            let referrer = referrer
                .filter(|it| *it != asked)
                .map(|it| spelling::masked(spelling::untracked(policy, it)));
            let referrer = referrer.as_deref().map(|it| (it, spelling::is_own(policy, it)));
            let asker = Asker { referrer, agent: user_agent.and_then(agents::claimed_by) };
            self.add(|batch| batch.not_found(id, site, &url, status, asker));
        } else if matches!(status, 301 | 308) && target.is_some() {
            let (from, to, reason) = (asked, target.as_deref(), "origin");
            let (map_row, dry_run, is_get, stays_missing) = (None, false, true, false);
            self.redirect(
                policy,
                Redirect {
                    from,
                    to,
                    status,
                    reason,
                    map_row,
                    referrer,
                    dry_run,
                    is_get,
                    stays_missing,
                },
            );
        }
    }

    /// Counts one redirect and its referrer.
    pub(crate) fn redirect(&self, policy: &Policy, sent: Redirect<'_>) {
        let from = spelling::redirected(policy, sent.from);
        let id = self.0.hasher.hash_one((&*from, sent.dry_run, sent.is_get));
        let referrer = sent.referrer.map(|it| spelling::masked(spelling::untracked(policy, it)));
        let is_internal = sent.referrer.is_some_and(|it| spelling::is_own(policy, it));
        if self.0.shared.batch().redirect_again(id, referrer.as_deref(), is_internal) {
            return;
        }
        // Only a new entry needs its text.
        let from = spelling::masked(from);
        let to = sent.to.map(|to| spelling::masked(spelling::redirected(policy, to)));
        let counted =
            Redirect { from: &from, to: to.as_deref(), referrer: referrer.as_deref(), ..sent };
        self.add(|batch| {
            let is_first = batch.redirect(id, policy.origin(), &counted, is_internal)?;
            counted
                .to
                .filter(|_| is_first)
                .inspect(|target| self.0.shared.watch.add_path_of(target));
            Ok(())
        });
    }

    /// Waits until everything recorded so far is stored, or says why it is not.
    pub(crate) fn flush(&self) -> Result<(), String> {
        let (sender, outcome) = mpsc::channel();
        self.0.shared.control().waiting.push(sender);
        self.wake();
        let trouble = outcome.recv_timeout(FLUSH_TIME);
        trouble
            .unwrap_or_else(|_| Some("its writer does not answer".to_owned()))
            .map_or(Ok(()), Err)
    }

    /// Why new findings are not being stored just now.
    pub(crate) fn trouble(&self) -> Option<String> {
        self.0.shared.control().trouble.clone()
    }

    /// How many records were lost because the writer could not keep up, or could not write.
    pub(crate) fn dropped(&self) -> u64 {
        self.0.shared.dropped.load(Relaxed)
    }

    /// Writes what is pending and ends the writer. Blocks until that is done.
    pub(crate) fn close(&self) {
        self.0.shared.closing.store(true, Relaxed);
        self.wake();
        let writer = self.0.writer.lock().unwrap_or_else(PoisonError::into_inner).take();
        if writer.is_some_and(|writer| writer.join().is_err()) {
            tracing::error!("the findings writer had stopped; recent findings were not stored");
        }
    }

    /// Masks a URL.
    fn identify<'a>(&self, url: &'a str) -> (UrlId, Cow<'a, str>) {
        let masked = mask(url);
        (self.id(&masked, (masked != url).then_some(url)), masked)
    }

    fn id(&self, url: &str, unmasked: Option<&str>) -> UrlId {
        let Handle { shared, hasher, .. } = &*self.0;
        let tag = unmasked.map(|url| shared.tagger.tag(url));
        UrlId { hash: hasher.hash_one((url, tag)), tag, may_be_faulty: shared.faulty.may_hold(url) }
    }

    /// Returns whether the batch is now large enough to be written at once.
    fn add(&self, add: impl FnOnce(&mut Batch) -> Result<(), Full>) -> bool {
        let mut batch = self.0.shared.batch();
        if add(&mut batch).is_err() {
            self.0.shared.dropped.fetch_add(1, Relaxed);
        }
        batch.is_worth_writing()
    }

    fn hurry_if_new(&self, id: u64) {
        let slot = &self.0.recent[id as usize % RECENT_SLOTS];
        if slot.load(Relaxed) != id {
            slot.store(id, Relaxed);
            self.wake();
        }
    }

    fn wake(&self) {
        // A full channel means that the writer has been called already.
        let _ = self.0.wake.try_send(());
    }
}

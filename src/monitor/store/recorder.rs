//! The handle through which requests reach the store. Nothing here waits for the database.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::activity::Failure;
use super::batch::{Asker, Redirect};
use super::identity::Tagger;
use super::observation::Observation;
use super::settings::Settings;
use super::shared::Shared;
use super::writer::{Announce, Writer};
use super::{agents, spelling};
use crate::engine::finding::{Finding, PageReport};
use crate::engine::policy::Policy;
use crate::engine::rules::site::{is_success, is_telling};
use crate::engine::url::location_key;

/// How long [`Recorder::flush`] waits for the writer.
const FLUSH_TIME: Duration = Duration::from_secs(60);

/// How the origin answered a public GET for exactly `url`.
pub(crate) struct Answer<'a> {
    pub(crate) url: &'a str,
    pub(crate) status: u16,
    pub(crate) location: Option<&'a str>,
    pub(crate) has_retry_after: bool,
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
pub(crate) struct Recorder {
    pub(super) shared: Arc<Shared>,
    /// Dropping it, with the last recorder, also ends the writer.
    wake: SyncSender<()>,
    writer: Arc<Mutex<Option<JoinHandle<()>>>>,
}

impl Recorder {
    /// Starts the writer. Trouble with the database is logged, and never reaches the caller.
    pub(crate) fn start(path: &Path, settings: Settings, announce: Announce) -> Self {
        let shared = Arc::new(Shared::new(Tagger::of(path)));
        shared.control().settings = Some(settings);
        let (wake, woken) = mpsc::sync_channel(1);
        let writer = Writer::new(path, Arc::clone(&shared), announce);
        let writer = thread::Builder::new()
            .name("findings".to_owned())
            .spawn(move || writer.run(&woken))
            .inspect_err(|error| tracing::error!("findings are not stored: {error}"));
        Self { shared, wake, writer: Arc::new(Mutex::new(writer.ok())) }
    }

    /// Applies a reloaded configuration, also to what is already stored.
    pub(crate) fn configure(&self, settings: Settings) {
        self.shared.control().settings = Some(settings);
        self.wake();
    }

    /// Records one observation. If the batch is full it is dropped, so whoever makes thousands at
    /// once must [`flush`](Self::flush) after every few hundred.
    pub(crate) fn observe(&self, site: &str, seen: Observation<'_>) {
        if self.shared.observe(site, seen) {
            self.wake();
        }
    }

    pub(crate) fn page(&self, site: &str, report: &PageReport) {
        self.observe(site, Observation::Page(report));
    }

    /// Records a finding about the exchange with the origin, such as a loop. The check of the same
    /// response does not resolve it; a later response that comes without it does.
    pub(crate) fn finding(&self, site: &str, page: &str, finding: Finding) {
        let (id, masked) = self.shared.identify(page);
        self.shared.watch.add_path_of(page);
        self.shared.add(|batch| batch.finding(id, site, &masked, &finding));
        if self.shared.is_new_fault(id) {
            self.wake();
        }
    }

    /// Whether [`answer`](Self::answer) has a use for this status on this path. Few successes
    /// matter, so most requests need build no URL.
    pub(crate) fn wants_answer(&self, status: u16, path: &str) -> bool {
        is_telling(status) && (!is_success(status) || self.shared.watch.may_hold(path))
    }

    pub(crate) fn answer(&self, policy: &Policy, answer: Answer<'_>) {
        let Answer { url: asked, status, location, has_retry_after, visitor } = answer;
        if !is_telling(status) {
            return;
        }
        let (site, untracked) = (policy.origin(), spelling::untracked(policy, asked));
        let (id, url) = self.shared.identify(&untracked);
        let location = location.filter(|_| (300..400).contains(&status));
        let target = location.map(|location| location_key(asked, location));
        let location =
            target.as_deref().map(|it| spelling::masked(spelling::untracked(policy, it)));
        if !is_success(status) {
            self.shared.watch.add_path_of(asked);
        }
        let is_worth_writing = self.shared.add(|batch| match status {
            503 if has_retry_after => batch.failure(id, site, &url, status, Failure::Announced),
            _ => batch.answer(id, site, &url, status, location.as_deref()),
        });
        // Only a URL with an open finding hurries the writer, so that a scanner's flood does not.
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
            self.shared.add(|batch| batch.not_found(id, site, &url, status, asker));
        } else if matches!(status, 301 | 308) && target.is_some() {
            let sent = Redirect::new(asked, target.as_deref(), status, "origin");
            self.redirect(policy, Redirect { referrer, ..sent });
        }
    }

    /// Records that the origin gave no answer to a GET, for which canonry has sent `status` instead.
    /// That counts only against a known page.
    pub(crate) fn no_answer(&self, policy: &Policy, url: &str, status: u16) {
        let untracked = spelling::untracked(policy, url);
        let (id, masked) = self.shared.identify(&untracked);
        self.shared.watch.add_path_of(url);
        self.shared
            .add(|it| it.failure(id, policy.origin(), &masked, status, Failure::Unreachable));
    }

    /// Records the fingerprint of a page's text. `page` is the URL in the page's report.
    pub(crate) fn fingerprint(&self, site: &str, page: &str, bytes: Vec<u8>) {
        let id = self.shared.id(page, None);
        self.shared.add(|batch| batch.fingerprint(id, site, page, &bytes));
    }

    /// Counts one redirect and its referrer.
    pub(crate) fn redirect(&self, policy: &Policy, sent: Redirect<'_>) {
        let from = spelling::redirected(policy, sent.from);
        let id = self.shared.hasher.hash_one((&*from, sent.dry_run, sent.is_get));
        let referrer = sent.referrer.map(|it| spelling::masked(spelling::untracked(policy, it)));
        let is_internal = sent.referrer.is_some_and(|it| spelling::is_own(policy, it));
        if self.shared.batch().redirect_again(id, referrer.as_deref(), is_internal) {
            return;
        }
        // Masking is costly, so it is done only for a redirect that is not in the batch yet.
        let from = spelling::masked(from);
        let to = sent.to.map(|to| spelling::masked(spelling::redirected(policy, to)));
        let counted =
            Redirect { from: &from, to: to.as_deref(), referrer: referrer.as_deref(), ..sent };
        self.shared.add(|batch| {
            let is_first = batch.redirect(id, policy.origin(), &counted, is_internal)?;
            counted.to.filter(|_| is_first).inspect(|target| self.shared.watch.add_path_of(target));
            Ok(())
        });
    }

    /// Waits until everything recorded so far is stored, or says why it is not.
    pub(crate) fn flush(&self) -> Result<(), String> {
        let (sender, outcome) = mpsc::channel();
        self.shared.control().waiting.push(sender);
        self.wake();
        let trouble = outcome.recv_timeout(FLUSH_TIME);
        trouble
            .unwrap_or_else(|_| Some("its writer does not answer".to_owned()))
            .map_or(Ok(()), Err)
    }

    /// Whether so much is waiting to be stored that a crawl should let the writer catch up.
    pub(crate) fn is_behind(&self) -> bool {
        let is_behind = self.shared.batch().is_worth_writing();
        if is_behind {
            self.wake();
        }
        is_behind
    }

    /// Why new findings are not being stored just now.
    pub(crate) fn trouble(&self) -> Option<String> {
        self.shared.control().trouble.clone()
    }

    /// How many records were lost because the writer could not keep up, or could not write.
    pub(crate) fn dropped(&self) -> u64 {
        self.shared.dropped.load(Relaxed)
    }

    /// Writes what is pending and ends the writer. Blocks until that is done.
    pub(crate) fn close(&self) {
        self.shared.closing.store(true, Relaxed);
        self.wake();
        let writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner).take();
        if writer.is_some_and(|writer| writer.join().is_err()) {
            tracing::error!("the findings writer had stopped; recent findings were not stored");
        }
    }

    pub(super) fn wake(&self) {
        // If the channel is full, the writer has been woken already.
        let _ = self.wake.try_send(());
    }
}

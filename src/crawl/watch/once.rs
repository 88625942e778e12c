//! One whole round of every site, with its alerts, for cron and CI.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};
use tokio::task::{LocalSet, spawn_blocking, spawn_local};
use tokio::time::sleep;

use super::asker::{self, Conditional};
use super::context::Context;
use super::journal::Journal;
use super::watcher::{Health, Watcher, safe_urls};
use crate::config::SiteConfig;
use crate::crawl::fetch::site::Fetched;
use crate::monitor::alert::{Conditions, Courier, Surroundings};
use crate::monitor::blame::Tracer;
use crate::monitor::report::text::plain;
use crate::monitor::store::Recorder;
use crate::proxy::Sites;

/// The store believes a server error once it has come three times in ten seconds.
const BETWEEN_TRIES: Duration = Duration::from_millis(5200);
/// How many pages are asked for to confirm an outage, and to learn how far it reaches.
const CONFIRMING: usize = 20;
/// How many sites' ends are taken together, if they come at the same time.
const AT_ONCE: usize = 1000;

/// Fails if no site has ever answered, and none does now. That is a mistake in the URL more often
/// than it is an outage.
pub(crate) async fn check_first_contact(
    sites: &Arc<Sites>,
    journal: &Journal,
) -> Result<(), Vec<String>> {
    let all = &sites.config.sites;
    if all.iter().any(|site| journal.of(site.policy.origin()).was_reached) {
        return Ok(());
    }
    let mut tries = FuturesUnordered::from_iter(all.iter().map(|site| async move {
        let name = site.policy.origin();
        contact(sites, site)
            .await
            .map_err(|cause| format!("cannot watch {name}: {}", plain(&cause)))
    }));
    let mut causes = Vec::new();
    while let Some(outcome) = tries.next().await {
        let Err(cause) = outcome else { return Ok(()) };
        causes.push(cause);
    }
    causes.sort();
    Err(causes)
}

async fn contact(sites: &Arc<Sites>, site: &SiteConfig) -> Result<(), String> {
    let site = asker::open_plain(sites, site).map_err(|cause| cause.to_string())?;
    match site.visit(site.home(), false).await.map_err(|cause| cause.to_string())? {
        Fetched::Redirect(_, to) if to.origin() != site.home().origin() => {
            let other = to.origin().ascii_serialization();
            Err(format!("it redirects to {to}; if that is the site, watch {other}"))
        }
        Fetched::Other(status @ 400..) => Err(format!("its home page answers {status}")),
        _ => Ok(()),
    }
}

/// Runs the rounds side by side, and sends each site's alerts as soon as its round has ended.
/// Returns why any alerts could not be sent. Those are kept for the next run.
pub(crate) async fn once(
    sites: Arc<Sites>,
    recorder: Recorder,
    journal: Arc<Journal>,
    database: &Path,
) -> io::Result<Vec<String>> {
    let run = Arc::new(Run { sites: Arc::clone(&sites), journal: Arc::clone(&journal) });
    let context = Rc::new(Context::new(move || Arc::clone(&sites), recorder, journal, database));
    context.flush().await?;
    let cache = Arc::clone(&context.cache);
    spawn_blocking(move || cache.sweep()).await?;
    let unfinished = Rc::new(RefCell::new(HashSet::new()));
    let all = async {
        let watchers = run.sites.config.sites.iter().filter_map(|it| Watcher::new(&context, it));
        let rounds = FuturesUnordered::from_iter(watchers.map(|watcher| {
            let unfinished = Rc::clone(&unfinished);
            unfinished.borrow_mut().insert(watcher.name.clone());
            spawn_local(async move {
                let outcome = round(&watcher).await;
                unfinished.borrow_mut().remove(&watcher.name);
                outcome
            })
        }));
        let (mut ends, mut tracer, mut unsent) =
            (rounds.ready_chunks(AT_ONCE), Tracer::default(), Vec::new());
        while let Some(ended) = ends.next().await {
            for outcome in ended {
                outcome??;
            }
            let waiting = unfinished.borrow().clone();
            context.flush().await?;
            context.journal.save().await.map_err(io::Error::other)?;
            while tracer.trace_next(&run.sites).await.map_err(io::Error::other)? {}
            let couriers = run.sites.config.alerts.iter().map(|receiver| {
                Courier::new(receiver.id.clone(), Arc::<Run>::clone(&run)).send_now(waiting.clone())
            });
            unsent = join_all(couriers).await.into_iter().filter_map(Result::err).collect();
        }
        Ok(unsent)
    };
    LocalSet::new().run_until(all).await
}

/// One site's round. No later request will confirm a server error, so the round does.
async fn round(watcher: &Watcher) -> io::Result<()> {
    if watcher.key_round().await? == Health::Away {
        return Ok(());
    }
    let is_finished = watcher.whole_round().await?;
    if watcher.failing.borrow().is_empty() {
        return Ok(());
    }
    if !is_finished {
        let (name, (_, policy)) = (watcher.name.clone(), watcher.open(Conditional::RobotsTxt)?);
        let known = watcher.context.read(move |it| it.remembered(&name)).await?.urls;
        watcher.ask(safe_urls(&policy, &known).take(CONFIRMING).collect()).await?;
    }
    let failing = watcher.failing.take();
    let mut first = Vec::from_iter(failing.iter().filter_map(|url| url.parse().ok()));
    let rest = first.split_off(CONFIRMING.min(first.len()));
    for _ in 0..2 {
        watcher.context.flush().await?;
        sleep(BETWEEN_TRIES).await;
        watcher.ask(first.clone()).await?;
    }
    // While the site is known to be failing, one more error is enough for any other page.
    watcher.context.flush().await?;
    watcher.ask(rest).await.map(drop)
}

/// The surroundings of the couriers.
struct Run {
    sites: Arc<Sites>,
    journal: Arc<Journal>,
}

impl Surroundings for Run {
    fn sites(&self) -> Arc<Sites> {
        Arc::clone(&self.sites)
    }

    fn permit_to_send(&self) -> Option<OwnedRwLockReadGuard<()>> {
        Arc::new(RwLock::new(())).try_read_owned().ok()
    }

    fn conditions(&self) -> Conditions {
        self.journal.conditions(&self.sites.config)
    }

    fn count_alert(&self, _: bool) {}
}

//! Runs every watched site's rounds for as long as the process lives.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinHandle, LocalSet, spawn_blocking, spawn_local};
use tokio::time::{Instant, sleep, sleep_until};

use super::context::Context;
use super::journal::Journal;
use super::watcher::{Health, Watcher};
use crate::config::{SiteConfig, Watch};
use crate::monitor::store::{Recorder, Timestamp};
use crate::proxy::Sites;

/// How often reloads are taken up, and the journal is saved.
const POLL: Duration = Duration::from_millis(500);
const SWEEP_EVERY: Duration = Duration::from_secs(3600);
/// Sites begin this far apart, so that their key rounds do not all come at once.
const STAGGER: Duration = Duration::from_millis(40);

/// Keeps one task for each watched site, so that no site waits for another. `sites` gives the
/// running configuration. No round runs while `is_active` returns false, as during an upgrade.
pub(crate) async fn keep_watch(
    sites: impl Fn() -> Arc<Sites> + 'static,
    is_active: impl Fn() -> bool,
    recorder: Recorder,
    journal: Arc<Journal>,
    database: &Path,
) {
    let context = Rc::new(Context::new(sites, recorder, journal, database));
    let supervise = async {
        let (mut tasks, mut sweep_at) = (HashMap::new(), Instant::now());
        loop {
            if sweep_at <= Instant::now() {
                let cache = Arc::clone(&context.cache);
                let _ = spawn_blocking(move || cache.sweep()).await;
                sweep_at = Instant::now() + SWEEP_EVERY;
            }
            let running = (context.sites)();
            adjust(&mut tasks, &context, if is_active() { &running.config.sites } else { &[] });
            drop(running);
            // The recorder has already logged what is wrong with the database.
            let _ = context.journal.save().await;
            sleep(POLL).await;
        }
    };
    LocalSet::new().run_until(supervise).await
}

/// Ends the tasks whose site or settings are gone, and starts those that are missing.
fn adjust(
    tasks: &mut HashMap<String, (Watch, JoinHandle<()>)>,
    context: &Rc<Context>,
    sites: &[SiteConfig],
) {
    let wanted: HashMap<_, _> =
        sites.iter().filter_map(|it| Some((it.policy.origin(), it.watch.as_ref()?))).collect();
    tasks.retain(|name, (watch, task)| {
        let stays = wanted.get(name.as_str()) == Some(&&*watch) && !task.is_finished();
        if !stays {
            task.abort();
        }
        stays
    });
    let missing = sites.iter().filter(|it| !tasks.contains_key(it.policy.origin()));
    let watchers = Vec::from_iter(missing.filter_map(|site| Watcher::new(context, site)));
    for (position, watcher) in (0..).zip(watchers) {
        let (name, watch) = (watcher.name.clone(), watcher.watch.clone());
        let wait = (STAGGER * position).min(watch.key_every);
        tasks.insert(name, (watch, spawn_local(run(watcher, wait))));
    }
}

async fn run(watcher: Watcher, wait: Duration) {
    // The pace outlives a reload, which may have changed the rate.
    watcher.slow_down_to(Duration::ZERO);
    sleep(wait).await;
    let (site, Watch { every, key_every, .. }) = (&watcher.name, &watcher.watch);
    let health = Cell::new(Health::Away);
    let key_rounds = async {
        loop {
            let next = Instant::now() + *key_every;
            match watcher.key_round().await {
                Ok(seen) => health.set(seen),
                Err(cause) => tracing::warn!(%site, %cause, "a key round failed"),
            }
            sleep_until(next).await;
        }
    };
    let whole_rounds = async {
        loop {
            let (rounds, now) = (watcher.context.journal.of(site), Timestamp::now());
            // `every` may have been shortened since the next round was planned.
            let is_due = rounds.next_at.is_none_or(|at| at <= now)
                || rounds.started_at.is_none_or(|at| now.since(at) >= *every);
            if is_due
                && health.get() != Health::Away
                && let Err(cause) = watcher.whole_round().await
            {
                tracing::warn!(%site, %cause, "a round failed");
            }
            sleep(POLL).await;
        }
    };
    futures_util::future::join(key_rounds, whole_rounds).await;
}

//! The tasks that tell the owner: the lookout, one that traces incidents, and a courier for each receiver.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Builder;
use tokio::sync::OwnedRwLockReadGuard;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::state::Shared;
use crate::monitor::alert::{Conditions, Courier, Subject, Surroundings};
use crate::monitor::blame::Tracer;
use crate::monitor::lookout::Lookout;
use crate::monitor::report::text::brief;
use crate::monitor::store::Timestamp;
use crate::proxy::Sites;

const POLL: Duration = Duration::from_millis(300);
const AFTER_FAILURE: Duration = Duration::from_secs(10);

impl Shared {
    /// The tasks follow reloads by themselves, and end with the process. They get a thread of their
    /// own, because starting a command or reading the system's certificates blocks.
    pub(super) fn start_alerts(self: Arc<Self>) -> io::Result<()> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        runtime.spawn(Arc::clone(&self).keep_couriers());
        runtime.spawn(Arc::clone(&self).look_out());
        let thread = std::thread::Builder::new().name("alerts".to_owned());
        thread.spawn(move || runtime.block_on(self.trace())).map(drop)
    }

    async fn keep_couriers(self: Arc<Self>) {
        let mut couriers = HashMap::<String, JoinHandle<()>>::new();
        loop {
            couriers.retain(|_, task| !task.is_finished());
            for receiver in &self.sites().config.alerts {
                let courier = || Courier::new(receiver.id.clone(), Arc::<Self>::clone(&self)).run();
                couriers.entry(receiver.id.clone()).or_insert_with(|| tokio::spawn(courier()));
            }
            sleep(POLL).await;
        }
    }

    async fn look_out(self: Arc<Self>) {
        let Some(recorder) = &self.outputs.recorder else { return };
        let (mut lookout, mut pause) = (Lookout::default(), POLL);
        loop {
            sleep(pause).await;
            let started = Instant::now();
            let has_failed =
                self.is_primary() && lookout.look(&self.sites(), recorder).await.is_err();
            // A store with many open incidents takes long to read, and is then read less often.
            pause = if has_failed {
                AFTER_FAILURE
            } else {
                (started.elapsed() * 5).clamp(2 * POLL, AFTER_FAILURE)
            };
        }
    }

    async fn trace(self: Arc<Self>) {
        let mut tracer = Tracer::default();
        loop {
            sleep(POLL).await;
            // The recorder has already logged what is wrong with the database.
            if self.is_primary() && tracer.trace_next(&self.sites()).await.is_err() {
                sleep(AFTER_FAILURE).await;
            }
        }
    }
}

impl Surroundings for Shared {
    fn sites(&self) -> Arc<Sites> {
        self.live.load_full()
    }

    fn permit_to_send(&self) -> Option<OwnedRwLockReadGuard<()>> {
        Arc::clone(&self.sending_alerts).try_read_owned().ok().filter(|_| self.is_primary())
    }

    fn conditions(&self) -> Conditions {
        let problems = self.resolver.statuses().into_iter().filter_map(|it| {
            let end = it.expires.map(Timestamp::from_seconds);
            let problem = match (end, it.failure) {
                (None, Some(cause)) => format!("cannot be had ({cause})"),
                (Some(end), Some(cause)) => {
                    format!("cannot be renewed ({cause}), and is valid until {end}")
                }
                (Some(end), None) if it.expires_soon => format!("is valid only until {end}"),
                _ => return None,
            };
            Some((Subject::Certificate { name: it.name }, problem))
        });
        let refusals = self.refusals.load();
        let live = self.live.load();
        let edits = live.config.sites.iter().filter_map(|site| {
            Some((Some(site.policy.origin().to_owned()), site.edits_fault()?.to_owned()))
        });
        let refusals = refusals.iter().cloned().chain(edits).map(|(site, cause)| {
            let problem = format!(
                "was refused at a reload, so the previous one stays: {}",
                brief(&cause, 600)
            );
            (Subject::Config { site }, problem)
        });
        let rounds = self.outputs.journal.iter().flat_map(|it| it.conditions(&live.config));
        problems.chain(refusals).chain(rounds).collect()
    }

    fn count_alert(&self, is_sent: bool) {
        self.outputs.metrics.alert(is_sent);
    }
}

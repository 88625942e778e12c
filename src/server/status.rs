//! The running proxy, as the admin listener sees it.

use super::state::Shared;
use crate::monitor::recheck::{Rechecked, recheck};
use crate::monitor::store::Recorder;

impl Shared {
    pub(super) fn token(&self) -> Option<String> {
        self.live.load().config.admin.as_ref()?.token.clone()
    }

    pub(super) fn metrics(&self) -> String {
        let (metrics, recorder) = (&self.outputs.metrics, &self.outputs.recorder);
        // A name without a certificate counts as long expired, so that expiry alerts cover it.
        let certificates = self.resolver.statuses().into_iter();
        metrics.certificates(
            certificates.map(|it| (it.name, it.expires.unwrap_or(0), it.failure.is_some())),
        );
        let live = self.live.load();
        for (gauge, value) in [
            (&metrics.origin_requests, live.queues.values().map(|it| it.active()).sum()),
            (&metrics.queue_length, live.queues.values().map(|it| it.waiting()).sum()),
            (&metrics.memory, live.memory.used()),
            (&metrics.connections_limit, self.connection_limit()),
        ] {
            gauge.set(i64::try_from(value).unwrap_or(i64::MAX));
        }
        for (counter, total) in [
            (&metrics.findings_dropped, recorder.as_ref().map_or(0, |it| it.dropped())),
            (&metrics.pages_skipped, live.memory.pages_skipped()),
            (&metrics.bodies_unbuffered, live.memory.bodies_skipped()),
        ] {
            counter.inc_by(total.saturating_sub(counter.get()));
        }
        metrics.encode()
    }

    /// Asks the origin for pairs of site and URL, and stores what they show.
    pub(super) async fn recheck(&self, urls: &[(String, String)]) -> Result<Rechecked, String> {
        recheck(&self.sites(), self.recorder()?, urls).await.map_err(unwritable)
    }

    /// Stores that a learned move is refused, or is so no longer. This blocks.
    pub(super) fn refuse_move(&self, from: &str, is_refused: bool) -> Result<(), String> {
        self.recorder()?.refuse_move(from, is_refused);
        self.recorder()?.flush().map_err(unwritable)
    }

    fn recorder(&self) -> Result<&Recorder, &'static str> {
        self.outputs.recorder.as_ref().ok_or("findings.database is off")
    }

    /// Why new findings are not being stored.
    pub(super) fn store_trouble(&self) -> Option<String> {
        self.outputs.recorder.as_ref()?.trouble()
    }
}

fn unwritable(cause: String) -> String {
    format!("the findings database cannot be written: {cause}")
}

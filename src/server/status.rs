//! The running proxy, as the admin listener sees it.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::edits;
use super::state::Shared;
use crate::config::Config;
use crate::monitor::recheck::{Rechecked, recheck};
use crate::proxy::Sites;
use crate::server::admin::Proxy;
use crate::server::tls::Resolver;

pub(super) struct Status {
    pub(super) shared: Arc<Shared>,
    pub(super) resolver: Arc<Resolver>,
}

impl Proxy for Status {
    fn is_ready(&self) -> bool {
        !self.shared.drain.is_cancelled()
    }

    fn token(&self) -> Option<String> {
        self.shared.live.load().config.admin.as_ref()?.token.clone()
    }

    fn metrics(&self) -> String {
        let (metrics, recorder) = (&self.shared.outputs.metrics, &self.shared.outputs.recorder);
        // A name without a certificate counts as long expired, so that expiry alerts cover it.
        let certificates = self.resolver.statuses().into_iter();
        metrics.certificates(
            certificates.map(|it| (it.name, it.expires.unwrap_or(0), it.failure.is_some())),
        );
        let live = self.shared.live.load();
        for (gauge, value) in [
            (&metrics.origin_requests, live.queues.values().map(|it| it.active()).sum()),
            (&metrics.queue_length, live.queues.values().map(|it| it.waiting()).sum()),
            (&metrics.memory, live.memory.used()),
            (&metrics.connections_limit, self.shared.connection_limit()),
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

    fn recheck(
        &self,
        urls: Vec<(String, String)>,
    ) -> BoxFuture<'static, Result<Rechecked, String>> {
        let (sites, recorder) = (self.sites(), self.shared.outputs.recorder.clone());
        Box::pin(async move {
            recheck(&sites, &recorder.ok_or("findings.database is off")?, &urls)
                .await
                .map_err(|cause| format!("the findings database cannot be written: {cause}"))
        })
    }

    fn reconfigure(&self, edit: &mut dyn FnMut(&Sites) -> Option<Config>) -> Result<(), String> {
        let ignores = self.sites().config.ignores.len();
        edits::reconfigure(&self.shared, edit)?;
        // A dismissal moves findings to another incident, and the next screen must name that one.
        if let Some(recorder) = &self.shared.outputs.recorder
            && self.sites().config.ignores.len() != ignores
        {
            let _ = recorder.flush();
        }
        Ok(())
    }

    fn refuse_move(&self, from: &str, is_refused: bool) -> Result<(), String> {
        let recorder = self.shared.outputs.recorder.as_ref().ok_or("findings.database is off")?;
        recorder.refuse_move(from, is_refused);
        recorder
            .flush()
            .map_err(|cause| format!("the findings database cannot be written: {cause}"))
    }

    fn store_trouble(&self) -> Option<String> {
        self.shared.outputs.recorder.as_ref()?.trouble()
    }

    fn sites(&self) -> Arc<Sites> {
        self.shared.live.load_full()
    }
}

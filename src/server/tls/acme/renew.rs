//! Keeps one name supplied with a certificate. No failure takes away the one in use.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::account;
use super::challenges::Challenges;
use super::error::AcmeError;
use super::order::{self, Advice};
use super::storage::Storage;
use super::transport::Transport;
use crate::config::{Acme, PemFiles, pem};
use crate::proxy::client::Validity;
use crate::server::tls::certificate::{Certificate, now};
use crate::server::tls::resolver::{Issued, Resolver};

/// The pause after the first failure. It then grows fourfold, which stays within Let's Encrypt's
/// five failed validations an hour.
const FIRST_RETRY: Duration = Duration::from_secs(15);
/// The longest pause after a failure, and between looks at the authority's advice.
const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 3600);
/// The shortest pause between two orders, or two requests for advice.
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const ORDER_TIME: Duration = Duration::from_secs(240);
const ADVICE_TIME: Duration = Duration::from_secs(30);

/// One order at a time spares the authority's rate limits, and creates only one account.
static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);

pub(super) struct Renewer {
    pub(super) name: String,
    pub(super) acme: Acme,
    pub(super) storage: Storage,
    pub(super) resolver: Arc<Resolver>,
    pub(super) challenges: Arc<Challenges>,
}

impl Renewer {
    /// Puts this authority's stored certificate to use, and returns it. Without one, another
    /// directory's serves until the first order is through.
    pub(super) fn adopt_stored(&self) -> Option<Arc<Certificate>> {
        let own = self.read(&self.storage.certificate(&self.name));
        let stand_in = || self.storage.any_certificate(&self.name).find_map(|it| self.read(&it));
        let stand_in = own.is_none().then(stand_in).flatten();
        self.resolver.update(&self.name, |issued| {
            issued.certificate = own.clone().or(issued.certificate.take()).or(stand_in);
            issued.failure = None;
        });
        own
    }

    fn read(&self, files: &PemFiles) -> Option<Arc<Certificate>> {
        let stored = files.cert.exists().then(|| Certificate::read(files))?;
        let stored = stored.inspect_err(
            |cause| tracing::warn!(name = self.name, %cause, "replacing a stored certificate"),
        );
        stored.ok().filter(|certificate| certificate.covers(&self.name))
    }

    /// During an upgrade there are two processes, and only the primary one talks to the authority.
    pub(super) async fn run(self, mut is_primary: watch::Receiver<bool>) {
        if is_primary.wait_for(|&it| it).await.is_ok() {
            tokio::select! {
                biased;
                () = async { drop(is_primary.wait_for(|&it| !it).await) } => {}
                () = self.keep_renewed() => {}
            }
        }
    }

    async fn keep_renewed(&self) {
        // The previous process may have stored a newer one since this one started.
        let mut current = self.adopt_stored();
        if let Some(certificate) = &current {
            self.wait_until_due(certificate).await;
        }
        let mut retry = FIRST_RETRY;
        loop {
            let transport = Transport::new(&self.acme);
            match self.obtain(&transport, current.as_deref()).await {
                Ok(certificate) => {
                    let new = Issued { certificate: Some(Arc::clone(&certificate)), failure: None };
                    self.resolver.update(&self.name, |issued| *issued = new);
                    tracing::info!(name = self.name, "certificate issued");
                    // With a wrong clock every certificate looks due, which must not become a tight loop.
                    let (has_waited, ()) =
                        tokio::join!(self.wait_until_due(&certificate), sleep(SHORTEST_PAUSE));
                    if has_waited {
                        retry = FIRST_RETRY;
                    } else {
                        sleep(retry).await;
                        retry = longer(retry);
                    }
                    current = Some(certificate);
                }
                Err(cause) => {
                    let pause = retry.max(transport.throttled_for().unwrap_or_default());
                    let retry_in = humantime::format_duration(pause);
                    self.resolver.update(&self.name, |it| it.failure = Some(cause.to_string()));
                    tracing::error!(name = self.name, %cause, %retry_in, "cannot obtain a certificate");
                    sleep(pause).await;
                    retry = longer(retry);
                }
            }
        }
    }

    /// Waits until the certificate is due for renewal, and returns false if it already was. The
    /// authority can bring the date forward, as it does before revoking.
    async fn wait_until_due(&self, certificate: &Certificate) -> bool {
        // Renewal starts after two thirds of the certificate's life, which leaves the last third
        // for retries.
        let Validity { not_before, not_after } = certificate.validity;
        let latest = not_after - (not_after - not_before) / 3;
        let (mut due, mut has_waited) = (latest, false);
        while now() < due {
            let mut pause = LONGEST_PAUSE;
            if let Some(advice) = self.advice(certificate).await {
                due = latest.min(advice.renew_at);
                pause = advice.ask_again_in.clamp(SHORTEST_PAUSE, 4 * LONGEST_PAUSE);
            }
            let Ok(left @ 1..) = u64::try_from(due - now()) else { break };
            sleep(pause.min(Duration::from_secs(left))).await;
            has_waited = true;
        }
        has_waited
    }

    async fn advice(&self, certificate: &Certificate) -> Option<Advice> {
        let _permit = ONE_AT_A_TIME.acquire().await;
        let ask = async {
            let transport = Transport::new(&self.acme);
            let account = account::open(&self.acme, &self.storage, &transport).await.ok()?;
            order::advice(&account, certificate).await
        };
        timeout(ADVICE_TIME, ask).await.ok()?
    }

    async fn obtain(
        &self,
        transport: &Transport,
        replaces: Option<&Certificate>,
    ) -> Result<Arc<Certificate>, AcmeError> {
        let _permit = ONE_AT_A_TIME.acquire().await;
        self.storage.scratch()?;
        let place = || async {
            let account = account::open(&self.acme, &self.storage, transport).await?;
            order::place(&account, transport, &self.name, replaces).await
        };
        let order = async {
            let order = match place().await {
                Err(cause) if cause.is_account_gone() => {
                    tracing::warn!(%cause, "the authority has no such account; registering anew");
                    account::retire(&self.storage)?;
                    place().await?
                }
                placed => placed?,
            };
            order::complete(order, &self.challenges).await
        };
        let text = timeout(ORDER_TIME, order).await??;
        let files = self.storage.certificate(&self.name);
        let certificate = Certificate::new(pem::parse_certified_key(&text, &text, &files)?)?;
        if let Err(cause) = self.storage.write(&files.cert, text.as_bytes()) {
            tracing::error!(name = self.name, %cause, "the new certificate is in use, but will not survive a restart");
        }
        Ok(certificate)
    }
}

fn longer(retry: Duration) -> Duration {
    (retry * 4).min(LONGEST_PAUSE)
}

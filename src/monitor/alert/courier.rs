//! Carries one receiver's alerts from the outbox, for as long as that receiver is configured.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedRwLockReadGuard;
use tokio::time::{Instant, sleep};

use super::message::Message;
use super::schedule::{Step, Told};
use super::send::send;
use crate::config::Receiver;
use crate::monitor::store::{Change, Event, Outbox, StoreError, Timestamp, blocking};
use crate::proxy::Sites;

/// Another process may write to the outbox, so it is polled.
const POLL: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// The most events that one summary stands for.
const MAX_EVENTS: usize = 10_000;
const MAX_UNTRACED: usize = 20;
/// How long after its delay an alert still waits for the name of the plugin.
const WAIT_FOR_BLAME: Duration = Duration::from_secs(30);

/// What a courier needs to know of the running proxy.
pub(crate) trait Surroundings: Send + Sync {
    fn sites(&self) -> Arc<Sites>;
    /// `None` in a process that has handed over to another, or has not yet taken over. A handover
    /// waits until the permit is dropped.
    fn permit_to_send(&self) -> Option<OwnedRwLockReadGuard<()>>;
    /// Each certificate in trouble, with the end of a sentence that says what is wrong.
    fn certificate_problems(&self) -> BTreeMap<String, String>;
    fn count_alert(&self, is_sent: bool);
}

pub(crate) struct Courier {
    /// The receiver's id.
    id: String,
    proxy: Arc<dyn Surroundings>,
    /// `None` without a database, when only certificates are watched.
    outbox: Option<Outbox>,
    /// Read from the database on first use.
    told: Option<Told>,
    /// Events that were sent, but could not be removed from the outbox yet.
    unacknowledged: Option<Vec<i64>>,
    /// Since when each certificate's state differs from what the receiver was told.
    untold_since: BTreeMap<String, Timestamp>,
}

impl Courier {
    pub(crate) fn new(id: String, proxy: Arc<dyn Surroundings>) -> Self {
        let outbox = proxy.sites().config.findings.database.as_deref().map(Outbox::new);
        Self { id, proxy, outbox, told: None, unacknowledged: None, untold_since: BTreeMap::new() }
    }

    pub(crate) async fn run(mut self) {
        let mut failing_since = None::<Instant>;
        while let Some(receiver) = self.receiver() {
            let started = Instant::now();
            let pause = match self.take_step(&receiver).await {
                Ok(true) => {
                    failing_since
                        .take()
                        .inspect(|_| tracing::info!("{} is reached again", receiver.key));
                    continue;
                }
                // A full outbox takes long to read, and is then read less often.
                Ok(false) => POLL.max(started.elapsed() * 10).min(LONGEST_RETRY),
                Err(cause) => {
                    let since = *failing_since.get_or_insert_with(|| {
                        tracing::warn!(%cause, "cannot send to {}; its alerts are kept and tried again", receiver.key);
                        started
                    });
                    (since.elapsed() / 4).clamp(POLL * 2, LONGEST_RETRY)
                }
            };
            sleep(pause).await;
        }
    }

    fn receiver(&self) -> Option<Receiver> {
        self.proxy.sites().config.alerts.iter().find(|it| it.id == self.id).cloned()
    }

    /// Returns whether there was anything to do.
    async fn take_step(&mut self, receiver: &Receiver) -> Result<bool, String> {
        let unreadable = |cause: StoreError| format!("the findings database fails: {cause}");
        self.acknowledge().await.map_err(unreadable)?;
        let Some(_permit) = self.proxy.permit_to_send() else {
            self.told = None;
            return Ok(false);
        };
        let mut told = self.told().await.map_err(unreadable)?;
        let step = match self.about_certificates(&mut told, receiver.delay) {
            Some(message) => Some(Step { events: Vec::new(), message: Some(message) }),
            None => self.about_incidents(&mut told, receiver.delay).await.map_err(unreadable)?,
        };
        let Some(Step { events, message }) = step else { return Ok(false) };
        if let Some(message) = message {
            let sent = send(&receiver.destination, &message).await;
            self.proxy.count_alert(sent.is_ok());
            sent?;
        }
        (self.told, self.unacknowledged) = (Some(told), Some(events));
        self.acknowledge().await.map_err(unreadable)?;
        Ok(true)
    }

    async fn told(&mut self) -> Result<Told, StoreError> {
        if let (None, Some(outbox), id) = (&self.told, self.outbox.clone(), self.id.clone()) {
            let note = blocking(move || outbox.note(&id)).await?;
            self.told = note.and_then(|note| serde_json::from_str(&note).ok());
        }
        Ok(self.told.get_or_insert_default().clone())
    }

    async fn acknowledge(&mut self) -> Result<(), StoreError> {
        if let (Some(events), Some(outbox)) = (self.unacknowledged.clone(), self.outbox.clone()) {
            let (id, note) = (self.id.clone(), serde_json::to_string(&self.told).ok());
            blocking(move || outbox.acknowledge(&id, &events, note.as_deref())).await?;
        }
        self.unacknowledged = None;
        Ok(())
    }

    async fn about_incidents(
        &self,
        told: &mut Told,
        delay: Duration,
    ) -> Result<Option<Step>, StoreError> {
        let Some(outbox) = self.outbox.clone() else { return Ok(None) };
        let (id, sites) = (self.id.clone(), self.proxy.sites());
        let (ignores, is_traced) =
            (sites.config.ignores.clone(), sites.config.blame_token.is_some());
        // A trace may end, or an incident open, while the events are read. So ask before and after.
        let (untraced, events) = blocking(move || {
            let limit = if is_traced { MAX_UNTRACED } else { 0 };
            let before = outbox.untraced(&ignores, limit)?;
            let events = outbox.pending(&id, &ignores, MAX_EVENTS)?;
            let after = outbox.untraced(&ignores, if events.is_empty() { 0 } else { limit })?;
            Ok((before.iter().chain(&after).map(|it| it.id).collect::<HashSet<_>>(), events))
        })
        .await?;
        let now = Timestamp::now();
        let awaits_blame = |event: &Event| {
            event.change == Change::Opened
                && untraced.contains(&event.incident.id)
                && now.since(event.at) < delay + WAIT_FOR_BLAME
        };
        Ok(told.next(&events, delay, now, awaits_blame))
    }

    fn about_certificates(&mut self, told: &mut Told, delay: Duration) -> Option<Message> {
        let (problems, now) = (self.proxy.certificate_problems(), Timestamp::now());
        let names = problems.keys().chain(told.certificates.keys());
        let untold = names
            .filter(|name| problems.contains_key(*name) != told.certificates.contains_key(*name));
        let since =
            |name: &String| (name.clone(), self.untold_since.get(name).copied().unwrap_or(now));
        self.untold_since = untold.map(since).collect();
        let (name, &since) =
            self.untold_since.iter().find(|(_, since)| now.since(**since) >= delay)?;
        let opened = told.certificates.remove(name).map_or(since, Timestamp::from_millis);
        if problems.contains_key(name) {
            told.certificates.insert(name.clone(), since.millis());
        }
        Some(Message::certificate(name, problems.get(name).map(String::as_str), opened, now))
    }
}

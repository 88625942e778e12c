//! Carries one receiver's alerts from the outbox, for as long as that receiver is configured.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedRwLockReadGuard;
use tokio::time::{Instant, sleep};

use super::conditions::{Conditions, Subject, Untold};
use super::schedule::{LONGEST_HOLD, Step, Told};
use super::send::{Failure, send};
use crate::config::Receiver;
use crate::monitor::store::{Change, Event, Outbox, StoreError, Timestamp, blocking};
use crate::proxy::Sites;

/// Another process may write to the outbox, so it is polled.
const POLL: Duration = Duration::from_millis(500);
/// With many receivers each polls less often, by this much for every one.
const POLL_PER_RECEIVER: Duration = Duration::from_millis(10);
/// Teams takes four messages a second.
const BETWEEN_ALERTS: Duration = Duration::from_millis(250);
/// How long an alert that was turned away lets the others go first.
const STEP_ASIDE: Duration = Duration::from_secs(15);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// The most events that one summary stands for.
const MAX_EVENTS: usize = 10_000;
const MAX_UNTRACED: usize = 20;
/// How long after its delay an alert still waits for the name of the plugin, and for the survey of its reach.
const WAIT_FOR_MORE: Duration = Duration::from_secs(30);

/// What a courier needs to know of the running proxy.
pub(crate) trait Surroundings: Send + Sync {
    fn sites(&self) -> Arc<Sites>;
    /// `None` in a process that has handed over to another, or has not yet taken over. A handover
    /// waits until the permit is dropped.
    fn permit_to_send(&self) -> Option<OwnedRwLockReadGuard<()>>;
    fn conditions(&self) -> Conditions;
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
    untold: Untold,
    /// Until when each event stands aside. `None` stands for the messages about conditions.
    aside: HashMap<Option<i64>, Instant>,
    timing: Timing,
}

enum Timing {
    /// Each alert waits for the receiver's delay.
    Delayed,
    /// Nothing waits, except what is about these sites.
    Now { but_for: HashSet<String> },
}

/// Why a step failed, and how long the receiver wants to be left alone.
struct Setback(String, Duration);

impl From<StoreError> for Setback {
    fn from(cause: StoreError) -> Self {
        Self(format!("the findings database fails: {cause}"), Duration::ZERO)
    }
}

impl Courier {
    pub(crate) fn new(id: String, proxy: Arc<dyn Surroundings>) -> Self {
        let outbox = proxy.sites().config.findings.database.as_deref().map(Outbox::new);
        let (untold, aside) = Default::default();
        Self {
            id,
            proxy,
            outbox,
            told: None,
            unacknowledged: None,
            untold,
            aside,
            timing: Timing::Delayed,
        }
    }

    /// Sends all that is waiting, without any delay, and ends. It leaves out the incidents of the
    /// sites in `but_for`. What it cannot send stays in the outbox.
    pub(crate) async fn send_now(mut self, but_for: HashSet<String>) -> Result<(), String> {
        self.timing = Timing::Now { but_for };
        let Some(receiver) = self.receiver() else { return Ok(()) };
        let mut failure = None;
        loop {
            let set_aside = self.aside.len();
            match self.take_step(&receiver).await {
                Ok(true) => sleep(BETWEEN_ALERTS).await,
                Ok(false) => return failure.map_or(Ok(()), Err),
                Err(Setback(cause, _)) => {
                    let cause = format!("cannot send to {}: {cause}", receiver.key);
                    // A receiver that turns one alert away may still take the next.
                    if self.aside.len() <= set_aside {
                        return Err(cause);
                    }
                    failure = Some(cause);
                }
            }
        }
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
                    BETWEEN_ALERTS
                }
                // A full outbox takes long to read, and is then read less often.
                Ok(false) => {
                    let receivers = u32::try_from(self.proxy.sites().config.alerts.len());
                    let shared_out = POLL_PER_RECEIVER * receivers.unwrap_or(u32::MAX);
                    POLL.max(shared_out).max(started.elapsed()).min(LONGEST_RETRY)
                }
                Err(Setback(cause, wait)) => {
                    let since = *failing_since.get_or_insert_with(|| {
                        tracing::warn!(%cause, "cannot send to {}; its alerts are kept and tried again", receiver.key);
                        started
                    });
                    (since.elapsed() / 4).clamp(POLL * 2, LONGEST_RETRY).max(wait)
                }
            };
            sleep(pause).await;
        }
    }

    fn receiver(&self) -> Option<Receiver> {
        self.proxy.sites().config.alerts.iter().find(|it| it.id == self.id).cloned()
    }

    /// Returns whether there was anything to do.
    async fn take_step(&mut self, receiver: &Receiver) -> Result<bool, Setback> {
        self.acknowledge().await?;
        let Some(_permit) = self.proxy.permit_to_send() else {
            self.told = None;
            return Ok(false);
        };
        let is_last_try = matches!(self.timing, Timing::Now { .. });
        self.aside.retain(|_, until| is_last_try || Instant::now() < *until);
        let mut told = self.told().await?;
        let step = match self.about_conditions(&mut told, receiver) {
            Some(step) => Some(step),
            None => self.about_incidents(&mut told, receiver).await?,
        };
        let Some(Step { events, message }) = step else { return Ok(false) };
        if let Some(message) = message {
            let dashboard = self.proxy.sites().config.dashboard_url.clone();
            let sent = send(receiver, &message, dashboard.as_ref()).await;
            self.proxy.count_alert(sent.is_ok());
            match sent {
                Ok(()) => {}
                Err(Failure::Refused(cause)) => {
                    let alert = message.text();
                    tracing::error!(%cause, %alert, "{} refuses this alert, so it is set aside", receiver.key);
                }
                Err(Failure::TurnedAway(cause)) => {
                    let keys =
                        events.iter().copied().map(Some).chain(events.is_empty().then_some(None));
                    self.aside.extend(keys.map(|key| (key, Instant::now() + STEP_ASIDE)));
                    return Err(Setback(cause, Duration::ZERO));
                }
                Err(Failure::Unavailable(cause, wait)) => return Err(Setback(cause, wait)),
            }
        }
        (self.told, self.unacknowledged) = (Some(told), Some(events));
        self.acknowledge().await?;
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
        receiver: &Receiver,
    ) -> Result<Option<Step>, StoreError> {
        let Some(outbox) = self.outbox.clone() else { return Ok(None) };
        let (id, sites) = (self.id.clone(), self.proxy.sites());
        let (ignores, is_traced) =
            (sites.config.ignores.clone(), sites.config.blame_token.is_some());
        let wait = self.delay_of(receiver);
        let (incomplete, mut events) = blocking(move || {
            if !wait.is_zero() && !outbox.has_more_than_new(&id, Timestamp::now().minus(wait))? {
                return Ok(Default::default());
            }
            let untraced = || if is_traced { outbox.untraced_ids() } else { Ok(Vec::new()) };
            // A trace may end, or an incident open, while the events are read. So ask before and after.
            let (before, events) = (untraced()?, outbox.pending(&id, &ignores, MAX_EVENTS)?);
            if events.is_empty() {
                return Ok(Default::default());
            }
            let surveys = outbox.unsurveyed(&ignores, MAX_UNTRACED)?;
            let traces =
                [before, untraced()?].into_iter().flat_map(|it| it.into_iter().take(MAX_UNTRACED));
            Ok((traces.chain(surveys.iter().map(|it| it.incident)).collect::<HashSet<_>>(), events))
        })
        .await?;
        let foreign = events.extract_if(.., |it| !receiver.wants(&it.incident.site));
        let foreign = Vec::from_iter(foreign.map(|it| it.id));
        if !foreign.is_empty() {
            return Ok(Some(Step { events: foreign, message: None }));
        }
        // An incident's later events wait with the one that stands aside, so that they stay in order.
        let aside = events.iter().filter(|it| self.aside.contains_key(&Some(it.id)));
        let aside: HashSet<_> = aside.map(|it| it.incident.id).collect();
        events.retain(|it| !aside.contains(&it.incident.id));

        let (now, delay) = (Timestamp::now(), receiver.delay);
        if let Timing::Now { but_for } = &self.timing {
            events.retain(|it| !but_for.contains(&it.incident.site));
            // Events this old are past every wait, and still cancel each other as they would have.
            events.iter_mut().for_each(|it| it.at = it.at.minus(delay + LONGEST_HOLD));
        }
        let awaits_more = |event: &Event| {
            event.change == Change::Opened
                && incomplete.contains(&event.incident.id)
                && now.since(event.at) < delay + WAIT_FOR_MORE
        };
        Ok(told.next(&events, delay, now, awaits_more))
    }

    fn delay_of(&self, receiver: &Receiver) -> Duration {
        if matches!(self.timing, Timing::Delayed) { receiver.delay } else { Duration::ZERO }
    }

    fn about_conditions(&mut self, told: &mut Told, receiver: &Receiver) -> Option<Step> {
        let (sites, mut conditions) = (self.proxy.sites(), self.proxy.conditions());
        conditions.retain(|subject, problem| match subject {
            Subject::Certificate { name } => receiver.wants(sites.site_for(name).policy().origin()),
            Subject::Config { site: Some(site) } | Subject::Unchecked { site } => {
                receiver.wants(site)
            }
            Subject::Config { site: None } => {
                // The cause may be in the files of a site that is not this receiver's business.
                if !receiver.sites.is_empty() && sites.config.sites.len() > 1 {
                    *problem = "was refused at a reload, and the log says why".to_owned();
                }
                true
            }
        });
        let main_site = sites.config.main_site_of(receiver);
        let waits = self.aside.contains_key(&None);
        let delay = self.delay_of(receiver);
        let message =
            (!waits).then(|| self.untold.next(&conditions, &mut told.conditions, delay, main_site));
        Some(Step { events: Vec::new(), message: Some(message??) })
    }
}

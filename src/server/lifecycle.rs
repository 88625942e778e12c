//! Start, reload, upgrade and stop.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use sd_notify::NotifyState;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::connection::Entrance;
use super::descriptors::Descriptors;
use super::edits;
use super::handover::{Listener, Predecessor, Successor};
use super::listen::{self, Acceptor};
use super::memory;
use super::outputs::Outputs;
use super::rounds;
use super::signals::{Command, Signals};
use super::state::Shared;
use super::workers::Workers;
use crate::config::{Config, ConfigError};
use crate::monitor::moves::Learner;
use crate::proxy::Sites;
use crate::server::admin;
use crate::server::tls::{CertificateKeeper, Resolver};

const CHECK_DRAIN_EVERY: Duration = Duration::from_millis(20);

/// Reads the configuration. At a reload it is given the one that is running.
type Load = Arc<dyn Fn(Option<&Config>) -> Result<Config, ConfigError> + Send + Sync>;

/// Whether running the same command line again gives a process that can take over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Upgrades {
    Allowed,
    Refused,
}

/// Serves until SIGTERM or SIGINT, or until another process has taken over after SIGUSR2. SIGHUP
/// calls `load` again, with the running configuration. `on_ready` gets the admin listener's address.
pub(crate) fn run<E: From<io::Error> + From<ConfigError>>(
    load: impl Fn(Option<&Config>) -> Result<Config, ConfigError> + Send + Sync + 'static,
    upgrades: Upgrades,
    on_ready: impl FnOnce(Option<SocketAddr>),
) -> Result<(), E> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(8)
        .build()?;
    // A large map takes seconds to load, and a signal that comes meanwhile is obeyed afterwards.
    let mut signals = runtime.block_on(async { Signals::listen() })?;
    let config = memory::on_own_thread(|| load(None))??;
    let outputs = Arc::new(Outputs::start(&config)?);
    let outcome: io::Result<()> = runtime.block_on(async {
        signals.listen_for_stop()?;
        let (mut server, admin) = Server::start(config, &outputs).await?;
        on_ready(admin);
        let successor = server.serve(&mut signals, Arc::new(load), upgrades).await;
        server.stop(&mut signals, successor).await;
        Ok(())
    });
    outputs.close();
    runtime.shutdown_background();
    Ok(outcome?)
}

struct Server {
    shared: Arc<Shared>,
    certificates: CertificateKeeper,
    /// A second descriptor for each listener, to hand over.
    listeners: Vec<Listener>,
    acceptor: Arc<Acceptor>,
    accepting: JoinSet<()>,
    admin: JoinSet<()>,
}

impl Server {
    async fn start(
        config: Config,
        outputs: &Arc<Outputs>,
    ) -> io::Result<(Self, Option<SocketAddr>)> {
        let (predecessor, inherited) = Predecessor::find()?;
        let descriptors = Descriptors::claim(&config)?;
        let live =
            Sites::new(config, |site| outputs.pages(site), None).map_err(io::Error::other)?;
        let store = outputs.recorder.clone().zip(live.config.findings.database.as_deref());
        let learner = store.map(|(recorder, database)| Learner::new(recorder, database));
        let (live, resolver) = (Arc::new(live), Arc::<Resolver>::default());
        let shared = Arc::new(Shared {
            live: ArcSwap::new(Arc::clone(&live)),
            configuring: Default::default(),
            refusals: ArcSwap::default(),
            outputs: Arc::clone(outputs),
            tls: resolver.acceptor().map_err(io::Error::other)?,
            challenges: Arc::default(),
            drain: Default::default(),
            descriptors,
            resolver,
            is_primary: watch::Sender::new(false),
            sending_alerts: Arc::default(),
        });
        if let Some(learner) = learner {
            live.learn_from(Arc::<Learner>::clone(&learner));
            let shared = Arc::clone(&shared);
            tokio::spawn(learner.follow_leads(move || shared.sites()));
        }
        let (config, is_primary) = (&live.config, shared.is_primary.subscribe());
        let admin = config.admin.as_ref().map(|admin| admin.listen);
        let addresses =
            [&config.server.listen, &config.server.listen_tls, admin.as_slice()].concat();
        let mut this = Self {
            certificates: CertificateKeeper::start(
                &shared.resolver,
                &shared.challenges,
                is_primary,
            )?,
            listeners: listen::open_all(&addresses, inherited)?,
            acceptor: Acceptor::new(&shared, Workers::start(&shared, config.server.workers)?),
            accepting: JoinSet::new(),
            admin: JoinSet::new(),
            shared,
        };
        this.adopt(config).await;
        Arc::clone(&this.shared).start_alerts()?;
        rounds::start(&this.shared)?;
        let admin = this.accept(config)?;
        tokio::spawn(edits::follow(Arc::clone(&this.shared)));
        // Nothing can fail from here on. `relieve` blocks this thread, so the accepting tasks start
        // only once the old process has stopped accepting.
        if let Some(predecessor) = predecessor {
            predecessor.relieve();
        }
        this.shared.is_primary.send_replace(true);
        let (sites, workers, pid) = (config.sites.len(), config.server.workers, std::process::id());
        tracing::info!(sites, workers, pid, "ready");
        let _ = sd_notify::notify(&[NotifyState::Ready]);
        Ok((this, admin))
    }

    /// Spawns a task for each listener. They are in the order http, https, admin. Returns the
    /// admin listener's address.
    fn accept(&mut self, config: &Config) -> io::Result<Option<SocketAddr>> {
        let (plain, tls) = (config.server.listen.len(), config.server.listen_tls.len());
        let mut bound = None;
        for (index, (_, listener)) in self.listeners.iter().enumerate() {
            let (address, listener) =
                (listener.local_addr()?, TcpListener::from_std(listener.try_clone()?)?);
            let kind = if index < plain + tls {
                let entrance = Entrance { tls: index >= plain, port: address.port() };
                self.accepting.spawn(Arc::clone(&self.acceptor).run(listener, entrance));
                if entrance.tls { "https" } else { "http" }
            } else {
                self.admin.spawn(admin::serve(listener, Arc::clone(&self.shared)));
                bound = Some(address);
                "admin"
            };
            tracing::info!(%kind, %address, "listening");
        }
        Ok(bound)
    }

    /// Obeys signals until it is time to stop. Returns the process that is ready to take over, if any.
    async fn serve(
        &self,
        signals: &mut Signals,
        load: Load,
        upgrades: Upgrades,
    ) -> Option<Successor> {
        loop {
            match signals.next().await {
                Command::Stop => return None,
                Command::Reload => self.reload(&load).await,
                Command::ReopenLog => self.reopen_log(),
                Command::Upgrade if upgrades == Upgrades::Refused => {
                    tracing::warn!("only `canonry serve` can be upgraded");
                }
                Command::Upgrade => {
                    let started = tokio::select! {
                        biased;
                        () = signals.stop() => return None,
                        started = Successor::start(&self.listeners) => started,
                    };
                    match started {
                        Ok(successor) => return Some(successor),
                        Err(cause) => {
                            self.shared.outputs.metrics.upgrade_failures.inc();
                            tracing::error!(%cause, "upgrade failed; this process goes on serving");
                        }
                    }
                }
            }
        }
    }

    /// Stops accepting, and waits for the open connections.
    async fn stop(&mut self, signals: &mut Signals, successor: Option<Successor>) {
        let successor_id = successor.as_ref().map(Successor::id);
        self.listeners.clear();
        if let Some(successor) = successor {
            self.shared.is_primary.send_replace(false);
            // An alert stays in the outbox until it is delivered. If this process did not finish
            // sending it first, the new process would send it again.
            if self.shared.sending_alerts.try_write().is_err() {
                tracing::info!("waiting for an alert that is being sent");
                drop(self.shared.sending_alerts.write().await);
            }
            // Waiting clients stay in the backlog for the new process, which also answers `/readyz`.
            self.accepting.shutdown().await;
            self.admin.shutdown().await;
            let _ = sd_notify::notify(&[NotifyState::MainPid(successor.id())]);
            tracing::info!(pid = successor.id(), "handed over");
            successor.release();
        } else {
            let _ = sd_notify::notify(&[NotifyState::Stopping]);
        }
        self.shared.drain.cancel();
        while self.accepting.join_next().await.is_some() {}

        let workers = &self.acceptor.workers;
        tracing::info!(connections = workers.connections(), "draining");
        let drained = async {
            while workers.connections() > 0 {
                tokio::time::sleep(CHECK_DRAIN_EVERY).await;
            }
        };
        // The second request to stop ends the wait. An upgrade does not count as the first.
        let mut stops_left = if successor_id.is_some() { 2 } else { 1 };
        let insisted = async {
            while stops_left > 0 {
                match (signals.next().await, successor_id) {
                    (Command::Stop, _) => stops_left -= 1,
                    // It may have come while the new process was reading its files, or from
                    // someone who does not yet know the new process id.
                    (command, Some(id)) => command.send_to(id),
                    (_, None) => {}
                }
            }
        };
        let deadline = self.shared.live.load().config.server.drain_timeout;
        tokio::select! {
            biased;
            () = insisted => {}
            _ = tokio::time::timeout(deadline, drained) => {}
        }
        tracing::info!(cut_off = workers.connections(), "stopped");
    }

    async fn reload(&self, load: &Load) {
        let _ = NotifyState::monotonic_usec_now()
            .and_then(|now| sd_notify::notify(&[NotifyState::Reloading, now]));
        let _turn = self.shared.configuring.lock().await;
        let (load, shared) = (Arc::clone(load), Arc::clone(&self.shared));
        // Loading takes long, and this thread must go on accepting connections.
        let prepared = tokio::task::spawn_blocking(move || {
            let running = shared.live.load_full();
            let config = memory::on_own_thread(|| load(Some(&running.config)));
            let mut config = config.map_err(|it| it.to_string())?.map_err(|it| it.brief())?;
            let unapplied = config.keep_fixed_parts_of(&running.config);
            let live = Sites::new(config, |site| shared.outputs.pages(site), Some(&running));
            live.map(|live| (live, unapplied)).map_err(|error| error.to_string())
        });
        let prepared = prepared.await.unwrap_or_else(|cause| Err(cause.to_string()));
        let refusals: Vec<_> = match &prepared {
            Ok((live, _)) => {
                let sites = live.config.refused_sites.iter();
                sites.map(|(site, error)| (Some(site.clone()), error.brief())).collect()
            }
            Err(cause) => vec![(None, cause.clone())],
        };
        self.shared.outputs.metrics.reload(refusals.is_empty());
        self.shared.refusals.store(Arc::new(refusals));
        let previous = Arc::downgrade(&self.shared.live.load());
        match prepared {
            Ok((live, unapplied)) => {
                let live = Arc::new(live);
                self.adopt(&live.config).await;
                self.shared.outputs.configure(&live.config);
                self.shared.live.store(Arc::clone(&live));
                for key in unapplied {
                    tracing::warn!("{key} has changed, which takes a restart or an upgrade");
                }
                self.reopen_log();
                for (site, error) in &live.config.refused_sites {
                    let cause = error.brief();
                    tracing::error!(%site, %cause, "this site's map is refused; the site stays as it was");
                }
                tracing::info!("reloaded");
                tokio::spawn(memory::release_after(previous));
            }
            Err(cause) => {
                self.reopen_log();
                tracing::error!(%cause, "reload failed; the previous configuration stays");
                tokio::spawn(memory::release());
            }
        }
        let _ = sd_notify::notify(&[NotifyState::Ready]);
    }

    async fn adopt(&self, config: &Config) {
        for warning in &config.warnings {
            tracing::warn!("{}", warning.brief);
        }
        edits::save_new_token(config);
        if config.is_proxy {
            self.shared.descriptors.log_shortfall(&config.limits);
        }
        self.certificates.configure(&config.sites).await;
    }

    fn reopen_log(&self) {
        self.shared.outputs.access.reopen(self.shared.live.load().config.access_log.clone());
    }
}

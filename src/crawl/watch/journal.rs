//! Keeps how each site's watch stands, in memory for alerts and in the database for the next run.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::config::Config;
use crate::monitor::alert::{Conditions, Subject};
use crate::monitor::store::{Outbox, Reader, Rounds, StoreError, blocking};

pub(crate) struct Journal {
    outbox: Outbox,
    state: Mutex<State>,
}

struct State {
    sites: HashMap<String, Rounds>,
    unsaved: HashSet<String>,
}

impl Journal {
    /// This blocks. A database that cannot be read counts as empty, since the recorder reports it.
    pub(crate) fn open(database: &Path) -> Self {
        let outbox = Outbox::new(database);
        let sites = Reader::open(database).and_then(|it| it.rounds()).unwrap_or_default();
        let state = State { sites, unsaved: HashSet::new() };
        Self { outbox, state: Mutex::new(state) }
    }

    pub(crate) fn of(&self, site: &str) -> Rounds {
        self.state().sites.get(site).cloned().unwrap_or_default()
    }

    pub(super) fn update(&self, site: &str, change: impl FnOnce(&mut Rounds)) {
        let before = self.of(site);
        let mut after = before.clone();
        change(&mut after);
        match (before.trouble(), after.trouble()) {
            (None, Some(cause)) => tracing::warn!(%site, %cause, "could not check this site"),
            (Some(_), None) => tracing::info!(%site, "this site can be checked again"),
            _ => {}
        }
        if after != before {
            let mut state = self.state();
            state.sites.insert(site.to_owned(), after);
            state.unsaved.insert(site.to_owned());
        }
    }

    /// Writes what has changed. After a failure, the next call tries again.
    pub(super) async fn save(&self) -> Result<(), StoreError> {
        let unsaved = std::mem::take(&mut self.state().unsaved);
        if unsaved.is_empty() {
            return Ok(());
        }
        let rows = Vec::from_iter(unsaved.iter().map(|site| (site.clone(), self.of(site))));
        let outbox = self.outbox.clone();
        let saved = blocking(move || outbox.save_rounds(&rows)).await;
        saved.inspect_err(|_| self.state().unsaved.extend(unsaved))
    }

    /// The watched sites that could not be checked, and their certificates that need attention.
    pub(crate) fn conditions(&self, config: &Config) -> Conditions {
        let (state, mut conditions) = (self.state(), Conditions::new());
        for policy in config.sites.iter().filter(|it| it.watch.is_some()).map(|it| &it.policy) {
            let Some(rounds) = state.sites.get(policy.origin()) else { continue };
            if let Some(problem) = &rounds.certificate {
                let name = policy.host().to_owned();
                conditions.insert(Subject::Certificate { name }, problem.clone());
            }
            if let Some(cause) = rounds.trouble() {
                let site = policy.origin().to_owned();
                conditions.insert(Subject::Unchecked { site }, cause.to_owned());
            }
        }
        conditions
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! What the watchers of all sites share.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::cache::Cache;
use super::journal::Journal;
use crate::monitor::moves::Learner;
use crate::monitor::store::{Outbox, Recorder, StoreError, blocking};
use crate::proxy::Sites;

const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(50);
/// For name lookups, the cache and reading the database.
const BLOCKING_THREADS: usize = 32;

/// A runtime for the watchers. They all run on its one thread.
pub(crate) fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().max_blocking_threads(BLOCKING_THREADS).build()
}

pub(super) struct Context {
    /// Gives the configuration that is running now.
    pub(super) sites: Box<dyn Fn() -> Arc<Sites>>,
    pub(super) recorder: Recorder,
    pub(super) journal: Arc<Journal>,
    pub(super) cache: Arc<Cache>,
    pub(super) learner: Arc<Learner>,
    outbox: Outbox,
}

impl Context {
    pub(super) fn new(
        sites: impl Fn() -> Arc<Sites> + 'static,
        recorder: Recorder,
        journal: Arc<Journal>,
        database: &Path,
    ) -> Self {
        let (cache, outbox) = (Arc::new(Cache::beside(database)), Outbox::new(database));
        let learner = Learner::new(recorder.clone(), database);
        Self { sites: Box::new(sites), recorder, journal, cache, learner, outbox }
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Outbox) -> Result<T, StoreError> + Send + 'static,
    ) -> io::Result<T> {
        let outbox = self.outbox.clone();
        blocking(move || query(&outbox)).await.map_err(database_fails)
    }

    /// Waits until the recorder can take more. It would drop what it has no room for.
    pub(super) async fn wait_for_room(&self) -> io::Result<()> {
        while self.recorder.is_behind() {
            if let Some(trouble) = self.recorder.trouble() {
                return Err(database_fails(trouble));
            }
            sleep(LOOK_FOR_ROOM_EVERY).await;
        }
        Ok(())
    }

    /// Waits until everything that was observed is stored.
    pub(super) async fn flush(&self) -> io::Result<()> {
        let recorder = self.recorder.clone();
        spawn_blocking(move || recorder.flush()).await?.map_err(database_fails)
    }
}

fn database_fails(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the findings database fails: {cause}"))
}

//! The thread on which the watched sites' rounds run.

use std::io;
use std::sync::Arc;

use super::state::Shared;
use crate::crawl::watch;

/// The rounds follow reloads by themselves, and end with the process. They need a database.
pub(super) fn start(shared: &Arc<Shared>) -> io::Result<()> {
    let database = shared.live.load().config.findings.database.clone();
    let (recorder, journal) = (shared.outputs.recorder.clone(), shared.outputs.journal.clone());
    let Some(((database, recorder), journal)) = database.zip(recorder).zip(journal) else {
        return Ok(());
    };
    let (runtime, shared) = (watch::runtime()?, Arc::clone(shared));
    let run = move || {
        let live = Arc::clone(&shared);
        let is_active = || shared.is_primary() && !shared.drain.is_cancelled();
        let sites = move || live.sites();
        runtime.block_on(watch::keep_watch(sites, is_active, recorder, journal, &database));
    };
    std::thread::Builder::new().name("rounds".to_owned()).spawn(run).map(drop)
}

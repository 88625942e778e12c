//! Puts the dashboard's edits to work, whether this process or another has written them.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;

use super::memory;
use super::state::Shared;
use crate::config::edits::{self, Listing};
use crate::config::{self, Config};
use crate::proxy::Sites;

/// A file is read once it has been the same at two looks, so not while it is being saved.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Runs the configuration that `edit` makes of the running one, if it makes any. No reload or other
/// edit happens meanwhile. This blocks.
pub(super) fn reconfigure(
    shared: &Shared,
    edit: impl FnOnce(&Sites) -> Option<Config>,
) -> Result<(), String> {
    let turn = shared.configuring.blocking_lock();
    let running = shared.sites();
    let Some(config) = edit(&running) else { return Ok(()) };
    let has_dismissed = config.ignores.len() != running.config.ignores.len();
    let live = Sites::new(config, |site| shared.outputs.pages(site), Some(&running));
    let live = Arc::new(live.map_err(|error| error.to_string())?);
    shared.outputs.configure(&live.config);
    shared.live.store(live);
    tokio::spawn(memory::release_after(Arc::downgrade(&running)));
    drop(turn);
    // A dismissal moves findings to another incident, and the next screen must name that one.
    if let Some(recorder) = shared.outputs.recorder.as_ref().filter(|_| has_dismissed) {
        let _ = recorder.flush();
    }
    Ok(())
}

/// Writes `admin.token_file`, if the token was made because that file was missing.
pub(super) fn save_new_token(config: &Config) {
    let new = config.admin.as_ref().and_then(|it| it.unsaved_token.as_ref().zip(it.token.as_ref()));
    let Some((path, token)) = new else { return };
    let file = path.display();
    match config::save_secret(path, format!("{token}\n").as_bytes()) {
        Ok(()) => tracing::info!(%file, "wrote a new admin token"),
        Err(cause) => {
            tracing::error!(%file, %cause, "cannot write the admin token, so nobody can sign in");
        }
    }
}

/// Takes up the changes that replicas and text editors make in `admin.edits`.
pub(super) async fn follow(shared: Arc<Shared>) {
    let (mut previous, mut taken) = (None, None);
    while shared.drain.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_some() {
        let Some(folder) = shared.live.load().config.edits.clone() else { continue };
        let listing = spawn_blocking(move || Listing::of(&folder)).await.unwrap_or_default();
        if listing.is_some() && listing == previous && listing != taken {
            let shared = Arc::clone(&shared);
            let refreshed = spawn_blocking(move || reconfigure(&shared, refresh)).await;
            if let Ok(Err(cause)) = refreshed {
                tracing::error!(%cause, "the edits cannot be taken up");
            }
            taken.clone_from(&listing);
        }
        previous = listing;
    }
}

fn refresh(running: &Sites) -> Option<Config> {
    let config = memory::on_own_thread(|| edits::refresh(&running.config)).ok()??;
    for (site, before) in config.sites.iter().zip(&running.config.sites) {
        if let Some(cause) = site.edits_fault().filter(|it| before.edits_fault() != Some(it)) {
            let site = site.policy.origin();
            tracing::error!(%site, %cause, "this site's edits are refused; the site stays as it was");
        }
    }
    tracing::info!("read the edits again");
    Some(config)
}

//! Takes up what a replica, or a person with a text editor, has written to the folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::config::diagnostic::{ConfigError, Diagnostic};
use crate::config::model::{Config, SiteConfig};
use crate::config::{Stamp, map};

/// How long a map that looks unfinished may hold up an edit.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(5);

/// The folder's files at one moment. Comparing two tells whether any has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Listing(BTreeMap<PathBuf, Option<Stamp>>);

impl Listing {
    /// `None` if the folder cannot be read, as when a network share is away.
    pub(crate) fn of(folder: &Path) -> Option<Self> {
        let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        let paths = paths.filter(|it| it.extension().is_some_and(|it| it == "csv" || it == "toml"));
        Some(Self(paths.map(|path| (path.clone(), Stamp::of(&path).ok().flatten())).collect()))
    }
}

/// The configuration with the folder's files as they are now, unless it has those already. A site
/// whose files are faulty stays as it runs, and is given the fault.
pub(crate) fn refresh(running: &Config) -> Option<Config> {
    let is_stale = |site: &SiteConfig| {
        site.edits.as_ref().is_some_and(|edits| edits.fault.is_some() || !edits.is_current())
    };
    let mut config = running.sites.iter().any(is_stale).then(|| running.clone())?;
    for stale in config.sites.iter_mut().filter(|site| is_stale(site)) {
        if let (Err(error), Some(edits)) = (site(stale), &mut stale.edits) {
            edits.fault = Some(error.brief());
        }
    }
    config.gather_ignores();
    Some(config)
}

pub(super) fn site(site: &mut SiteConfig) -> Result<(), ConfigError> {
    let Some(running) = &site.edits else { return Ok(()) };
    let edits = running.read_again(&site.policy, Instant::now() + WAIT_FOR_WRITER)?;
    if edits.map.text != running.map.text {
        let (policy, problems) = map::amend(&site.policy, &edits.map.name(), &edits.map.text);
        let errors = problems.iter().filter(|it| it.is_error).take(10).map(Diagnostic::in_map);
        let errors = Vec::from_iter(errors);
        if !errors.is_empty() {
            return Err(ConfigError(errors));
        }
        site.policy = policy;
    }
    site.edits = Some(edits);
    Ok(())
}

//! Reads a site's `HOST.csv` and `HOST.toml`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::dismissal;
use crate::config::diagnostic::ConfigError;
use crate::config::ignore::Entry;
use crate::config::map_version::{MapVersion, STILL_WRITTEN};
use crate::config::{Stamp, text_file};
use crate::engine::policy::Policy;

pub(super) const MAX_BYTES: usize = 128 << 20;
pub(super) const TOO_LARGE: &str =
    "it is larger than 128 MiB; move rows to a file in `redirect.maps`";

/// A file as it was last read or written. One that does not exist is empty.
#[derive(Clone, Debug)]
pub(crate) struct EditedFile {
    pub(super) path: PathBuf,
    pub(crate) text: Arc<str>,
    pub(super) stamp: Option<Stamp>,
}

impl EditedFile {
    /// What messages and the map's rows call it.
    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(super) fn is_current(&self) -> bool {
        Stamp::of(&self.path).is_ok_and(|stamp| stamp == self.stamp)
    }

    fn read(&mut self) -> io::Result<()> {
        self.stamp = Stamp::of(&self.path)?;
        let text = self.stamp.map(|_| text_file::read_up_to(&self.path, MAX_BYTES, TOO_LARGE));
        self.text = text.transpose()?.unwrap_or_default().into();
        Ok(())
    }

    pub(super) fn unusable(&self, cause: &dyn std::fmt::Display) -> ConfigError {
        ConfigError::unreadable(format!("{}: cannot use this file: {cause}", self.name()))
    }
}

/// What the dashboard keeps for one site.
#[derive(Clone, Debug)]
pub(crate) struct SiteEdits {
    pub(crate) map: EditedFile,
    /// The version of `map` that a later one is compared with.
    pub(super) version: Option<MapVersion>,
    pub(super) ignores: EditedFile,
    pub(crate) entries: Vec<Arc<Entry>>,
    /// Why the files on disk are not the ones that are running.
    pub(crate) fault: Option<String>,
}

impl SiteEdits {
    /// A site's files, not yet read.
    pub(in crate::config) fn new(folder: &Path, site: &Policy) -> Self {
        let file = |extension| EditedFile {
            path: folder.join(format!("{}.{extension}", site.host())),
            text: "".into(),
            stamp: None,
        };
        let (map, ignores) = (file("csv"), file("toml"));
        Self { map, version: None, ignores, entries: Vec::new(), fault: None }
    }

    pub(in crate::config) fn map_path(&self) -> &Path {
        &self.map.path
    }

    pub(super) fn is_current(&self) -> bool {
        self.map.is_current() && self.ignores.is_current()
    }

    /// The files as they are now. A map that looks unfinished gets until `deadline` to be finished.
    pub(in crate::config) fn read_again(
        &self,
        site: &Policy,
        deadline: Instant,
    ) -> Result<Self, ConfigError> {
        let mut new = Self { fault: None, ..self.clone() };
        if !self.map.is_current() {
            new.read_map(deadline).map_err(|cause| self.map.unusable(&cause))?;
        }
        if !self.ignores.is_current() {
            new.ignores.read().map_err(|cause| self.ignores.unusable(&cause))?;
            new.entries = dismissal::entries(&new.ignores.name(), &new.ignores.text, site)?;
        }
        Ok(new)
    }

    fn read_map(&mut self, deadline: Instant) -> io::Result<()> {
        let path = &self.map.path.clone();
        // A replica may replace the file between the two readings.
        for _ in 0..3 {
            let version = match (Stamp::of(path)?, &self.version) {
                (Some(stamp), _) if stamp.bytes > MAX_BYTES as u64 => {
                    return Err(io::Error::other(TOO_LARGE));
                }
                (Some(_), Some(running)) => Some(running.successor(path, deadline)?),
                (Some(_), None) => Some(MapVersion::read(path)?),
                (None, _) => None,
            };
            self.map.read()?;
            if version.as_ref().is_none_or(|version| version.is_current(path)) {
                self.version = version;
                return Ok(());
            }
        }
        Err(io::Error::other(STILL_WRITTEN))
    }
}

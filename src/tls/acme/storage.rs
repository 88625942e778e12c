//! Accounts and certificates on disk. Format 1: a folder for each authority, holding `account.json`
//! and, for each name, `<name>.pem` with the key and then the chain.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::config::{Acme, PemFiles};

pub(super) struct Storage(PathBuf);

impl Storage {
    pub(super) fn new(acme: &Acme) -> Self {
        let url = url::Url::parse(&acme.directory).ok();
        Self(acme.storage.join(url.as_ref().and_then(url::Url::host_str).unwrap_or("unknown")))
    }

    pub(super) fn account(&self) -> PathBuf {
        self.0.join("account.json")
    }

    /// One file holds both, so that they are replaced together or not at all.
    pub(super) fn certificate(&self, name: &str) -> PemFiles {
        let path = self.0.join(format!("{name}.pem"));
        PemFiles { cert: path.clone(), key: path }
    }

    /// A new private file in the folder. Failing here first avoids ordering what cannot be kept.
    pub(super) fn scratch(&self) -> io::Result<NamedTempFile> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .and_then(|()| NamedTempFile::new_in(&self.0))
            .map_err(|cause| {
                io::Error::new(
                    cause.kind(),
                    format!("cannot write in {}: {cause}", self.0.display()),
                )
            })
    }

    pub(super) fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut file = self.scratch()?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(&self.0)?.sync_all()
    }
}

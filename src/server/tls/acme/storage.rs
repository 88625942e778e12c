//! Accounts and certificates on disk.
//!
//! Each directory of an authority has one folder, named for its host and its escaped port and path. The
//! folder holds `account.json`, `account.email` and, for each name, `<name>.pem` with the key and then
//! the chain. This is format 2. Format 1 named the folder for the host alone.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tempfile::NamedTempFile;
use url::{Position, Url};

use crate::config::{Acme, PemFiles};

const ACCOUNT: &str = "account.json";

fn folder_name(directory: &Url) -> String {
    let rest = utf8_percent_encode(&directory[Position::AfterHost..], NON_ALPHANUMERIC);
    format!("{}{rest}", directory.host_str().unwrap_or_default())
}

/// Renames a folder of format 1 for the directory that its account names. That may not be the
/// `configured` one, since an authority's test and live directories can share a host.
fn migrate(root: &Path, configured: &Url) -> io::Result<()> {
    let Some(old) = configured.host_str().map(|host| root.join(host)) else { return Ok(()) };
    let new = root.join(folder_name(&stored_directory(&old).unwrap_or_else(|| configured.clone())));
    if old.is_dir() && !new.exists() { std::fs::rename(old, new) } else { Ok(()) }
}

fn stored_directory(folder: &Path) -> Option<Url> {
    let account = std::fs::read(folder.join(ACCOUNT)).ok()?;
    serde_json::from_slice::<serde_json::Value>(&account).ok()?["directory"].as_str()?.parse().ok()
}

/// The files of one directory.
pub(super) struct Storage {
    folder: PathBuf,
}

impl Storage {
    pub(super) fn open(acme: &Acme) -> Self {
        let Ok(directory) = Url::parse(&acme.directory) else {
            return Self { folder: acme.storage.join("unknown") };
        };
        if let Err(cause) = migrate(&acme.storage, &directory) {
            tracing::warn!(%cause, "cannot rename the old folder in {}", acme.storage.display());
        }
        Self { folder: acme.storage.join(folder_name(&directory)) }
    }

    pub(super) fn account(&self) -> PathBuf {
        self.folder.join(ACCOUNT)
    }

    /// The address that the authority was last given.
    pub(super) fn email(&self) -> PathBuf {
        self.folder.join("account.email")
    }

    pub(super) fn certificate(&self, name: &str) -> PemFiles {
        certificate_in(&self.folder, name)
    }

    /// Where any directory would keep its certificate for `name`.
    pub(super) fn any_certificate(&self, name: &str) -> impl Iterator<Item = PemFiles> {
        let folders = self.folder.parent().and_then(|root| root.read_dir().ok());
        folders.into_iter().flatten().flatten().map(|folder| certificate_in(&folder.path(), name))
    }

    /// A new private file in the folder. Failing here first avoids ordering what cannot be kept.
    pub(super) fn scratch(&self) -> io::Result<NamedTempFile> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
            .and_then(|()| NamedTempFile::new_in(&self.folder))
            .map_err(|cause| {
                io::Error::new(
                    cause.kind(),
                    format!("cannot write in {}: {cause}", self.folder.display()),
                )
            })
    }

    pub(super) fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut file = self.scratch()?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(&self.folder)?.sync_all()
    }
}

/// One file holds key and chain, so that they are replaced together or not at all.
fn certificate_in(folder: &Path, name: &str) -> PemFiles {
    let path = folder.join(format!("{name}.pem"));
    PemFiles { cert: path.clone(), key: path }
}

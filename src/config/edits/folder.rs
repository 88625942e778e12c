//! Writes to the folder, one process at a time and one whole file at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::{Builder, NamedTempFile};

use super::change::EditError;

/// Holds the lock, the history and the uploads. Nothing in it changes how a URL is answered.
const HIDDEN: &str = ".history";
const WAIT_FOR_LOCK: Duration = Duration::from_secs(20);
const TRY_EVERY: Duration = Duration::from_millis(10);
const UPLOADS_KEPT: usize = 10;

/// The folder, locked against other processes until this is dropped.
pub(crate) struct Folder {
    pub(super) path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Creates the folder if need be.
    pub(crate) fn lock(path: &Path) -> Result<Self, EditError> {
        let open = || {
            // The folder may be a symbolic link to one that does not exist yet.
            let linked = fs::read_link(path).ok().zip(path.parent()).map(|(to, at)| at.join(to));
            fs::create_dir_all(linked.as_deref().unwrap_or(path))?;
            fs::create_dir_all(path.join(HIDDEN))?;
            let lock = File::options().create(true).append(true).open(hidden(path, "lock"))?;
            let deadline = Instant::now() + WAIT_FOR_LOCK;
            loop {
                match lock.try_lock() {
                    Ok(()) => break,
                    Err(TryLockError::Error(cause)) => return Err(cause),
                    Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                        return Err(io::Error::other("another process keeps it locked"));
                    }
                    Err(TryLockError::WouldBlock) => std::thread::sleep(TRY_EVERY),
                }
            }
            fs::write(hidden(path, ".gitignore"), "*\n")?;
            Ok(Self { path: path.to_owned(), _lock: lock })
        };
        open().map_err(|cause| EditError::Unwritable { path: path.to_owned(), cause })
    }

    /// Keeps an uploaded file until it is previewed or reviewed, and returns its name.
    pub(crate) fn keep_upload(&self, text: &str) -> Result<String, EditError> {
        let name = crate::config::secret::digest(text)[..16].to_owned();
        self.stage(&hidden(&self.path, &format!("{name}.upload")), text)?.put_in_place()?;
        self.keep_newest("upload", UPLOADS_KEPT, u64::MAX);
        Ok(name)
    }

    pub(crate) fn read_upload(folder: &Path, name: &str) -> Option<String> {
        let name = Some(name).filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        fs::read_to_string(hidden(folder, &format!("{name}.upload"))).ok()
    }

    /// Deletes the oldest hidden files of one kind, down to `count` of them and `bytes` in all.
    pub(super) fn keep_newest(&self, extension: &str, count: usize, bytes: u64) {
        let dated = hidden_files(&self.path, extension).filter_map(|path| {
            let file = path.metadata().ok()?;
            Some((file.modified().ok()?, path, file.len()))
        });
        let (mut files, mut total) = (Vec::from_iter(dated), 0);
        files.sort();
        for (position, (_, path, size)) in files.into_iter().rev().enumerate() {
            total += size;
            if position >= count || (position > 0 && total > bytes) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Writes a file's next content beside it. The file itself is not touched yet.
    pub(super) fn stage(&self, path: &Path, text: &str) -> Result<Staged, EditError> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        // The name is fixed, so the next write replaces whatever a killed process left.
        let name = format!(".{}.new", target.file_name().unwrap_or_default().display());
        let write = || {
            let _ = fs::remove_file(target.with_file_name(&name));
            let folder = target.parent().unwrap_or(&self.path);
            let mut file = Builder::new()
                .prefix(&name)
                .rand_bytes(0)
                .make_in(folder, |it| File::create_new(it))?;
            if let Ok(old) = target.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all().map(|()| file)
        };
        let file =
            write().map_err(|cause| EditError::Unwritable { path: path.to_owned(), cause })?;
        Ok(Staged { file, target })
    }
}

pub(super) fn hidden(folder: &Path, name: &str) -> PathBuf {
    folder.join(HIDDEN).join(name)
}

pub(super) fn hidden_files(folder: &Path, extension: &str) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder.join(HIDDEN)).into_iter().flatten().flatten();
    paths.map(|it| it.path()).filter(move |path| path.extension().is_some_and(|it| it == extension))
}

/// A file's next content, whole and on disk. Dropping it leaves the file as it was.
pub(super) struct Staged {
    pub(super) file: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    pub(super) fn put_in_place(self) -> Result<Option<fs::Metadata>, EditError> {
        let unwritable = |cause| EditError::Unwritable { path: self.target.clone(), cause };
        let file = self.file.persist(&self.target).map_err(|it| unwritable(it.error))?;
        // The rename has happened, so a folder that cannot be synced is no reason to report failure.
        let _ = self.target.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(file.metadata().ok())
    }
}

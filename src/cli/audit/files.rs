//! Audits files, folders and standard input.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, bail};
use url::Url;

use super::output::Output;
use super::saved::Saved;
use crate::cli::input::open;
use crate::config::text_file::has_extension;
use crate::engine::page::{Audit, Audited};
use crate::engine::policy::Policy;

pub(super) struct Files<'a> {
    pub(super) policy: Option<&'a Policy>,
    /// From `--url`.
    pub(super) url: Option<&'a Url>,
}

impl Files<'_> {
    /// What cannot be read is told to `output`, and the rest goes on.
    pub(super) fn audit(&self, target: &Path, output: &mut Output) -> io::Result<()> {
        if !target.is_dir() {
            return self.audit_file(target, self.url, output);
        }
        let pages = pages_in(target, |folder, cause| output.unreadable(&name(folder), cause));
        if pages.is_empty() {
            output.unreadable(&name(target), "the folder has no .html or .htm files");
        }
        let root = self.url.cloned().or_else(|| Url::parse(self.policy?.origin()).ok());
        for page in pages {
            let url = root.clone().and_then(|root| address(root, page.strip_prefix(target).ok()?));
            self.audit_file(&page, url.as_ref(), output)?;
        }
        Ok(())
    }

    fn audit_file(&self, path: &Path, url: Option<&Url>, output: &mut Output) -> io::Result<()> {
        match open(path).and_then(Saved::read) {
            Ok(saved) => self.print(path, &saved, self.start(&saved, url).finish(), output),
            Err(cause) => {
                output.unreadable(&name(path), cause);
                Ok(())
            }
        }
    }

    pub(super) fn fix(&self, path: &Path, output: &mut Output) -> anyhow::Result<()> {
        if path.is_dir() {
            bail!("--fix prints one page, and {} is a folder", name(path));
        }
        let saved = open(path)
            .and_then(Saved::read)
            .with_context(|| format!("cannot read {}", name(path)))?;
        let (audited, edits) = self.start(&saved, self.url).finish_repairing();
        let mut stdout = io::stdout().lock();
        stdout.write_all(&saved.edited(edits)?)?;
        stdout.flush()?;
        Ok(self.print(path, &saved, audited, output)?)
    }

    fn start(&self, saved: &Saved, url: Option<&Url>) -> Audit {
        let mut audit =
            Audit::file(url, self.policy, saved.charset()).at(UNIX_EPOCH.elapsed().ok());
        audit.push(saved.markup());
        audit
    }

    fn print(
        &self,
        path: &Path,
        saved: &Saved,
        mut audited: Audited,
        output: &mut Output,
    ) -> io::Result<()> {
        if let Some(culprit) = &mut audited.head_closed_by {
            culprit.offset = saved.offset_in_file(culprit.offset);
        }
        let file = name(path);
        let page = if self.url.is_some() { &audited.report.page } else { &file }.clone();
        output.file(&page, &file, audited)
    }
}

fn name(path: &Path) -> String {
    path.display().to_string()
}

/// The pages under `root`, sorted. Links to folders are not followed, so there are no cycles.
pub(crate) fn pages_in(root: &Path, mut unreadable: impl FnMut(&Path, io::Error)) -> Vec<PathBuf> {
    let (mut pages, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let listed = fs::read_dir(&folder).and_then(|entries| {
            for entry in entries {
                let entry = entry?;
                let path = entry.path();
                let is_page = has_extension(&path, &["html", "htm"]);
                match entry.file_name().as_encoded_bytes() {
                    // Version control, caches, and the `._page.html` files that macOS leaves.
                    name @ [b'.', ..] if name != b".well-known" => {}
                    _ if entry.file_type()?.is_dir() => folders.push(path),
                    // A broken link is worth naming; a pipe would never end.
                    _ if is_page && (path.is_file() || !path.exists()) => pages.push(path),
                    _ => {}
                }
            }
            Ok(())
        });
        if let Err(cause) = listed {
            unreadable(&folder, cause);
        }
    }
    pages.sort();
    pages
}

/// Where a static server puts a file, given the address of its root folder.
pub(crate) fn address(mut root: Url, file: &Path) -> Option<Url> {
    let mut segments: Vec<_> = file.iter().map(|segment| segment.to_string_lossy()).collect();
    if file.file_stem().is_some_and(|stem| stem == "index") {
        *segments.last_mut()? = "".into();
    }
    root.path_segments_mut().ok()?.pop_if_empty().extend(segments);
    root.set_query(None);
    Some(root)
}

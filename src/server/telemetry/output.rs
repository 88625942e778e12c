//! The file or stream that a log goes to. A failed write never spoils a later line.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::Path;

use memchr::{memchr, memchr_iter, memrchr};

use crate::config::LogTarget;

/// A pipe takes up to this much in one piece, even when two logs or two processes share it.
const PIPE_BUF: usize = 4096;

pub(super) struct Output {
    target: LogTarget,
    writer: Option<LineWriter<File>>,
    is_failing: bool,
}

impl Output {
    pub(super) fn new(target: LogTarget) -> io::Result<Self> {
        // Opening a named pipe waits for its reader, so that is left to the first write.
        let is_pipe = |path: &Path| path.metadata().is_ok_and(|it| it.file_type().is_fifo());
        let writer = match &target {
            LogTarget::File(path) if !is_pipe(path) => open(&target)?,
            _ => None,
        };
        Ok(Self { target, writer, is_failing: false })
    }

    /// A file is opened anew, since it may have been rotated.
    pub(super) fn reopen(&mut self, target: LogTarget) {
        if target != self.target || matches!(target, LogTarget::File(_)) {
            *self = Self { target, writer: None, is_failing: false };
        }
    }

    /// Returns how many of the lines are lost.
    pub(super) fn write(&mut self, mut lines: &[u8]) -> u64 {
        let result = self.try_write(&mut lines);
        let was_failing = std::mem::replace(&mut self.is_failing, result.is_err());
        let Err(cause) = result else { return 0 };
        if !was_failing {
            tracing::error!(%cause, "cannot write the log; lines are dropped until it works again");
        }
        memchr_iter(b'\n', lines).count() as u64
    }

    fn try_write(&mut self, lines: &mut &[u8]) -> io::Result<()> {
        if self.writer.is_none() {
            self.writer = open(&self.target)?;
        }
        let Some(writer) = &mut self.writer else { return Ok(()) };
        // If the file was emptied to free a full disk, the start of the torn line is gone, so its
        // end is dropped too.
        let is_empty = |file: &File| file.metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
        if !writer.torn.is_empty() && is_empty(&writer.inner) {
            writer.torn.clear();
        }
        writer.write(lines)
    }
}

struct LineWriter<W> {
    inner: W,
    /// The most to write at once, unless a single line is longer.
    piece: usize,
    /// The unwritten end of a line whose start is written.
    torn: Vec<u8>,
}

impl<W: Write> LineWriter<W> {
    /// After an error, `lines` holds those of which nothing was written.
    fn write(&mut self, lines: &mut &[u8]) -> io::Result<()> {
        while !self.torn.is_empty() {
            let written = write_some(&mut self.inner, &self.torn)?;
            self.torn.drain(..written);
        }
        while !lines.is_empty() {
            let fitting = memrchr(b'\n', &lines[..lines.len().min(self.piece)]);
            let end = fitting.or_else(|| memchr(b'\n', lines)).map_or(lines.len(), |at| at + 1);
            let (written, rest) = lines.split_at(write_some(&mut self.inner, &lines[..end])?);
            *lines = rest;
            if !written.ends_with(b"\n") {
                let (torn, rest) = rest.split_at(memchr(b'\n', rest).map_or(0, |at| at + 1));
                (self.torn, *lines) = (torn.to_vec(), rest);
                self.write(&mut &[][..])?;
            }
        }
        Ok(())
    }
}

fn write_some(to: &mut impl Write, bytes: &[u8]) -> io::Result<usize> {
    loop {
        match to.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

fn open(target: &LogTarget) -> io::Result<Option<LineWriter<File>>> {
    let file: File = match target {
        LogTarget::Off => return Ok(None),
        LogTarget::Stdout => io::stdout().as_fd().try_clone_to_owned()?.into(),
        LogTarget::Stderr => io::stderr().as_fd().try_clone_to_owned()?.into(),
        LogTarget::File(path) => {
            OpenOptions::new().create(true).append(true).mode(0o640).open(path).map_err(
                |cause| {
                    io::Error::new(cause.kind(), format!("cannot open {}: {cause}", path.display()))
                },
            )?
        }
    };
    let is_file = file.metadata()?.is_file();
    let is_torn = is_file && matches!(target, LogTarget::File(path) if ends_within_a_line(path));
    Ok(Some(LineWriter {
        inner: file,
        piece: if is_file { usize::MAX } else { PIPE_BUF },
        torn: if is_torn { b"\n".to_vec() } else { Vec::new() },
    }))
}

fn ends_within_a_line(path: &Path) -> bool {
    let mut last = *b"\n";
    let read = File::open(path)
        .and_then(|file| file.read_at(&mut last, file.metadata()?.len().saturating_sub(1)));
    read.is_ok() && last != *b"\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Disk {
        content: Vec<u8>,
        size: usize,
    }

    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            match bytes.len().min(self.size - self.content.len()) {
                0 => Err(io::ErrorKind::StorageFull.into()),
                fitting => self.content.write(&bytes[..fitting]),
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn every_line_is_whole_wherever_the_disk_fills() {
        for (size, piece) in (0..14).flat_map(|size| [(size, 2), (size, 9), (size, usize::MAX)]) {
            let disk = Disk { content: Vec::new(), size };
            let mut writer = LineWriter { inner: disk, piece, torn: Vec::new() };
            let mut lost = &b"one\ntwo\nthree\n"[..];
            assert!(writer.write(&mut lost).is_err());
            assert!(writer.write(&mut &b"dropped\n"[..]).is_err());
            writer.inner.size = 100;
            writer.write(&mut &b"four\n"[..]).unwrap();
            let kept = writer.inner.content.strip_suffix(b"four\n").unwrap();
            assert_eq!([kept, lost].concat(), b"one\ntwo\nthree\n", "{size} {piece}");
            assert!(kept.is_empty() || kept.ends_with(b"\n"), "{size} {piece}");
        }
    }

    #[test]
    fn a_line_torn_by_an_earlier_process_is_ended_first() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("access.log");
        for (before, after) in [("", "new\n"), ("old\n", "old\nnew\n"), ("ol", "ol\nnew\n")] {
            std::fs::write(&path, before).unwrap();
            assert_eq!(Output::new(LogTarget::File(path.clone())).unwrap().write(b"new\n"), 0);
            assert_eq!(std::fs::read_to_string(&path).unwrap(), after);
        }
    }
}

//! A log behind a bounded buffer and its own thread, so that a slow disk or pipe costs lines, not requests.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;

use crate::config::LogTarget;

const MAX_WAITING: usize = 2 << 20;
/// The pause between writes, in which lines gather.
const BATCH: Duration = Duration::from_millis(10);
/// How long an exit waits for a log that does not take its lines.
const FLUSH_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct LogWriter(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
    dropped: Counter,
}

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    reopen: Option<LogTarget>,
    is_writing: bool,
}

impl LogWriter {
    pub(crate) fn start(target: LogTarget, dropped: Counter) -> io::Result<Self> {
        // Opening a named pipe waits for its reader, so that is left to the thread.
        let is_pipe = |path: &Path| path.metadata().is_ok_and(|it| it.file_type().is_fifo());
        let file = match &target {
            LogTarget::File(path) if !is_pipe(path) => Some(open(path)?),
            _ => None,
        };
        let shared = Arc::new(Shared { queue: Mutex::default(), changed: Condvar::new(), dropped });
        let for_thread = Arc::clone(&shared);
        let output = Output { target, file, is_failing: false };
        std::thread::Builder::new().name("log".into()).spawn(move || for_thread.drain(output))?;
        Ok(Self(shared))
    }

    /// Has `write` append one whole line, unless the buffer is full.
    pub(crate) fn line(&self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut queue = self.0.lock();
        if queue.lines.len() >= MAX_WAITING {
            self.0.dropped.inc();
            return;
        }
        write(&mut queue.lines);
        self.0.wake(queue);
    }

    /// Switches to `target`, or opens the same file anew after it was rotated.
    pub(crate) fn reopen(&self, target: LogTarget) {
        let mut queue = self.0.lock();
        queue.reopen = Some(target);
        self.0.wake(queue);
    }

    pub(crate) fn flush(&self) {
        let _ =
            self.0.changed.wait_timeout_while(self.0.lock(), FLUSH_WAIT, |queue| queue.is_writing);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, mut queue: MutexGuard<'_, Queue>) {
        if !std::mem::replace(&mut queue.is_writing, true) {
            self.changed.notify_all();
        }
    }

    fn drain(&self, mut output: Output) {
        let mut batch = Vec::new();
        loop {
            let mut queue = self.lock();
            if queue.lines.is_empty() && queue.reopen.is_none() {
                queue.is_writing = false;
                self.changed.notify_all();
                queue = self
                    .changed
                    .wait_while(queue, |queue| !queue.is_writing)
                    .unwrap_or_else(PoisonError::into_inner);
            }
            std::mem::swap(&mut batch, &mut queue.lines);
            let reopen = queue.reopen.take();
            drop(queue);

            if let Some(target) = reopen {
                output = Output { target, file: None, is_failing: false };
            }
            if !output.write(&batch) {
                self.dropped.inc_by(memchr::memchr_iter(b'\n', &batch).count() as u64);
            }
            batch.clear();
            std::thread::sleep(BATCH);
        }
    }
}

struct Output {
    target: LogTarget,
    file: Option<File>,
    is_failing: bool,
}

impl Output {
    fn write(&mut self, lines: &[u8]) -> bool {
        let result = match (&self.target, &mut self.file) {
            (LogTarget::Off, _) => Ok(()),
            (LogTarget::Stdout, _) => io::stdout().write_all(lines),
            (LogTarget::Stderr, _) => io::stderr().write_all(lines),
            (LogTarget::File(_), Some(file)) => file.write_all(lines),
            (LogTarget::File(path), file) => {
                open(path).and_then(|opened| file.insert(opened).write_all(lines))
            }
        };
        let was_failing = std::mem::replace(&mut self.is_failing, result.is_err());
        if let Err(cause) = &result
            && !was_failing
        {
            tracing::error!(%cause, "cannot write the log; lines are dropped until it works again");
        }
        result.is_ok()
    }
}

fn open(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().create(true).append(true).mode(0o640).open(path);
    file.map_err(|cause| {
        io::Error::new(cause.kind(), format!("cannot open {}: {cause}", path.display()))
    })
}

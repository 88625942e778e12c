//! A log behind a bounded buffer and its own thread, so that a slow disk or pipe costs lines, not requests.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;

use super::output::Output;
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
        let output = Output::new(target)?;
        let shared = Arc::new(Shared { queue: Mutex::default(), changed: Condvar::new(), dropped });
        let for_thread = Arc::clone(&shared);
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
                output.reopen(target);
            }
            self.dropped.inc_by(output.write(&batch));
            batch.clear();
            std::thread::sleep(BATCH);
        }
    }
}

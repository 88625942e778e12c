//! Shares, queues and briefly remembers lookups, so that redirects cannot multiply the origin's load.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::give_up::GiveUp;
use super::lookup::{FRESH_FOR, Lookup, Progress, Resolved};
use super::queue::Queue;

/// A slow lookup goes on this long, for the visitors who come after.
const LONGEST_LOOKUP: Duration = Duration::from_secs(10);
const MAX_RUNNING: usize = 1024;
const MAX_KNOWN: usize = 4096;
/// The size limit for a lookup's key, and again for its answer.
const MAX_BYTES: usize = 2048;

pub(super) struct Memo {
    queue: Queue,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A channel closes when its lookup ends.
    running: HashMap<Vec<u8>, watch::Receiver<Progress>>,
    known: HashMap<Vec<u8>, (Progress, Instant)>,
}

impl Memo {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { queue: Queue::new(), state: Mutex::default() })
    }

    /// Runs `lookup` only if `key` is neither known nor being asked about. When time is up, the
    /// steps taken so far still count.
    pub(super) async fn get(
        self: &Arc<Self>,
        key: Vec<u8>,
        lookup: Lookup,
    ) -> Result<Option<Resolved>, GiveUp> {
        let since = Instant::now();
        let (mut progress, own) = {
            let mut state = self.lock();
            if let Some((known, _)) = state.known.get(&key).filter(|it| Instant::now() < it.1) {
                return outcome(known.clone());
            } else if let Some(progress) = state.running.get(&key) {
                (progress.clone(), Some(lookup))
            } else if state.running.len() >= MAX_RUNNING || key.len() > MAX_BYTES {
                return Err(GiveUp::Busy);
            } else {
                let (sender, progress) = watch::channel(Progress::default());
                state.running.insert(key.clone(), progress.clone());
                tokio::spawn(Arc::clone(self).run(key, lookup, sender));
                (progress, None)
            }
        };
        let is_late = self.queue.wait(since, progress.wait_for(|_| false)).await.is_none();
        let mut reached = progress.borrow().clone();
        // An answer that may not be cached may not be shared either, so this visitor asks anew.
        if let Some(lookup) =
            own.filter(|_| reached.end.as_ref().is_some_and(|it| it.fresh_for.is_zero()))
        {
            let sender = watch::Sender::new(Progress::default());
            if !is_late {
                self.queue.wait(since, lookup.follow(&self.queue, &sender)).await;
            }
            reached = Progress { stopped: Some(GiveUp::Slow), ..sender.borrow().clone() };
        }
        outcome(Progress {
            stopped: reached.stopped.or(is_late.then_some(GiveUp::Slow)),
            ..reached
        })
    }

    async fn run(self: Arc<Self>, key: Vec<u8>, lookup: Lookup, sender: watch::Sender<Progress>) {
        let followed = timeout(LONGEST_LOOKUP, lookup.follow(&self.queue, &sender)).await;
        sender.send_modify(|it| it.stopped = followed.unwrap_or(Err(GiveUp::Slow)).err());
        let progress = sender.borrow().clone();
        let (fresh_for, bytes) = (progress.end.as_ref())
            .map_or((FRESH_FOR, 0), |end| (end.fresh_for, end.url.len() + end.fragment.len()));
        let mut state = self.lock();
        state.running.remove(&key);
        if !fresh_for.is_zero() && bytes <= MAX_BYTES && progress.stopped != Some(GiveUp::Busy) {
            if state.known.len() >= MAX_KNOWN {
                state.known.clear();
            }
            state.known.insert(key, (progress, Instant::now() + fresh_for));
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn outcome(progress: Progress) -> Result<Option<Resolved>, GiveUp> {
    match progress {
        Progress { end: None, stopped: Some(cause) } => Err(cause),
        Progress { end, .. } => Ok(end),
    }
}

//! Shares and limits lookups, so that visitors cannot multiply the origin's load.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

/// Within this time, one page is looked for only so often. After that, the last answer stands.
const PERIOD: Duration = Duration::from_secs(10);
const MAX_IF_FOUND: u32 = 8;
const MAX_IF_LOST: u32 = 4;
/// For one site, how many lookups may be at the origin, and how many may be under way.
const MAX_AT_ORIGIN: usize = 4;
const MAX_RUNNING: usize = 512;
const MAX_QUESTIONS: usize = 16_384;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    /// Where the page was.
    pub(super) from: String,
    /// Where the origin redirects that URL, unless it answers 404 or 410.
    pub(super) guess: Option<String>,
}

/// The best answer so far: where to send visitors. The channel closes when the lookup ends.
pub(super) type Answer = watch::Receiver<Option<String>>;

/// Permission to run one lookup.
pub(super) struct Ticket {
    pub(super) answer: watch::Sender<Option<String>>,
    /// Its site's turns at the origin.
    pub(super) turns: Arc<Semaphore>,
}

#[derive(Default)]
pub(super) struct Ration {
    asked: HashMap<Question, Asked>,
    /// By site. Each running lookup holds a reference.
    turns: HashMap<String, Arc<Semaphore>>,
}

struct Asked {
    since: Instant,
    times: u32,
    answer: Answer,
}

impl Asked {
    fn is_running(&self) -> bool {
        self.answer.has_changed().is_ok()
    }

    fn is_recent(&self) -> bool {
        self.since.elapsed() < PERIOD
    }

    fn must_rest(&self) -> bool {
        let most = if self.answer.borrow().is_some() { MAX_IF_FOUND } else { MAX_IF_LOST };
        self.is_running() || (self.is_recent() && self.times >= most)
    }
}

impl Ration {
    /// The answer to wait for, and a ticket if the caller is to produce it. `None` if too much is
    /// being asked.
    pub(super) fn ask(
        &mut self,
        site: &str,
        question: &Question,
    ) -> Option<(Answer, Option<Ticket>)> {
        let turns = self.turns.entry(site.to_owned());
        let turns = Arc::clone(turns.or_insert_with(|| Arc::new(Semaphore::new(MAX_AT_ORIGIN))));
        let is_busy = Arc::strong_count(&turns) > MAX_RUNNING;
        let (since, times, last) = match self.asked.get(question) {
            Some(it) if is_busy || it.must_rest() => return Some((it.answer.clone(), None)),
            Some(it) if it.is_recent() => (it.since, it.times, it.answer.borrow().clone()),
            Some(it) => (Instant::now(), 0, it.answer.borrow().clone()),
            None if is_busy => return None,
            None => (Instant::now(), 0, None),
        };
        if self.asked.len() >= MAX_QUESTIONS {
            self.asked.retain(|_, it| it.is_running());
        }
        let (sender, answer) = watch::channel(last);
        self.asked
            .insert(question.clone(), Asked { since, times: times + 1, answer: answer.clone() });
        Some((answer, Some(Ticket { answer: sender, turns })))
    }

    /// Lets a question be asked anew, because there is new evidence.
    pub(super) fn renew(&mut self, question: &Question) {
        self.asked.remove(question);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticket(ration: &mut Ration, site: &str, page: usize) -> Option<Ticket> {
        ration.ask(site, &Question { from: format!("{site}/{page}"), guess: None })?.1
    }

    #[tokio::test(start_paused = true)]
    async fn a_page_is_looked_for_once_at_a_time_and_a_few_times_in_a_period() {
        let mut ration = Ration::default();
        let running = ticket(&mut ration, "a", 1).unwrap();
        assert!(ticket(&mut ration, "a", 1).is_none());
        drop(running);
        assert_eq!((0..100).filter_map(|_| ticket(&mut ration, "a", 1)).count(), 3);
        tokio::time::advance(PERIOD).await;
        assert!(ticket(&mut ration, "a", 1).is_some());
    }

    #[tokio::test]
    async fn a_busy_site_leaves_the_others_their_turns() {
        let mut ration = Ration::default();
        let running: Vec<_> = (0..2000).filter_map(|page| ticket(&mut ration, "a", page)).collect();
        assert!((500..=MAX_RUNNING).contains(&running.len()));
        assert!(ticket(&mut ration, "b", 1).is_some());
    }
}

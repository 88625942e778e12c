//! Answers the proxy's question of where a page went, and has the answer stored.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::{BoxFuture, join};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::proof::{has_same_content, has_same_identity};
use super::ration::{Question, Ration, Ticket};
use super::search::Search;
use super::visit::{Seen, visit};
use crate::engine::policy::Target;
use crate::engine::url::{key, query, tail};
use crate::monitor::store::{MoveNews, Reader, Recollection, Recorder, StoreError, blocking};
use crate::proxy::{Forward, Moved, Moves, SiteService, Sites};

/// A slow lookup goes on this long, for the visitors who come after.
const LONGEST_LOOKUP: Duration = Duration::from_secs(10);
const LOOK_FOR_LEADS_EVERY: Duration = Duration::from_millis(300);
/// How many lookups may use the database at once.
const MAX_READERS: usize = 8;

pub(crate) struct Learner {
    recorder: Recorder,
    database: PathBuf,
    readers: Semaphore,
    ration: Mutex<Ration>,
}

impl Moves for Learner {
    fn find(
        self: Arc<Self>,
        origin: Forward,
        url: String,
        guess: Option<String>,
        patience: Duration,
    ) -> BoxFuture<'static, Option<Moved>> {
        Box::pin(async move { self.locate(&origin, &url, guess.as_deref(), patience).await })
    }

    fn count(&self, from: &str) {
        self.recorder.count_move(from);
    }
}

impl Learner {
    pub(crate) fn new(recorder: Recorder, database: &Path) -> Arc<Self> {
        let (database, readers) = (database.to_owned(), Semaphore::new(MAX_READERS));
        Arc::new(Self { recorder, database, readers, ration: Mutex::default() })
    }

    /// Where the page went whose `url` answers 404 or 410.
    pub(crate) async fn look_for(
        self: &Arc<Self>,
        site: &SiteService,
        url: &str,
    ) -> Option<String> {
        self.ration().renew(&Question { from: url.to_owned(), guess: None });
        self.locate(site.origin(), url, None, LONGEST_LOOKUP).await.map(|it| it.to)
    }

    /// Looks again for each lost page once its like has appeared. It runs until the process ends.
    pub(crate) async fn follow_leads(self: Arc<Self>, sites: impl Fn() -> Arc<Sites>) {
        loop {
            tokio::time::sleep(LOOK_FOR_LEADS_EVERY).await;
            for (site, url) in self.recorder.take_leads() {
                self.look_for(sites().site_named(&site), &url).await;
            }
        }
    }

    async fn locate(
        self: &Arc<Self>,
        origin: &Forward,
        url: &str,
        guess: Option<&str>,
        patience: Duration,
    ) -> Option<Moved> {
        let deadline = Instant::now() + patience;
        for (from, tail) in self.remembered_pages(origin, url, guess.is_some())? {
            // WordPress hangs the same tail on its guess.
            let guess = guess.map(|it| match tail::split(it).filter(|_| !tail.is_empty()) {
                Some((page, _)) => [page, if from.ends_with('/') { "/" } else { "" }].concat(),
                None => it.to_owned(),
            });
            if guess.as_ref().is_some_and(|it| key(it) == key(&from)) {
                return None;
            }
            let question = Question { from: from.clone(), guess };
            let (mut answer, ticket) = self.ration().ask(origin.policy().origin(), &question)?;
            if let Some(ticket) = ticket {
                tokio::spawn(Arc::clone(self).run(origin.clone(), question, ticket));
            }
            if !patience.is_zero() {
                let _ =
                    timeout_at(deadline, async { while answer.changed().await.is_ok() {} }).await;
            }
            let found = answer.borrow().clone();
            if let Some(page) = found {
                return Some(Moved { from, to: tail::join(&page, &tail)? });
            }
        }
        None
    }

    /// The pages that `url` may mean, each with what hangs on it. For an unknown URL there is none,
    /// and so no lookup.
    fn remembered_pages(
        &self,
        origin: &Forward,
        url: &str,
        is_redirected: bool,
    ) -> Option<Vec<(String, String)>> {
        let (policy, target) = (origin.policy(), Target::parse(url).ok()?);
        let is_remembered = |url: &str| {
            url.strip_prefix(policy.origin()).is_some_and(|path| path != "/")
                && self.recorder.remembers(url)
        };
        let plain = policy.canonical(target.path, None);
        let whole = target.query.map(|query| policy.canonical(target.path, Some(query)));
        let own = whole.filter(|it| *it != plain && is_remembered(it));
        let mut pages = Vec::from_iter(own.map(|it| (it, String::new())));
        // A parameter such as `?p=7` or `?paged=2` is reason enough for the origin's redirect.
        let settings = policy.settings(target.path, target.query);
        let mut pieces = query::pieces(target.query.unwrap_or_default());
        if is_redirected && pieces.any(|it| settings.is_content(&query::name(it))) {
            return Some(pages);
        }
        pages.extend(is_remembered(&plain).then(|| (plain.clone(), String::new())));
        let parents = tail::parents(&plain, !pages.is_empty()).filter(|it| is_remembered(&it.0));
        pages.extend(parents.map(|(page, tail)| (page, tail.to_owned())));
        Some(pages)
    }

    async fn run(self: Arc<Self>, origin: Forward, question: Question, ticket: Ticket) {
        // The recorder logs what is wrong with the database. Until it is mended, the last answer stands.
        let _ = timeout(LONGEST_LOOKUP, self.answer(&origin, &question, &ticket)).await;
    }

    async fn answer(
        &self,
        origin: &Forward,
        question: &Question,
        ticket: &Ticket,
    ) -> Result<(), StoreError> {
        let Question { from, guess } = question;
        let is_guess = |url: &String| guess.as_ref().is_some_and(|it| key(it) == key(url));
        let page = self.recall(from).await?;
        // If the origin is slow, visitors get the move as it was last confirmed.
        let stored = page.as_ref().and_then(|it| it.moved_to.clone());
        ticket.answer.send_replace(stored.clone().filter(|it| !is_guess(it)));
        let Some(page) = page.filter(|it| guess.is_none() || it.likeness.identity.is_some()) else {
            ticket.answer.send_replace(None);
            return Ok(());
        };
        if stored.as_ref().is_some_and(is_guess) {
            return Ok(());
        }
        let _turn = ticket.turns.acquire().await;
        let outranks_origin = async {
            let Some(guess) = guess else { return true };
            matches!(visit(origin, guess).await,
                Seen::Page(it) if has_same_identity(&page.likeness, &it) == Some(false))
        };
        let (found, outranks) = join(self.present_url(origin, from, &page), outranks_origin).await;
        ticket.answer.send_replace(found?.filter(|it| outranks && !is_guess(it)));
        Ok(())
    }

    /// Confirms a stored move, or else searches. Either way the store is told what has changed.
    async fn present_url(
        &self,
        origin: &Forward,
        from: &str,
        page: &Recollection,
    ) -> Result<Option<String>, StoreError> {
        if let Some(to) = &page.moved_to
            && self.is_still_at(origin, from, page, to).await
        {
            return Ok(Some(to.clone()));
        }
        let (site, url) = (origin.policy().origin().to_owned(), from.to_owned());
        let owner = site.clone();
        let read = move |reader: &Reader| {
            let namesakes = reader.recall(&url)?.map(|page| reader.namesakes(&owner, &page));
            Ok((reader.sample(&owner)?, namesakes.transpose()?.unwrap_or_default()))
        };
        let (sample, namesakes) = self.read(read).await?;
        let found = Search { origin, from, page: &page.likeness, sample, namesakes }.run().await;
        let url = found.as_ref().map(|it| it.url.clone());
        match found {
            Some(to) => {
                tracing::info!(%from, to = %to.url, why = to.why, "a page has moved");
                let news = MoveNews::Moved { site, sound_at: page.sound_at, to };
                self.recorder.tell_of_move(from, news);
            }
            None if page.moved_to.is_some() => self.recorder.tell_of_move(from, MoveNews::Vanished),
            None => {}
        }
        Ok(url)
    }

    async fn is_still_at(
        &self,
        origin: &Forward,
        from: &str,
        page: &Recollection,
        to: &str,
    ) -> bool {
        if Target::parse(to).is_ok_and(|it| origin.policy().has_row(it.path, it.query)) {
            return true;
        }
        match visit(origin, to).await {
            Seen::Page(now) => {
                let is_replaced = has_same_identity(&page.likeness, &now) == Some(false)
                    && !has_same_content(&page.likeness, &now);
                if !is_replaced && now != page.likeness {
                    self.recorder.tell_of_move(from, MoveNews::Edited(now));
                }
                !is_replaced
            }
            // An outage does not undo a move.
            Seen::Variant(_) | Seen::Unclear => true,
            Seen::Redirect(_) | Seen::Missing => false,
        }
    }

    /// Unless a move is stored, this first has the last second's sightings written.
    async fn recall(&self, url: &str) -> Result<Option<Recollection>, StoreError> {
        let (url, recorder, database) =
            (url.to_owned(), self.recorder.clone(), self.database.clone());
        let _turn = self.readers.acquire().await;
        blocking(move || {
            let recall = || Reader::open_or_empty(&database)?.recall(&url);
            match recall()? {
                Some(page) if page.moved_to.is_some() => Ok(Some(page)),
                page => recorder.flush().map_or(Ok(page), |()| recall()),
            }
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Reader) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (_turn, database) = (self.readers.acquire().await, self.database.clone());
        blocking(move || query(&Reader::open_or_empty(&database)?)).await
    }

    fn ration(&self) -> MutexGuard<'_, Ration> {
        self.ration.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

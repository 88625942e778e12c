//! Hands what a round's crawl sees to the findings store, and keeps the crawl within bounds.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::time::Duration;

use tokio::time::sleep;
use url::Url;

use super::context::Context;
use crate::crawl::audit::Listener;
use crate::crawl::fetch::RemoteSite;
use crate::crawl::fetch::site::Fetched;
use crate::engine::finding::Finding;
use crate::engine::page::Audited;
use crate::engine::policy::Policy;
use crate::engine::rules::site::Seen;
use crate::engine::url::key_of;
use crate::monitor::store::{Answer, Observation, Visitor};
use crate::proxy::is_public_url;

/// After this many failures in a row, the home page shows whether going on makes sense.
const FAILURES_IN_A_ROW: u32 = 5;
/// Filters and calendars have endless queries. Links to this many are followed for one path.
const MAX_QUERIES: usize = 200;
/// A crawl sits out a pause of up to this long, and gives up at a longer one.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// What a crawl has seen, beyond what is already in the store.
#[derive(Default)]
pub(super) struct Tally {
    /// How many URLs gave an answer.
    pub(super) answered: u32,
    /// The status of each URL that did not answer 200, and where it redirects.
    pub(super) others: HashMap<String, (u16, Option<String>)>,
    /// The URLs that could not be checked, and why.
    pub(super) failures: BTreeMap<String, String>,
    /// The findings that need a whole crawl. They are stored only if it ends.
    pub(super) conclusions: BTreeMap<String, Vec<Finding>>,
    /// The keys of the sound pages that have a plain path, the shortest first. Only two are kept.
    pub(super) shortest: BTreeSet<(usize, String)>,
}

impl Tally {
    /// The URLs that answered with a server error.
    pub(super) fn failing(&self) -> impl Iterator<Item = &String> {
        self.others.iter().filter(|(_, (status, _))| *status >= 500).map(|(url, _)| url)
    }
}

pub(super) struct Observer<'a> {
    context: &'a Context,
    site: &'a RemoteSite,
    policy: &'a Policy,
    /// Whether a run of failures ends the crawl. A short list is asked to its end.
    gives_up: bool,
    failures_in_a_row: u32,
    queries: HashMap<String, HashSet<String>>,
    pub(super) tally: Tally,
}

/// Whether canonry may ask for a URL that no sitemap and no person has named.
pub(super) fn is_safe(policy: &Policy, url: &Url) -> bool {
    is_public_url(policy, url) && policy.may_ask(url.path(), url.query()).is_ok()
}

impl<'a> Observer<'a> {
    pub(super) fn new(
        context: &'a Context,
        site: &'a RemoteSite,
        policy: &'a Policy,
        gives_up: bool,
    ) -> Self {
        let (failures_in_a_row, queries, tally) = Default::default();
        Self { context, site, policy, gives_up, failures_in_a_row, queries, tally }
    }

    fn take_answer(&mut self, url: &str, status: u16, location: Option<&str>) {
        self.tally.answered += 1;
        self.failures_in_a_row = if status >= 500 { self.failures_in_a_row + 1 } else { 0 };
        if status != 200 || location.is_some() {
            self.tally.others.insert(url.to_owned(), (status, location.map(str::to_owned)));
        }
    }

    async fn give_up_if_down(&mut self) -> io::Result<()> {
        let manners = (self.context.sites)().manners(self.policy.origin()).cloned();
        if let Some(absence) = manners.and_then(|it| it.absence()) {
            if absence.left() > PATIENCE {
                return Err(io::Error::other(absence.error()));
            }
            sleep(absence.left()).await;
        }
        if self.failures_in_a_row < FAILURES_IN_A_ROW {
            return Ok(());
        }
        self.failures_in_a_row = 0;
        match self.site.visit(self.site.home(), false).await.map_err(io::Error::other)? {
            Fetched::Other(status @ 500..) => Err(io::Error::other(format!("it answers {status}"))),
            _ => Ok(()),
        }
    }
}

impl Listener for Observer<'_> {
    fn observe(&mut self, site: &str, seen: Observation<'_>) -> io::Result<()> {
        let recorder = &self.context.recorder;
        match seen {
            Observation::Concluded { url, findings } => {
                self.tally.conclusions.insert(url.to_owned(), findings.to_vec());
            }
            // Without a proxy, only rounds can fill the list of URLs that are not found.
            Observation::Answer { url, status: status @ (404 | 410), location }
                if !(self.context.sites)().config.is_proxy =>
            {
                let (has_retry_after, visitor) = (false, Some(Visitor::default()));
                let answer = Answer { url, status, location, has_retry_after, visitor };
                recorder.answer(self.policy, answer);
            }
            _ => recorder.observe(site, seen),
        }
        if let Observation::Answer { url, status, location } = seen {
            self.take_answer(url, status, location);
        }
        Ok(())
    }

    fn page(&mut self, page: Audited) {
        if !page.is_page {
            return;
        }
        self.take_answer(&page.report.page, 200, None);
        let is_plain = |url: &Url| {
            url.origin() == self.site.home().origin()
                && url.query().is_none()
                && !url.path().contains(['.', '*'])
        };
        if let Some(url) = Url::parse(&page.report.page).ok().filter(is_plain)
            && Seen::of_page(&page.report).is_indexable()
        {
            self.tally.shortest.insert((url.path().len(), key_of(&url)));
            if self.tally.shortest.len() > 2 {
                self.tally.shortest.pop_last();
            }
        }
    }

    fn failure(&mut self, url: &str, cause: &str) {
        self.failures_in_a_row += 1;
        self.tally.failures.entry(url.to_owned()).or_insert_with(|| cause.to_owned());
    }

    fn note(&mut self, _: &str) {}

    fn progress(&mut self, _: usize, _: usize) {}

    fn follows(&mut self, url: &Url) -> bool {
        if !is_safe(self.policy, url) {
            return false;
        }
        url.query().is_none_or(|query| {
            let known = self.queries.entry(url.path().to_owned()).or_default();
            known.contains(query) || (known.len() < MAX_QUERIES && known.insert(query.to_owned()))
        })
    }

    async fn ready(&mut self) -> io::Result<()> {
        if self.gives_up {
            self.give_up_if_down().await?;
        }
        self.context.wait_for_room().await
    }
}

//! "Check again": runs one check at a time, and remembers how the last one went.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::StatusCode;
use tokio::task::spawn_blocking;

use super::form::Form;
use super::params::Params;
use super::response::{Refusal, Reply, see_other};
use crate::engine::url::key;
use crate::monitor::recheck::{Rechecked, harmless_request};
use crate::monitor::report::text::{counted, number};
use crate::monitor::store::{Filter, Reader, Settings, State};
use crate::proxy::Sites;
use crate::server::state::Shared;

/// How long the browser waits. The check then goes on without it.
const WAIT: Duration = Duration::from_secs(20);
/// How many of the URLs that were not checked are named.
const NAMED: usize = 200;

static LATEST: Mutex<Option<Progress>> = Mutex::new(None);

#[derive(Clone)]
pub(super) enum Progress {
    Running,
    Done(Arc<Outcome>),
    Failed(String),
}

#[derive(Default)]
pub(super) struct Outcome {
    /// Of URLs: those that answered, that were left alone, and that gave no usable answer.
    counts: [usize; 3],
    /// Of the pages that had a finding.
    fixed: usize,
    still_broken: usize,
    not_reached: usize,
    /// The first URLs that were not checked, and why.
    pub(super) unchecked: Vec<(String, String)>,
    pub(super) unnamed: usize,
}

fn latest() -> std::sync::MutexGuard<'static, Option<Progress>> {
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Checks the pages that a form selects, and sends the browser back to where it came from.
pub(super) async fn start(proxy: Arc<Shared>, form: &Form) -> Result<Reply, Refusal> {
    if matches!(latest().replace(Progress::Running), Some(Progress::Running)) {
        return Err(Refusal::unavailable("another check is still running"));
    }
    let check = tokio::spawn(check(proxy, Arc::new(form.fields.clone())));
    let recorded = tokio::spawn(async {
        let outcome = check.await.map_err(Refusal::unavailable).flatten().map(Arc::new);
        *latest() = Some(match &outcome {
            Ok(outcome) => Progress::Done(Arc::clone(outcome)),
            Err(refusal) => Progress::Failed(refusal.cause.clone()),
        });
        outcome
    });
    let query = match tokio::time::timeout(WAIT, recorded).await {
        Ok(outcome) => {
            let [checked, skipped, failed] = outcome.map_err(Refusal::unavailable)??.counts;
            format!("checked={checked}&skipped={skipped}&failed={failed}")
        }
        Err(_) => "checked=running".to_owned(),
    };
    Ok(see_other(&form.return_link("./", &query)))
}

async fn check(proxy: Arc<Shared>, fields: Arc<Params>) -> Result<Outcome, Refusal> {
    let read = || {
        let (sites, fields) = (proxy.sites(), Arc::clone(&fields));
        spawn_blocking(move || Selection::read(&sites, &fields))
    };
    let before = read().await.map_err(Refusal::unavailable)??;
    let done = proxy.recheck(&before.urls).await.map_err(Refusal::unavailable)?;
    let after = read().await.map_err(Refusal::unavailable)??;
    Ok(Outcome::of(&proxy.sites(), &before, done, &after))
}

/// The open findings that a form selects.
#[derive(Default)]
struct Selection {
    /// The keys of their pages.
    pages: HashSet<String>,
    /// The sites and URLs to ask for.
    urls: Vec<(String, String)>,
}

impl Selection {
    fn read(sites: &Sites, fields: &Params) -> Result<Self, Refusal> {
        let mut selection = Self::default();
        let Some(database) = &sites.config.findings.database else { return Ok(selection) };
        let reader = Reader::open_or_empty(database)?;
        let filter = fields.filter(&Settings::of(&sites.config), reader.sites()?);
        let filter = filter.map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, cause))?;
        let pages = match fields.get("url") {
            "" => vec![None],
            url => {
                let variants = reader.open_variants(&filter, url)?;
                [url.to_owned()].into_iter().chain(variants).map(Some).collect()
            }
        };
        for page in pages {
            let filter = Filter { page, state: State::Open, ..filter.clone() };
            selection.urls.extend(reader.to_recheck(&filter)?);
            reader.scan(&filter, |row| _ = selection.pages.insert(key(&row.page)))?;
        }
        Ok(selection)
    }
}

impl Outcome {
    fn of(sites: &Sites, before: &Selection, done: Rechecked, after: &Selection) -> Self {
        let counts = [done.asked - done.failed.len(), done.skipped, done.failed.len()];
        let mut unchecked = done.failed;
        // URLs are taken in order, so those that the check did not get to are the last ones.
        for (position, (site, url)) in before.urls.iter().enumerate() {
            if position >= done.asked + done.skipped {
                unchecked.push((url.clone(), "the check stopped before its turn".to_owned()));
            } else if harmless_request(sites.site_named(site).policy(), url).is_none() {
                let cause =
                    "it waits for a visitor, since asking could spend a link or change something";
                unchecked.push((url.clone(), cause.to_owned()));
            }
        }
        let missed: HashSet<_> = unchecked.iter().map(|(url, _)| key(url)).collect();
        let open = before.pages.intersection(&after.pages);
        let not_reached = open.clone().filter(|page| missed.contains(*page)).count();
        let unnamed = unchecked.len().saturating_sub(NAMED);
        unchecked.truncate(NAMED);
        Self {
            counts,
            fixed: before.pages.difference(&after.pages).count(),
            still_broken: open.count() - not_reached,
            not_reached,
            unchecked,
            unnamed,
        }
    }

    pub(super) fn headline(&self) -> String {
        let [checked, skipped, failed] = self.counts.map(|count| count as u64);
        let could_not = format!("Could not check {}.", counted(skipped + failed, "URL"));
        match (checked, skipped + failed) {
            (_, 0) => format!("Checked {} again.", counted(checked, "URL")),
            (0, _) => could_not,
            _ => format!("Checked {} again. {could_not}", counted(checked, "URL")),
        }
    }

    pub(super) fn tally(&self) -> String {
        let [broken, missed] = [self.still_broken, self.not_reached].map(|it| number(it as u64));
        let fixed = counted(self.fixed as u64, "page");
        format!("{fixed} fixed, {broken} still broken, {missed} not reached.")
    }
}

/// How the check went that the browser has come back from.
pub(super) fn progress(params: &Params) -> Option<Progress> {
    let counts = ["checked", "skipped", "failed"].map(|name| params.get(name).parse().ok());
    match (latest().clone(), counts) {
        (latest, _) if params.get("checked") == "running" => latest,
        (Some(Progress::Done(it)), _) if it.counts.map(Some) == counts => Some(Progress::Done(it)),
        _ => None,
    }
}

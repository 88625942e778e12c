//! Asks the origin for known pages, so that neither a break nor its fix has to wait for visitors.
//!
//! After a first regression it surveys other known pages, to learn how far the break reaches. It asks
//! again for pages that answered 5xx, keeps trying one page of each open incident, and reads robots.txt.
//! Every request passes the recheck's guard, and each site has its own small allowance of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::recheck::{ask, harmless_request};
use super::store::{OpenRegression, Outbox, Recorder, StoreError, Timestamp, blocking};
use crate::config::Config;
use crate::engine::finding::Severity;
use crate::proxy::Sites;

/// A site's allowance grows by one request in this time, up to [`BURST`].
const PACE: Duration = Duration::from_millis(500);
const BURST: u32 = 120;
const AT_ONCE: usize = 2;
/// After so many 5xx or missing answers in one errand, the reach is known and the origin gets a [`REST`].
const ENOUGH_FAILURES: usize = 8;
const REST: Duration = Duration::from_secs(4);
/// How many incidents, and how many single pages, are read from the store at once.
const AT_A_TIME: usize = 200;
/// A site with fewer known pages has no section that robots.txt could hide.
const FEWEST_PAGES: u32 = 3;

#[derive(Default)]
pub(crate) struct Lookout {
    sites: HashMap<String, Site>,
    /// The open incidents, by id.
    followed: HashMap<i64, Followed>,
    /// For each single page that the store still wants: when it may be asked for again, and the pause then.
    tries: HashMap<String, (Instant, Duration)>,
}

struct Site {
    allowance: Allowance,
    robots_due: Instant,
    /// A site has one errand at a time, so a slow one holds up no other site.
    running: Option<JoinHandle<()>>,
}

struct Followed {
    due: Instant,
    open_pages: u64,
}

/// URLs of one site to ask for together.
struct Errand {
    urls: Vec<String>,
    /// The incident that is surveyed once they have answered.
    surveys: Option<i64>,
}

impl Lookout {
    /// Starts the errands that are due. The services of `sites` must report their pages to `recorder`.
    pub(crate) async fn look(
        &mut self,
        sites: &Arc<Sites>,
        recorder: &Recorder,
    ) -> Result<(), StoreError> {
        let Some(database) = &sites.config.findings.database else { return Ok(()) };
        let (outbox, ignores) = (Outbox::new(database), sites.config.ignores.clone());
        let (reader, robots_every) = (outbox.clone(), robots_interval(&sites.config));
        let names = sites.config.sites.iter().map(|site| site.policy.origin().to_owned());
        let is_due =
            |name: &String| robots_every.is_some() && self.site(name).robots_due <= Instant::now();
        let robots_due = Vec::from_iter(names.filter(is_due));
        let (surveys, single_pages, open, robots_due) = blocking(move || {
            let single_pages =
                [reader.unconfirmed(AT_A_TIME)?, reader.unchecked_targets(AT_A_TIME)?];
            let open = reader.open_regressions(AT_A_TIME)?;
            let surveys = reader.unsurveyed(&ignores, AT_A_TIME)?;
            Ok((
                surveys,
                single_pages.concat(),
                open,
                reader.with_known_pages(robots_due, FEWEST_PAGES)?,
            ))
        })
        .await?;

        let run = |site: &str, errand| {
            let (sites, site) = (Arc::clone(sites), site.to_owned());
            tokio::spawn(run_errand(sites, site, errand, recorder.clone(), outbox.clone()))
        };
        // Choosing an incident's URLs reads all of its pages, so that waits until they are needed.
        for survey in surveys {
            let (name, surveys, reader) =
                (survey.site.clone(), Some(survey.incident), outbox.clone());
            if self.site(&name).is_free() {
                let urls = blocking(move || reader.to_survey(&survey)).await?;
                self.site(&name).start(Errand { urls, surveys }, |it| run(&name, it));
            }
        }
        let mut by_site = HashMap::<String, Vec<String>>::new();
        self.tries.retain(|url, _| single_pages.iter().any(|(_, wanted)| wanted == url));
        for (site, url) in single_pages {
            let is_free = self.site(&site).is_free();
            let urls = by_site.entry(site).or_default();
            if is_free && urls.len() < ENOUGH_FAILURES && self.may_try(&url) {
                urls.push(url);
            }
        }
        self.followed.retain(|id, _| open.iter().any(|it| it.incident == *id));
        for incident in open {
            let wanted =
                if self.site(&incident.site).is_free() { self.follow(&incident) } else { 0 };
            if wanted > 0 {
                let (reader, ignores) = (outbox.clone(), sites.config.ignores.clone());
                let urls = blocking(move || reader.to_follow(incident.incident, &ignores)).await?;
                by_site.entry(incident.site).or_default().extend(urls.into_iter().take(wanted));
            }
        }
        for name in robots_due {
            let site = self.site(&name);
            if site.is_free() {
                site.robots_due = Instant::now() + robots_every.unwrap_or_default();
                by_site.entry(name.clone()).or_default().insert(0, name + "/robots.txt");
            }
        }
        for (name, mut urls) in by_site {
            let site = self.site(&name);
            urls.truncate(site.allowance.left(Instant::now()) as usize);
            if !urls.is_empty() {
                site.start(Errand { urls, surveys: None }, |it| run(&name, it));
            }
        }
        Ok(())
    }

    fn site(&mut self, name: &str) -> &mut Site {
        let now = Instant::now();
        let new = || Site { allowance: Allowance { full_at: now }, robots_due: now, running: None };
        self.sites.entry(name.to_owned()).or_insert_with(new)
    }

    /// A page stays wanted if its answer settles nothing, as a 403 does. It is then asked for ever less often.
    fn may_try(&mut self, url: &str) -> bool {
        let now = Instant::now();
        let (due, pause) = self.tries.entry(url.to_owned()).or_insert((now, REST));
        let is_due = *due <= now;
        if is_due {
            (*due, *pause) = (now + *pause, (*pause * 2).min(Duration::from_secs(3600)));
        }
        is_due
    }

    /// How many of an open incident's pages to ask for now: one from time to time, and all of them once
    /// some have been seen fixed.
    fn follow(&mut self, incident: &OpenRegression) -> usize {
        let age = Timestamp::now().since(incident.opened_at);
        let (now, open_pages) = (Instant::now(), incident.open_pages);
        let next = now + follow_interval(incident.severity, age);
        let followed =
            self.followed.entry(incident.incident).or_insert(Followed { due: next, open_pages });
        let is_mending = open_pages < std::mem::replace(&mut followed.open_pages, open_pages);
        // An incident that has become high must not keep the long pause that it had before.
        followed.due = followed.due.min(next);
        if is_mending || followed.due <= now {
            followed.due = next;
            if is_mending { usize::MAX } else { 1 }
        } else {
            0
        }
    }
}

impl Site {
    fn is_free(&self) -> bool {
        self.running.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Does nothing if the site is busy, or has not allowance enough.
    fn start(&mut self, errand: Errand, run: impl FnOnce(Errand) -> JoinHandle<()>) {
        if self.is_free() && self.allowance.take(errand.urls.len(), Instant::now()) {
            self.running = Some(run(errand));
        }
    }
}

/// How many requests a site may still get. It is kept as the time at which it will be full again.
struct Allowance {
    full_at: Instant,
}

impl Allowance {
    fn left(&self, now: Instant) -> u32 {
        let owed = self.full_at.saturating_duration_since(now).div_duration_f32(PACE).ceil();
        BURST.saturating_sub(owed as u32)
    }

    fn take(&mut self, requests: usize, now: Instant) -> bool {
        let granted = u32::try_from(requests).ok().filter(|&it| it <= self.left(now));
        granted.inspect(|&it| self.full_at = self.full_at.max(now) + PACE * it).is_some()
    }
}

/// A break that wakes somebody is tried often. One page that an editor has deleted is not.
fn follow_interval(severity: Severity, age: Duration) -> Duration {
    match severity {
        Severity::High => (age / 60).clamp(Duration::from_secs(5), Duration::from_secs(300)),
        _ => (age / 4).clamp(Duration::from_secs(600), Duration::from_secs(86_400)),
    }
}

/// Visitors rarely ask for robots.txt, so it is read about once per alert delay. Without a receiver
/// there is no hurry, and the visits of crawlers are enough.
fn robots_interval(config: &Config) -> Option<Duration> {
    let delay = config.alerts.iter().map(|receiver| receiver.delay).min()?;
    Some(delay.clamp(Duration::from_secs(10), Duration::from_secs(60)))
}

async fn run_errand(
    sites: Arc<Sites>,
    site: String,
    errand: Errand,
    recorder: Recorder,
    outbox: Outbox,
) {
    let service = sites.site_named(&site);
    let requests = errand.urls.iter().filter_map(|url| {
        Some(ask(service, &recorder, url, harmless_request(service.policy(), url)?))
    });
    let answers = stream::iter(Vec::from_iter(requests)).buffered(AT_ONCE);
    let failures = answers
        .filter(|answer| std::future::ready(answer.is_err()))
        .take(ENOUGH_FAILURES)
        .count()
        .await;
    // The recorder has already logged whatever is wrong with the database.
    let _ = blocking(move || match (recorder.flush(), errand.surveys) {
        (Ok(()), Some(incident)) => outbox.set_surveyed(incident),
        _ => Ok(()),
    })
    .await;
    if failures == ENOUGH_FAILURES {
        tokio::time::sleep(REST).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_burst_a_site_gets_two_requests_a_second() {
        let start = Instant::now();
        let mut allowance = Allowance { full_at: start };
        assert!(!allowance.take(121, start) && allowance.take(120, start));
        assert!(!allowance.take(1, start));
        let after = |seconds| allowance.left(start + Duration::from_secs(seconds));
        assert_eq!([1, 10, 3600].map(after), [2, 20, 120]);
    }
}

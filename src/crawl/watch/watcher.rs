//! The two kinds of round, for one site.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use http::StatusCode;
use url::Url;

use super::asker::{self, Conditional};
use super::context::Context;
use super::observer::{Observer, PATIENCE, Tally, is_safe};
use super::outside::{self, Spelling};
use crate::config::{SiteConfig, Watch};
use crate::crawl::audit::{Options, Seed, audit};
use crate::crawl::fetch::RemoteSite;
use crate::crawl::fetch::robots::RobotsFile;
use crate::engine::finding::Finding;
use crate::engine::policy::Policy;
use crate::monitor::report::text::{brief, number};
use crate::monitor::store::{Observation, Timestamp};
use crate::proxy::manners::Absence;

/// How many kinds of page one key round asks for.
const KINDS: usize = 5;
/// Links are followed this far from the home page or a sitemap, which ends a calendar.
const MAX_DEPTH: u32 = 20;
/// For how many lost pages one round looks where they went.
const MAX_LOOKUPS: usize = 200;
const MAX_AT_ONCE: u128 = 4;
/// A round that could not finish is tried again after this long.
const RETRY: Duration = Duration::from_secs(15 * 60);
/// How rustls begins its words for a certificate that it refuses.
const REFUSED_CERTIFICATE: &str = "invalid peer certificate";

/// What a key round has shown of the site.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Answering,
    /// The home page or robots.txt gives a server error, which the store judges.
    Failing,
    /// It could not be checked, or has asked to be left alone.
    Away,
}

pub(super) struct Watcher {
    pub(super) context: Rc<Context>,
    /// The site's origin, as the findings database names it.
    pub(super) name: String,
    pub(super) watch: Watch,
    /// The URLs that gave a server error since the last key round began.
    pub(super) failing: RefCell<BTreeSet<String>>,
}

impl Watcher {
    /// `None` if the site is not watched.
    pub(super) fn new(context: &Rc<Context>, site: &SiteConfig) -> Option<Self> {
        let (name, watch) = (site.policy.origin().to_owned(), site.watch.clone()?);
        Some(Self { context: Rc::clone(context), name, watch, failing: RefCell::default() })
    }

    /// Asks for robots.txt, the home page, the key pages and one known page of each kind.
    pub(super) async fn key_round(&self) -> io::Result<Health> {
        let is_short =
            |it: Absence| it.status != StatusCode::TOO_MANY_REQUESTS || it.left() < PATIENCE;
        if self.absence().is_some_and(is_short) {
            return Ok(Health::Away);
        }
        self.failing.take();
        let (site, policy) = self.open(Conditional::RobotsTxt)?;
        let robots_error = self.ask_robots(&site).await;
        let home = site.home().as_str();
        let tally = self.ask(vec![site.home().clone()]).await?;
        let health = self.judge_home(home, &tally);
        if health == Health::Away {
            return Ok(health);
        }
        // When the whole site fails, that one cause is told by its pages.
        if let Some(status) = robots_error.filter(|_| health == Health::Answering) {
            let url = format!("{home}robots.txt");
            let seen = Observation::Answer { url: &url, status, location: None };
            self.context.recorder.observe(&self.name, seen);
            self.failing.borrow_mut().insert(url);
        }
        let name = self.name.clone();
        let kinds = self.context.read(move |it| it.one_of_each_kind(&name)).await?;
        let kinds = safe_urls(&policy, &kinds).take(KINDS);
        self.ask(self.watch.key_pages.iter().cloned().chain(kinds).collect()).await?;
        Ok(if robots_error.is_some() { Health::Failing } else { health })
    }

    /// Asks for everything that sitemaps, links and the store name, and tries the policy. Returns
    /// whether the round came to its end.
    pub(super) async fn whole_round(&self) -> io::Result<bool> {
        let (journal, started) = (&self.context.journal, Timestamp::now());
        journal.update(&self.name, |it| it.started_at = Some(started));
        let cause = match self.crawl().await {
            Ok(urls) => {
                tracing::info!(site = %self.name, urls, "finished a round");
                journal.update(&self.name, |it| {
                    (it.finished_at, it.urls, it.unfinished) = (Some(Timestamp::now()), urls, None);
                    it.next_at = Some(started.plus(self.watch.every));
                });
                return Ok(true);
            }
            Err(cause) => cause,
        };
        tracing::info!(site = %self.name, %cause, "a round could not finish");
        let retry = Timestamp::now().plus(RETRY.min(self.watch.every));
        journal.update(&self.name, |it| it.next_at = Some(retry));
        // If the home page fails too, that is the cause, and key rounds will see its end.
        let failing = self.failing.take();
        if self.key_round().await? == Health::Answering {
            journal.update(&self.name, |it| it.unfinished = Some(brief(&cause.to_string(), 400)));
        }
        self.failing.borrow_mut().extend(failing);
        Ok(false)
    }

    /// Asks for these URLs alone, and for what their redirects and canonicals lead to.
    pub(super) async fn ask(&self, urls: Vec<Url>) -> io::Result<Tally> {
        let (site, policy) = self.open(Conditional::RobotsTxt)?;
        let options = Options {
            follow_links: false,
            obey_robots: false,
            max_pages: urls.len(),
            ..self.options()
        };
        let mut observer = Observer::new(&self.context, &site, &policy, false);
        audit(&site, urls.into_iter().map(Seed::Listed).collect(), options, &mut observer).await?;
        self.failing.borrow_mut().extend(observer.tally.failing().cloned());
        Ok(observer.tally)
    }

    /// Returns how many URLs answered.
    async fn crawl(&self) -> io::Result<u32> {
        self.context.flush().await?;
        let name = self.name.clone();
        let remembered = self.context.read(move |it| it.remembered(&name)).await?;
        let (site, policy) = self.open(Conditional::AllBut(remembered.unsound))?;
        let named = [site.home()].into_iter().chain(&self.watch.key_pages);
        let seeds = (named.cloned().map(Seed::Listed))
            .chain([Seed::AnySitemaps])
            .chain(safe_urls(&policy, &remembered.urls).map(Seed::Known));
        let (options, mut observer) =
            (self.options(), Observer::new(&self.context, &site, &policy, true));
        let coverage = audit(&site, seeds.collect(), options, &mut observer).await;
        let mut tally = observer.tally;
        self.failing.borrow_mut().extend(tally.failing().cloned());
        let coverage = coverage?;
        // Nothing is asked if robots.txt forbids the whole site. The store reports that.
        if let Some((url, cause)) =
            tally.failures.first_key_value().filter(|_| !coverage.is_forbidden)
            && tally.failures.len() > tally.answered as usize
        {
            let count = number(tally.failures.len() as u64);
            return Err(io::Error::other(format!(
                "{count} of its URLs failed, such as {url}: {cause}"
            )));
        }
        if coverage.is_past_max_pages {
            let (site, limit) = (&self.name, options.max_pages);
            tracing::warn!(%site, "a round stopped at {limit} URLs; watch.max_pages raises that");
        }

        // A page that was not read may still link to a broken URL, or repeat another's text.
        let failing = BTreeSet::from_iter(tally.failing().cloned());
        let is_missed = |url: &String| tally.failures.contains_key(url) || failing.contains(url);
        let is_whole = !coverage.is_past_max_pages && !remembered.urls.iter().any(is_missed);
        tally.conclusions.retain(|url, findings| {
            let is_sure = is_whole || !findings.is_empty() || !tally.others.contains_key(url);
            is_sure && !failing.contains(url)
        });
        self.try_policy(&site, &policy, remembered.variants, &mut tally).await;
        for (url, findings) in &tally.conclusions {
            self.context.wait_for_room().await?;
            self.context.recorder.observe(&self.name, Observation::Concluded { url, findings });
        }
        self.context.flush().await?;
        self.look_for_moves(&tally, &remembered.urls).await?;
        Ok(tally.answered)
    }

    /// Finds where the lost pages went. By the end of a round, their new URLs are known.
    async fn look_for_moves(&self, tally: &Tally, known: &[String]) -> io::Result<()> {
        let is_lost = |url: &&String| matches!(tally.others.get(*url), Some((404 | 410, _)));
        for url in known.iter().filter(is_lost).take(MAX_LOOKUPS) {
            let sites = (self.context.sites)();
            self.context.learner.look_for(sites.site_named(&self.name), url).await;
        }
        self.context.flush().await
    }

    /// Adds what other spellings and the map's rows show to the crawl's conclusions.
    async fn try_policy(
        &self,
        site: &RemoteSite,
        policy: &Policy,
        open: Vec<(String, String)>,
        tally: &mut Tally,
    ) {
        let mut conclude = |url: &Url, found: Option<Vec<Finding>>| match found {
            // A URL that gave no answer keeps the findings that it has.
            None => drop(tally.conclusions.remove(url.as_str())),
            Some(mut found) => {
                let all = tally.conclusions.entry(url.to_string()).or_default();
                found.retain(|new| all.iter().all(|it| it.rule != new.rule));
                all.extend(found);
            }
        };
        let open = open.into_iter().filter_map(|(url, difference)| {
            Some((Url::parse(&url).ok()?, Spelling { difference, page: None }))
        });
        let pages = tally.shortest.iter().filter_map(|(_, url)| Url::parse(url).ok());
        let mut spellings = std::collections::BTreeMap::from_iter(open);
        spellings.extend(pages.flat_map(|page| outside::spellings(policy, &page)));
        for (url, spelling) in spellings.iter().filter(|(url, _)| is_safe(policy, url)) {
            conclude(url, outside::try_spelling(site, policy, url, spelling).await);
        }
        // A proxy that is past its dry run applies the rows itself.
        let rows = if policy.is_dry_run() { self.options().max_pages } else { 0 };
        for row in policy.map_rows().take(rows) {
            if let Some(from) = Url::parse(&row.from).ok().filter(|it| is_safe(policy, it)) {
                conclude(&from, outside::try_row(site, policy, &from, &row).await);
            }
        }
    }

    /// Records what robots.txt says. Returns its status if that is a server error.
    async fn ask_robots(&self, site: &RemoteSite) -> Option<u16> {
        let (url, response) = RobotsFile::download(site).await.ok()?;
        let (status, recorder) = (response.status().as_u16(), &self.context.recorder);
        let Ok(file) = RobotsFile::read(&url, &response) else { return Some(status) };
        if response.status().is_success() {
            recorder.page(&self.name, &file.report);
        } else {
            let seen = Observation::Answer { url: url.as_str(), status, location: None };
            recorder.observe(&self.name, seen);
        }
        self.slow_down_to(file.rules.delay());
        None
    }

    /// Sets the site's pace to `watch.rate`, or to `delay` between requests if that is slower.
    pub(super) fn slow_down_to(&self, delay: Duration) {
        if let Some(manners) = (self.context.sites)().manners(&self.name) {
            manners.pace.set_gap(self.watch.gap.max(delay));
        }
    }

    /// Notes in the journal whether the site can be checked, given how its home page answered.
    fn judge_home(&self, home: &str, tally: &Tally) -> Health {
        let sites = (self.context.sites)();
        let (is_proxy, journal) = (sites.config.is_proxy, &self.context.journal);
        let answer = tally.others.get(home);
        let cause = match (tally.failures.get(home), answer) {
            _ if self.absence().is_some_and(|it| it.status.is_server_error()) => {
                return Health::Away;
            }
            // The proxy's own origin is down, which counts against its pages.
            (Some(_), _) if is_proxy && self.absence().is_none() => return Health::Failing,
            (Some(cause), _) => Some(cause.clone()),
            (_, Some((401, _))) => Some("it asks for a password".to_owned()),
            (_, Some((_, Some(to)))) if !to.starts_with(home) => {
                Some(format!("it redirects to {to}"))
            }
            (_, Some((status @ 400.., _))) if !is_proxy && !journal.of(&self.name).was_reached => {
                Some(format!("it answers {status}"))
            }
            _ => None,
        };
        let health = match (&cause, answer) {
            (Some(_), _) => Health::Away,
            (None, Some((500.., _))) => Health::Failing,
            (None, _) => Health::Answering,
        };
        let validity = sites.site_named(&self.name).certificate();
        journal.update(&self.name, |it| {
            it.was_reached |= cause.is_none();
            match cause.map(|cause| brief(&cause, 400)) {
                Some(cause) if it.was_reached && cause.contains(REFUSED_CERTIFICATE) => {
                    (it.certificate, it.unreachable) =
                        (Some(format!("is refused ({cause})")), None);
                }
                Some(cause) => it.unreachable = Some(cause),
                None => {
                    let end = validity.filter(|it| it.ends_soon());
                    let end = end.map(|it| Timestamp::from_seconds(it.not_after));
                    it.certificate = end.map(|end| format!("is valid only until {end}"));
                    it.unreachable = None;
                }
            }
        });
        health
    }

    fn absence(&self) -> Option<Absence> {
        (self.context.sites)().manners(&self.name)?.absence()
    }

    /// The site and its policy, as they are configured now.
    pub(super) fn open(&self, conditional: Conditional) -> io::Result<(RemoteSite, Policy)> {
        let sites = (self.context.sites)();
        let site = sites.config.site_for(self.name.rsplit('/').next().unwrap_or_default());
        if site.policy.origin() != self.name {
            return Err(io::Error::other("it is no longer watched"));
        }
        let remote = asker::open(&self.context, site, conditional).map_err(io::Error::other)?;
        Ok((remote, site.policy.clone()))
    }

    fn options(&self) -> Options {
        let sites = (self.context.sites)();
        let share = sites.config.findings.max_pages as usize / sites.config.sites.len();
        // As many as the rate allows in a second, so that slow pages do not slow the round.
        let at_once = Duration::from_secs(1).as_nanos() / self.watch.gap.as_nanos().max(1);
        Options {
            follow_links: true,
            obey_robots: true,
            max_pages: self.watch.max_pages.unwrap_or(share.clamp(1000, 10_000)),
            max_depth: MAX_DEPTH,
            concurrency: at_once.clamp(1, MAX_AT_ONCE) as usize,
        }
    }
}

/// The stored URLs that canonry may ask for.
pub(super) fn safe_urls<'a>(
    policy: &'a Policy,
    urls: &'a [String],
) -> impl Iterator<Item = Url> + 'a {
    urls.iter().filter_map(|url| url.parse().ok()).filter(|url| is_safe(policy, url))
}

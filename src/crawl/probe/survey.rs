//! Finds a small but varied sample of an origin's real pages, from its links and sitemaps.

use std::collections::{BTreeMap, HashSet, VecDeque};

use url::{Position, Url};

use super::content::{Spread, echoes};
use super::sample::Sample;
use crate::crawl::fetch::fetcher::{FetchError, unusable};
use crate::crawl::fetch::robots::{Robots, RobotsFile};
use crate::crawl::fetch::site::RemoteSite;
use crate::crawl::fetch::sitemap::Walk;
use crate::engine::policy::Policy;
use crate::engine::url::{key_of, path};

const MAX_SITEMAPS: usize = 10;
const MAX_CANDIDATES: usize = 20_000;
/// No site has this page, so its answer is the site's way of saying "not found".
const NOWHERE: &str = "/canonry-probe-no-such-page";
/// Where WordPress redirects by itself, which no link on a page leads to.
const WORDPRESS_PATHS: [&str; 3] = ["/wp-login.php", "/wp-admin/", "/wp-sitemap.xml"];
/// Files that every site must keep reachable.
const USUAL_PATHS: [&str; 2] = ["/robots.txt", "/sitemap.xml"];

pub(super) struct Survey<'a> {
    pub(super) site: &'a RemoteSite,
    pub(super) policy: &'a Policy,
    pub(super) home: Sample,
    others: Vec<Sample>,
    nowhere: Vec<Sample>,
}

impl<'a> Survey<'a> {
    pub(super) async fn take(
        site: &'a RemoteSite,
        policy: &'a Policy,
        named: &[Url],
        sample: usize,
    ) -> Result<Self, FetchError> {
        let home = Sample::ask(site, site.home()).await?;
        let mut this = Self { site, policy, home, others: Vec::new(), nowhere: Vec::new() };
        for path in [NOWHERE.to_owned(), format!("{NOWHERE}/")] {
            this.nowhere.extend(this.ask_path(&path).await);
        }
        let mut candidates = this.candidates().await;
        for url in named {
            let url = this.on_site(url)?;
            candidates.known.insert(key_of(&url));
            this.others.push(Sample::ask(site, &url).await?);
        }
        for _ in 1..sample {
            let Some(url) = candidates.next() else { break };
            // One broken page, or a huge download, is no reason to give up.
            if let Ok(answer) = Sample::ask(site, &url).await {
                candidates.learn(&this, &answer);
                this.others.push(answer);
            }
        }
        let wordpress = WORDPRESS_PATHS.into_iter().filter(|_| this.is_wordpress());
        for path in Vec::from_iter(wordpress.chain(USUAL_PATHS)) {
            let answer = this.ask_path(path).await.filter(|it| !this.is_not_found(it));
            this.others.extend(answer.filter(|it| candidates.known.insert(key_of(&it.url))));
        }
        Ok(this)
    }

    async fn candidates(&self) -> Candidates {
        let (site, home) = (self.site, self.site.home());
        let robots = RobotsFile::fetch(site).await.unwrap_or_default().rules;
        let mut walk = Walk::default();
        walk.discover(site, home, &robots.sitemaps);
        // robots.txt keeps the probe away from carts, but is ignored if it hides the whole site, as
        // on staging.
        let robots = if robots.allows(home) { robots } else { Robots::default() };
        let mut candidates =
            Candidates { robots, known: [key_of(home)].into(), ..Candidates::default() };
        candidates.learn(self, &self.home);
        for _ in 0..MAX_SITEMAPS {
            let Some((_, pages)) = walk.next(site).await else { break };
            let urls = pages.into_iter().flatten().filter_map(|url| url.parse().ok());
            urls.for_each(|url| candidates.add(self, url));
        }
        candidates
    }

    pub(super) async fn ask_path(&self, path: &str) -> Option<Sample> {
        Sample::ask(self.site, &self.site.home().join(path).ok()?).await.ok()
    }

    /// Every answer in the sample, the home page's first.
    pub(super) fn answers(&self) -> impl Iterator<Item = &Sample> {
        std::iter::once(&self.home).chain(&self.others)
    }

    /// The answers that were not redirects or errors.
    pub(super) fn pages(&self) -> impl Iterator<Item = &Sample> {
        self.answers().filter(|answer| answer.status.is_success())
    }

    pub(super) fn is_wordpress(&self) -> bool {
        self.answers().any(|answer| answer.is_wordpress)
    }

    /// The same path and query on the site's own scheme and host.
    pub(super) fn on_site(&self, url: &Url) -> Result<Url, FetchError> {
        let target = &url[Position::BeforePath..Position::AfterQuery];
        [self.policy.origin(), target].concat().parse().map_err(unusable)
    }

    /// Whether an answer is a 4xx, or what the site gives for any unknown URL.
    pub(super) fn is_not_found(&self, answer: &Sample) -> bool {
        answer.status.is_client_error() || self.nowhere.iter().any(|it| is_alike(it, answer))
    }

    /// Whether a redirect in place of this answer would hide nothing. A catch-all page counts as
    /// "not found" only if it is the same with either slash, and no real page looks like it.
    pub(super) fn is_unused(&self, answer: &Sample) -> bool {
        let catch_alls = || self.nowhere.iter().filter(|it| it.status.is_success());
        let means_not_found = || {
            catch_alls().all(|it| is_alike(it, answer))
                && !self.others.iter().any(|page| is_alike(page, answer))
        };
        self.is_not_found(answer) && (!answer.status.is_success() || means_not_found())
    }
}

pub(super) fn is_alike(one: &Sample, other: &Sample) -> bool {
    match (&one.location, &other.location) {
        (Some(one), Some(other)) => one.path() == other.path(),
        (None, None) if one.status == other.status => {
            let echoes = echoes(one.url.as_str(), other.url.as_str());
            let (one, other) = (Spread::of(&one.content), Spread::of(&other.content));
            one.beyond(&other, &echoes).is_empty() && other.beyond(&one, &echoes).is_empty()
        }
        _ => false,
    }
}

/// URLs that might join the sample. Each kind takes its turn, so 10,000 posts do not crowd out the
/// one folder that the server treats differently.
#[derive(Default)]
struct Candidates {
    robots: Robots,
    known: HashSet<String>,
    by_shape: BTreeMap<Shape, Queue>,
}

#[derive(Default)]
struct Queue {
    taken: usize,
    urls: VecDeque<Url>,
}

/// The traits by which a server may treat URLs differently. URLs that the policy redirects sort
/// first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    is_kept: bool,
    has_query: bool,
    has_capitals: bool,
    has_escapes: bool,
    ends_in_slash: bool,
    extension: Option<String>,
    /// The first of several segments, unless it is a number such as a year.
    section: Option<String>,
    segments: usize,
}

impl Candidates {
    fn learn(&mut self, survey: &Survey, answer: &Sample) {
        for url in answer.location.iter().chain(&answer.links).chain(&answer.canonical) {
            self.add(survey, url.clone());
        }
    }

    fn add(&mut self, survey: &Survey, url: Url) {
        let Some(Ok(url)) = survey.site.adopt(url).map(|url| survey.on_site(&url)) else { return };
        if self.known.len() >= MAX_CANDIDATES
            || !self.robots.allows(&url)
            || !self.known.insert(key_of(&url))
        {
            return;
        }
        let path = url.path();
        let segments: Vec<_> = path.split('/').filter(|it| !it.is_empty()).collect();
        let section =
            segments.first().filter(|it| segments.len() > 1 && it.parse::<u64>().is_err());
        let shape = Shape {
            is_kept: survey.policy.own(&url).is_none_or(|own| own.redirect.is_none()),
            has_query: url.query().is_some(),
            has_capitals: path::has_capitals(path),
            has_escapes: path.contains('%'),
            ends_in_slash: path.ends_with('/'),
            extension: path::last_segment(path).rsplit_once('.').map(|(_, it)| it.to_owned()),
            section: section.map(|&it| it.to_owned()),
            segments: segments.len().min(3),
        };
        self.by_shape.entry(shape).or_default().urls.push_back(url);
    }

    fn next(&mut self) -> Option<Url> {
        let waiting = self.by_shape.values_mut().filter(|queue| !queue.urls.is_empty());
        let queue = waiting.min_by_key(|queue| queue.taken)?;
        queue.taken += 1;
        // URLs are taken from both ends, since a sitemap lists its oldest pages first or last.
        if queue.taken % 2 == 1 { queue.urls.pop_front() } else { queue.urls.pop_back() }
    }
}

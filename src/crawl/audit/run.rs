//! Audits the pages of one site, breadth first and a few at a time.
//!
//! Answers are taken in the order in which they were asked for, so two runs print the same.

use std::collections::HashSet;
use std::io;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use url::Url;

use super::conclude::conclude;
use super::frontier::{Frontier, Id, MAX_HOPS, Node, Role, State};
use super::listener::{Listener, fail, report};
use crate::crawl::fetch::FetchError;
use crate::crawl::fetch::robots::{Robots, RobotsFile};
use crate::crawl::fetch::site::{Fetched, RemoteSite};
use crate::crawl::fetch::sitemap::Sitemap;
use crate::engine::finding::PageReport;
use crate::engine::page::Audited;
use crate::engine::policy::{HtmlMode, Policy};
use crate::engine::privacy::{Unmasked, is_masked, mask};
use crate::engine::rules::site::{End, REFRESH, Seen};
use crate::engine::url::{key, key_of};
use crate::monitor::report::text::counted;
use crate::monitor::store::Observation;

/// A longer link is taken for a trap.
const MAX_LINK_BYTES: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) follow_links: bool,
    pub(crate) obey_robots: bool,
    pub(crate) max_pages: usize,
    pub(crate) max_depth: u32,
    pub(crate) concurrency: usize,
}

/// What a crawl has left out.
#[derive(Default)]
pub(crate) struct Coverage {
    pub(crate) is_past_max_pages: bool,
    /// Whether robots.txt forbids every URL that was found.
    pub(crate) is_forbidden: bool,
}

/// Where an audit begins.
pub(crate) enum Seed {
    /// A URL from the command line.
    Named(Url),
    /// A URL from a list.
    Listed(Url),
    /// A sitemap, or the home page of a site whose sitemaps are to be found.
    Sitemap(Url),
    /// A URL from an earlier crawl. It is asked for last, and leads to no new page.
    Known(Url),
    /// The site's sitemaps, if it has any.
    AnySitemaps,
    /// A sitemap that was read from a file, and the file's name.
    Saved(Box<Sitemap>, String),
}

pub(super) struct Crawl<'a, L> {
    pub(super) site: &'a RemoteSite,
    pub(super) origin: &'a str,
    options: Options,
    pub(super) listener: &'a mut L,
    pub(super) robots: Robots,
    pub(super) frontier: Frontier,
    /// How many URLs robots.txt has kept the crawl from.
    forbidden: u64,
}

pub(crate) async fn audit(
    site: &RemoteSite,
    seeds: Vec<Seed>,
    options: Options,
    listener: &mut impl Listener,
) -> io::Result<Coverage> {
    let is_sitemap = |seed: &Seed| matches!(seed, Seed::Sitemap(_) | Seed::Saved(..));
    let origin = &site.home().origin().ascii_serialization();
    let mut robots = Robots::default();
    if options.follow_links || seeds.iter().any(is_sitemap) {
        match RobotsFile::fetch(site).await {
            Ok(file) => {
                report(listener, origin, file.report)?;
                robots = file.rules;
            }
            Err(cause) if !options.obey_robots => {
                listener.note(&mask(&format!("robots.txt was not read: {cause}")));
            }
            Err(cause) => {
                let cause = match cause.is_unreachable() {
                    true => cause.to_string(),
                    false => format!(
                        "cannot read robots.txt: {cause}; --ignore-robots goes on without it"
                    ),
                };
                fail(listener, site.home().as_str(), cause);
                return Ok(Coverage::default());
            }
        }
    }
    if options.obey_robots {
        site.fetcher().slow_down_to(robots.delay());
    }
    let frontier = Frontier::new(options.max_pages, options.max_depth);
    let mut crawl = Crawl { site, origin, options, listener, robots, frontier, forbidden: 0 };
    crawl.seed(seeds).await?;
    crawl.run().await?;
    for url in std::mem::take(&mut crawl.frontier.last) {
        crawl.frontier.add(&url, Role::Page, options.max_depth, 0);
    }
    crawl.run().await?;
    crawl.finish()
}

impl<L: Listener> Crawl<'_, L> {
    async fn run(&mut self) -> io::Result<()> {
        let (site, with_links) = (self.site, self.options.follow_links);
        let (mut asked, mut done) = (FuturesOrdered::new(), 0);
        loop {
            while asked.len() < self.options.concurrency
                && let Some(id) = self.frontier.next()
            {
                let url = Url::parse(&self.frontier.nodes[id].url).ok();
                let url = url.filter(|url| !self.options.obey_robots || self.robots.allows(url));
                asked.push_back(async move {
                    let Some(url) = url else { return (id, None) };
                    (id, Some(site.visit(&url, with_links).await))
                });
            }
            let Some((id, visit)) = asked.next().await else { return Ok(()) };
            self.listener.ready().await?;
            self.take(id, visit)?;
            done += 1;
            self.listener.progress(done, self.frontier.nodes.len());
        }
    }

    /// Takes in one URL's answer, which is `None` if robots.txt forbids asking.
    fn take(&mut self, id: Id, visit: Option<Result<Fetched, FetchError>>) -> io::Result<()> {
        let node = &mut self.frontier.nodes[id];
        node.state = State::Failed;
        match visit {
            None => {
                node.state = State::Forbidden;
                self.forbidden += 1;
            }
            Some(Err(cause)) => fail(self.listener, &node.url, cause),
            Some(Ok(Fetched::Other(status))) => self.take_answer(id, status, None)?,
            Some(Ok(Fetched::Redirect(status, to))) => self.take_answer(id, status, Some(&to))?,
            Some(Ok(Fetched::Page(page))) => {
                match page.refresh.as_ref().filter(|to| self.site.contains(to)) {
                    Some(to) => self.take_answer(id, REFRESH, Some(to))?,
                    None => self.take_page(id, *page)?,
                }
            }
        }
        Ok(())
    }

    fn take_answer(&mut self, id: Id, status: u16, to: Option<&Url>) -> io::Result<()> {
        let node = &mut self.frontier.nodes[id];
        let (url, location) = (&node.url, to.map(Url::as_str));
        self.listener.observe(self.origin, Observation::Answer { url, status, location })?;
        node.state = State::Answered(Seen { status, location: to.map(key_of), ..Seen::default() });
        let (depth, hops) = (node.depth, node.hops);
        let is_followed = node.role == Role::Page && hops < MAX_HOPS;
        if let Some(to) = to.filter(|to| is_followed && self.may_go_to(to)) {
            let next = self.frontier.add(to, Role::Page, depth, hops + 1);
            self.frontier.hurry(next);
        }
        Ok(())
    }

    fn take_page(&mut self, id: Id, mut page: Audited) -> io::Result<()> {
        let (node, report) = (&mut self.frontier.nodes[id], &page.report);
        let seen = Seen::of_page(report);
        let canonical = page.canonical.take().filter(|_| seen.canonical.is_some());
        (node.is_page, node.state) = (true, State::Answered(seen));
        let (asked, unmasked) = Unmasked::split(&node.url);
        if key(&asked) != key(&report.page) {
            // The report is about the URL without its ignored parameters. To a sitemap or an hreflang
            // link that names this very URL, it is a page that is not its own canonical.
            let canonical = report.canonical.clone().or_else(|| Some(report.page.clone()));
            let variant = PageReport { page: asked, unmasked, canonical, ..report.clone() };
            self.listener.observe(self.origin, Observation::Target(&variant))?;
        } else if node.role == Role::Page {
            node.fingerprint = report.fingerprint;
        } else {
            self.listener.observe(self.origin, Observation::Target(report))?;
        }
        if node.role != Role::Page {
            return Ok(());
        }
        let depth = node.depth.saturating_add(1);

        let mut linked = HashSet::new();
        for link in std::mem::take(&mut page.links) {
            if !link.nofollow
                && !page.nofollow
                && let Some(target) = self.follow(link.url, depth)
                && linked.insert(target)
            {
                self.frontier.nodes[target].mentions.link_from(id);
            }
        }

        if self.is_private(id, &page) {
            self.listener.observe(self.origin, Observation::Target(&page.report))?;
            page.report.findings.clear();
            self.listener.page(page);
            return Ok(());
        }
        let alternates = page.report.alternates.iter().map(|it| it.to.delivered());
        let alternates = alternates.filter(|it| !is_masked(it)).filter_map(|it| it.parse().ok());
        for url in canonical.into_iter().chain(alternates) {
            if self.may_go_to(&url) {
                self.follow(url.clone(), depth);
                let needed = self.frontier.add(&url, Role::Target, depth, 0);
                self.frontier.hurry(needed);
            }
        }
        self.listener.observe(self.origin, Observation::Page(&page.report))?;
        self.listener.page(page);
        Ok(())
    }

    /// Whether both the policy and the page say that it is not for search engines, like an account
    /// page, and the user did not ask for it.
    fn is_private(&self, id: Id, page: &Audited) -> bool {
        let node = &self.frontier.nodes[id];
        let is_off = |(policy, url): (&Policy, Url)| {
            policy.settings(url.path(), url.query()).html_mode() == HtmlMode::Off
        };
        let is_asked_for =
            node.mentions.by_user || node.mentions.in_list || node.mentions.in_sitemap;
        page.report.noindex
            && !is_asked_for
            && self.site.policy().zip(node.url.parse().ok()).is_some_and(is_off)
    }

    /// Queues the page that a link leads to, if this crawl goes there.
    fn follow(&mut self, link: Url, depth: u32) -> Option<Id> {
        let is_wanted = self.options.follow_links && link.as_str().len() <= MAX_LINK_BYTES;
        let url = self.site.page_for(link).filter(|_| is_wanted)?;
        let known = self.frontier.page(&url);
        known.or_else(|| self.listener.follows(&url).then(|| self.frontier.admit(&url, depth))?)
    }

    fn may_go_to(&mut self, url: &Url) -> bool {
        self.site.contains(url) && (self.frontier.page(url).is_some() || self.listener.follows(url))
    }

    /// Reports what only the whole crawl can tell, and what it left out.
    fn finish(mut self) -> io::Result<Coverage> {
        for (Node { url, state, .. }, findings) in
            self.frontier.nodes.iter().zip(&conclude(&self.frontier))
        {
            if matches!(state, State::Answered(_)) {
                self.listener.observe(self.origin, Observation::Concluded { url, findings })?;
            }
        }
        self.explain_named();
        let (Options { max_pages, max_depth, .. }, nodes) = (self.options, &self.frontier.nodes);
        if self.frontier.is_past_max_pages {
            let limit = counted(max_pages as u64, "URL");
            self.listener.note(&format!("stopped at {limit}; --max-pages raises that"));
        }
        if self.frontier.is_past_max_depth {
            let note = format!("followed links to depth {max_depth} only; --max-depth raises that");
            self.listener.note(&note);
        }
        let is_forbidden = self.forbidden > 0 && self.forbidden == nodes.len() as u64;
        if self.forbidden > 0 {
            let forbidden = counted(self.forbidden, "URL");
            let text = format!("robots.txt forbids {forbidden}; --ignore-robots overrides it");
            if is_forbidden && nodes.iter().all(|it| !it.mentions.by_user) {
                self.listener.failure(self.site.home().as_str(), &text);
            } else {
                self.listener.note(&text);
            }
        }
        Ok(Coverage { is_past_max_pages: self.frontier.is_past_max_pages, is_forbidden })
    }

    /// Says what became of each URL on the command line that was not itself a page.
    fn explain_named(&mut self) {
        for (id, node) in
            self.frontier.nodes.iter().enumerate().filter(|(_, it)| it.mentions.by_user)
        {
            let (route, url) = (self.frontier.route(id), mask(&node.url));
            let last = route.hops.last().and_then(|&(_, to)| Url::parse(to).ok());
            if last.is_some() && route.end != End::Circle {
                self.listener.note(&mask(&format!("{url} redirects: {}", route.describe())));
            }
            let reached = last.as_ref().map_or(Some(id), |url| self.frontier.page(url));
            match (route.end, reached.map(|id| &self.frontier.nodes[id])) {
                (End::Unknown, None) => self.listener.failure(&url, "it leads to another site"),
                (End::Unknown, Some(node)) if matches!(node.state, State::Forbidden) => {
                    self.listener.failure(
                        &url,
                        "robots.txt forbids it; on a site of your own, use --ignore-robots",
                    );
                }
                (End::Status(200), Some(node)) if !node.is_page => {
                    self.listener.failure(&url, "it is not an HTML page")
                }
                (End::Status(status), _) if status != 200 => {
                    self.listener.failure(&url, &format!("it answers {status}"))
                }
                _ => {}
            }
        }
    }
}

//! Every URL that a crawl knows of: how it was found, how it answered, and what to ask next.

use std::collections::{HashMap, VecDeque};

use url::Url;

use crate::engine::rules::site::{End, Route, Seen};
use crate::engine::url::key_of;

/// How many redirects in a row are followed.
pub(super) const MAX_HOPS: u8 = 10;
/// How many of the pages that link to a URL are remembered.
const MAX_REFERRERS: usize = 5;

/// A URL's position in the frontier.
pub(super) type Id = usize;

/// Why a URL is asked for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// Only a canonical or an hreflang link names it. Its answer is needed, but its own faults are
    /// not reported.
    #[default]
    Target,
    Page,
}

#[derive(Default)]
pub(super) enum State {
    #[default]
    Queued,
    Asked,
    Answered(Seen),
    /// robots.txt forbids it.
    Forbidden,
    Failed,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) url: String,
    pub(super) role: Role,
    pub(super) state: State,
    /// Whether it answered with a page, and not some other file.
    pub(super) is_page: bool,
    pub(super) fingerprint: Option<u64>,
    /// Links followed to reach it.
    pub(super) depth: u32,
    /// Redirects followed since the last link.
    pub(super) hops: u8,
    pub(super) mentions: Mentions,
}

/// Where a URL was named.
#[derive(Default)]
pub(super) struct Mentions {
    pub(super) by_user: bool,
    pub(super) in_list: bool,
    pub(super) in_sitemap: bool,
    pub(super) links: u64,
    pub(super) referrers: Vec<Id>,
}

impl Mentions {
    pub(super) fn link_from(&mut self, page: Id) {
        self.links += 1;
        if self.referrers.len() < MAX_REFERRERS {
            self.referrers.push(page);
        }
    }

    pub(super) fn any(&self) -> bool {
        self.by_user || self.in_list || self.in_sitemap || self.links > 0
    }
}

#[derive(Default)]
pub(super) struct Frontier {
    pub(super) nodes: Vec<Node>,
    by_key: HashMap<String, Id>,
    queue: VecDeque<Id>,
    /// The URLs to add once the queue is empty, whatever the limits.
    pub(super) last: Vec<Url>,
    /// How many more pages may be admitted.
    room: usize,
    max_depth: u32,
    /// Whether a page was left out for that limit.
    pub(super) is_past_max_pages: bool,
    pub(super) is_past_max_depth: bool,
}

impl Frontier {
    pub(super) fn new(max_pages: usize, max_depth: u32) -> Self {
        Self { room: max_pages, max_depth, ..Self::default() }
    }

    fn find(&self, key: &str) -> Option<Id> {
        self.by_key.get(key).copied()
    }

    /// The URL's place, if it is already to be audited.
    pub(super) fn page(&self, url: &Url) -> Option<Id> {
        self.find(&key_of(url)).filter(|&id| self.nodes[id].role == Role::Page)
    }

    /// Queues a page, unless a limit is reached.
    pub(super) fn admit(&mut self, url: &Url, depth: u32) -> Option<Id> {
        if let Some(known) = self.page(url) {
            return Some(known);
        } else if depth > self.max_depth {
            self.is_past_max_depth = true;
        } else if self.room == 0 {
            self.is_past_max_pages = true;
        } else {
            self.room -= 1;
            return Some(self.add(url, Role::Page, depth, 0));
        }
        None
    }

    /// Queues a URL without regard to the limits, because another page's findings depend on it.
    pub(super) fn add(&mut self, url: &Url, role: Role, depth: u32, hops: u8) -> Id {
        let next = self.nodes.len();
        let id = *self.by_key.entry(key_of(url)).or_insert(next);
        if id == next {
            self.nodes.push(Node { url: url.to_string(), role, depth, hops, ..Node::default() });
            self.queue.push_back(id);
        }
        let node = &mut self.nodes[id];
        if role > node.role {
            (node.role, node.depth) = (role, depth);
            // Only its answer was kept, so it has to be read again.
            if matches!(node.state, State::Answered(_)) {
                node.state = State::Queued;
                self.queue.push_back(id);
            }
        }
        id
    }

    /// Moves a queued URL to the front.
    pub(super) fn hurry(&mut self, id: Id) {
        if matches!(self.nodes[id].state, State::Queued) {
            self.queue.push_front(id);
        }
    }

    /// The next URL to ask for, which counts as asked from now.
    pub(super) fn next(&mut self) -> Option<Id> {
        loop {
            let id = self.queue.pop_front()?;
            if matches!(self.nodes[id].state, State::Queued) {
                self.nodes[id].state = State::Asked;
                return Some(id);
            }
        }
    }

    /// Where a URL's redirects lead, as far as is known.
    pub(super) fn route(&self, start: Id) -> Route<'_> {
        let (mut hops, mut visited, mut at) = (Vec::new(), Vec::new(), Some(start));
        let end = loop {
            let Some((id, seen)) = at.and_then(|id| Some((id, self.seen(id)?))) else {
                break End::Unknown;
            };
            let Some(location) = &seen.location else { break End::Status(seen.status) };
            visited.push(id);
            at = self.find(location);
            hops.push((seen.status, at.map_or(location.as_str(), |id| &self.nodes[id].url)));
            if at.is_some_and(|id| visited.contains(&id)) || hops.len() > usize::from(MAX_HOPS) {
                break End::Circle;
            }
        };
        let Mentions { in_list, in_sitemap, links, ref referrers, .. } = self.nodes[start].mentions;
        let pages = referrers.iter().map(|&id| self.nodes[id].url.as_str()).collect();
        let referrers = (pages, links - referrers.len() as u64);
        Route { hops, end, in_sitemap, is_linked: links > 0 || in_list, referrers }
    }

    pub(super) fn seen(&self, id: Id) -> Option<&Seen> {
        match &self.nodes[id].state {
            State::Answered(seen) => Some(seen),
            _ => None,
        }
    }
}

//! Judges a sitemap as it passes, and decides whether a sitemap or a feed is rewritten.

use url::Url;

use super::inspect::{Changes, Editing, Inspect};
use crate::engine::finding::{PageReport, Reference, Resource};
use crate::engine::markup::rewrite::XmlRewriter;
use crate::engine::markup::xml::{Link, Reader, Role, State, Visitor};
use crate::engine::policy::{Policy, Signal};
use crate::engine::privacy::Unmasked;
use crate::engine::rules::{self, Unchecked};

/// The protocol's limit on one file, once unpacked. A longer one is not judged.
pub(crate) const MAX_SITEMAP: usize = 50 << 20;
/// How many listed URLs a report holds, which is as many as the protocol allows in one file.
const MAX_LISTED: usize = 50_000;
const MAX_LISTED_BYTES: usize = 16 << 20;

pub(super) struct SitemapCheck {
    policy: Policy,
    url: Url,
    reader: Reader,
    listed: Listed,
    /// The URL says that it is a sitemap.
    is_expected: bool,
    is_rewritten: bool,
    /// How many more decoded bytes may be read. It is zero once the check has been given up.
    room: usize,
}

#[derive(Default)]
struct Listed {
    /// Each URL that is still to be judged, and whether the rewriter reaches it. The rewriter stops
    /// at the first fault.
    waiting: Vec<(String, bool)>,
    judged: Vec<Reference>,
    count: usize,
    bytes: usize,
    has_more: bool,
}

impl Visitor for Listed {
    fn link(&mut self, link: Link<'_>, is_sound: bool) {
        let has_room = self.count < MAX_LISTED && self.bytes + link.raw.len() <= MAX_LISTED_BYTES;
        if link.role == Role::Page && has_room {
            self.bytes += link.raw.len();
            self.count += 1;
            self.waiting.push((link.text().into_owned(), is_sound));
        }
        self.has_more |= link.role == Role::Page && !has_room;
    }
}

impl SitemapCheck {
    pub(super) fn new(policy: &Policy, url: Url, is_expected: bool) -> Self {
        Self {
            policy: policy.clone(),
            url,
            reader: Reader::new(is_expected),
            listed: Listed::default(),
            is_expected,
            is_rewritten: false,
            room: MAX_SITEMAP,
        }
    }

    /// Puts the URLs found so far through the policy. Doing that for a whole sitemap at its end would
    /// keep all other requests waiting.
    fn judge_waiting(&mut self) {
        let Listed { waiting, judged, .. } = &mut self.listed;
        judged.extend(waiting.drain(..).filter_map(|(url, is_reached)| {
            rules::listed(&self.policy, &url, self.is_rewritten && is_reached)
        }));
    }

    fn is_feed(&self) -> bool {
        self.reader.outline.format.is_some_and(|format| format.is_feed())
    }
}

impl Inspect for SitemapCheck {
    fn push(&mut self, decoded: &[u8]) {
        if !self.is_done() {
            // URLs come only after the root element, at which the changes were decided.
            self.judge_waiting();
            self.room = self.room.saturating_sub(decoded.len());
            self.reader.push(decoded, &mut self.listed);
        }
    }

    fn finish(&mut self) {
        self.reader.finish(&mut self.listed);
    }

    fn give_up(&mut self, _: Unchecked) {
        self.room = 0;
    }

    fn is_settled(&self) -> bool {
        self.reader.outline.format.is_some() || self.is_done()
    }

    fn is_done(&self) -> bool {
        self.reader.outline.is_done() || self.is_feed() || self.room == 0
    }

    fn memory(&self) -> usize {
        self.reader.memory() + self.listed.bytes + self.listed.count * size_of::<Reference>()
    }

    fn changes(&mut self, editing: Editing) -> Changes {
        let signal = if self.is_feed() { Signal::Feeds } else { Signal::Sitemaps };
        self.is_rewritten =
            self.reader.outline.has_sound_start && self.room > 0 && editing.rewrite.has(signal);
        let rewriter = || Box::new(XmlRewriter::new(&self.policy, self.url.clone())) as _;
        Changes { edits: Vec::new(), rewriter: self.is_rewritten.then(rewriter) }
    }

    fn report(&mut self) -> Option<PageReport> {
        let has_root = self.reader.outline.format.is_some();
        if self.is_feed() || !(has_root || self.is_expected) {
            return None;
        }
        let finding = rules::check_sitemap(&self.reader);
        if finding.is_none() && !(has_root && self.reader.outline.state == State::Judged) {
            return None;
        }
        self.judge_waiting();
        let (path, query) = (self.url.path(), self.url.query());
        let (page, unmasked) = Unmasked::split(&self.policy.canonical(path, query));
        Some(PageReport {
            page,
            unmasked,
            kind: Resource::Sitemap,
            is_variant: self.policy.is_variant(path, query),
            findings: finding.into_iter().collect(),
            listed: std::mem::take(&mut self.listed.judged),
            lists_more: self.listed.has_more,
            ..PageReport::default()
        })
    }
}

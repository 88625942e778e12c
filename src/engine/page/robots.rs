//! Judges a robots.txt as it passes, and rewrites its `Sitemap:` lines.

use url::Url;

use super::inspect::{Changes, Editing, Inspect};
use crate::engine::finding::{PageReport, Resource};
use crate::engine::markup::rewrite::robots_edits;
use crate::engine::markup::robots::MAX_PARSED_BYTES;
use crate::engine::policy::{Policy, Signal};
use crate::engine::rules::{self, Unchecked};

pub(super) struct RobotsCheck {
    policy: Policy,
    url: Url,
    /// The file, as far as a crawler reads it.
    start: Vec<u8>,
    is_read: bool,
    is_given_up: bool,
}

/// The report on the robots.txt at `url`.
pub(crate) fn robots_report(url: &Url, text: &str) -> PageReport {
    PageReport {
        page: url[..url::Position::AfterPath].to_owned(),
        kind: Resource::Robots,
        findings: rules::check_robots(text).into_iter().collect(),
        ..PageReport::default()
    }
}

impl RobotsCheck {
    pub(super) fn new(policy: &Policy, url: Url) -> Self {
        Self { policy: policy.clone(), url, start: Vec::new(), is_read: false, is_given_up: false }
    }
}

impl Inspect for RobotsCheck {
    fn push(&mut self, decoded: &[u8]) {
        if self.is_done() {
            return;
        }
        self.start.extend_from_slice(decoded);
        if self.start.len() > MAX_PARSED_BYTES {
            // Half a line could say something else than the whole.
            let last_break = memchr::memrchr2(b'\n', b'\r', &self.start[..MAX_PARSED_BYTES]);
            self.start.truncate(last_break.unwrap_or(0));
            self.is_read = true;
        }
    }

    fn finish(&mut self) {
        self.is_read = true;
    }

    fn give_up(&mut self, _: Unchecked) {
        self.is_given_up = true;
    }

    fn is_settled(&self) -> bool {
        self.is_done()
    }

    fn is_done(&self) -> bool {
        self.is_read || self.is_given_up
    }

    fn memory(&self) -> usize {
        self.start.capacity()
    }

    fn changes(&mut self, editing: Editing) -> Changes {
        if !self.is_read || !editing.rewrite.has(Signal::Sitemaps) {
            return Changes::default();
        }
        Changes { edits: robots_edits(&self.start, &self.policy, self.url.clone()), rewriter: None }
    }

    fn report(&mut self) -> Option<PageReport> {
        self.is_read.then(|| robots_report(&self.url, &String::from_utf8_lossy(&self.start)))
    }
}

//! Judges a robots.txt as it passes, and rewrites its `Sitemap:` lines.

use url::Url;

use super::inspect::{Changes, Editing, Inspect};
use crate::engine::finding::{PageReport, Resource};
use crate::engine::markup::rewrite::robots_edits;
use crate::engine::markup::robots::{MAX_PARSED_BYTES, Robots};
use crate::engine::policy::{Policy, Signal};
use crate::engine::rules::{self, Unchecked};

pub(super) struct RobotsCheck {
    policy: Policy,
    url: Url,
    /// The file, as far as a crawler reads it.
    start: Vec<u8>,
    state: State,
}

#[derive(PartialEq, Eq)]
enum State {
    Reading,
    Read,
    GaveUp,
}

/// The report on the robots.txt at `url`.
pub(crate) fn robots_report(url: &Url, text: &str) -> PageReport {
    PageReport {
        page: url[..url::Position::AfterPath].to_owned(),
        kind: Resource::Robots,
        findings: rules::check_robots(text).into_iter().collect(),
        robots_rules: Some(Robots::parse(text, "googlebot").to_lines()),
        ..PageReport::default()
    }
}

impl RobotsCheck {
    pub(super) fn new(policy: &Policy, url: Url) -> Self {
        Self { policy: policy.clone(), url, start: Vec::new(), state: State::Reading }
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
            self.state = State::Read;
        }
    }

    fn finish(&mut self) {
        self.state = State::Read;
    }

    fn give_up(&mut self, _: Unchecked) {
        self.state = State::GaveUp;
    }

    fn is_done(&self) -> bool {
        self.state != State::Reading
    }

    fn memory(&self) -> usize {
        self.start.capacity()
    }

    fn changes(&mut self, editing: Editing) -> Changes {
        if self.state != State::Read || !editing.rewrite.has(Signal::Sitemaps) {
            return Changes::default();
        }
        Changes { edits: robots_edits(&self.start, &self.policy, self.url.clone()), rewriter: None }
    }

    fn report(&mut self) -> Option<PageReport> {
        (self.state == State::Read)
            .then(|| robots_report(&self.url, &String::from_utf8_lossy(&self.start)))
    }
}

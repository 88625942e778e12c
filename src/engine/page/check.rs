//! Judges an HTML page, and plans its changes.

use std::sync::Arc;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use http::HeaderMap;
use http::header::{DATE, REFRESH};

use super::inspect::{Changes, Editing, Inspect};
use super::rivals::LateRivals;
use super::{etag, headers, link};
use crate::engine::finding::PageReport;
use crate::engine::markup::html::{Scope, Tracker};
use crate::engine::markup::rewrite::HtmlRewriter;
use crate::engine::policy::Signal;
use crate::engine::privacy::{Unmasked, mask};
use crate::engine::rules::{self, Context, Diagnosis, Plan, Subject, Unchecked};

pub(super) struct Check {
    pub(super) context: Context,
    pub(super) tracker: Tracker,
    /// Where to note that a tag after `<body>` contradicts the one that is added.
    pub(super) rivals: Option<Arc<LateRivals>>,
    unchecked: Option<Unchecked>,
    plan: Plan,
}

impl Check {
    pub(super) fn new(context: Context, scope: Scope, charset: Option<&'static Encoding>) -> Self {
        let tracker = Tracker::new(scope, charset);
        Self { context, tracker, rivals: None, unchecked: None, plan: Plan::default() }
    }

    /// Whether the body is a document, or could not be read far enough to tell.
    pub(super) fn is_page(&self) -> bool {
        let document = self.tracker.document();
        let was_cut_off = self.unchecked.is_some() || document.obstacle().is_some();
        document.is_whole() || (was_cut_off && document.culprit.is_none())
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        Subject::new(self.tracker.document(), &self.context, self.unchecked.clone())
    }

    pub(super) fn report_of(
        &self,
        subject: &Subject<'_>,
        plan: &Plan,
        found: Vec<Diagnosis>,
    ) -> PageReport {
        let (page, unmasked) = Unmasked::split(self.context.own_url.as_deref().unwrap_or_default());
        PageReport {
            page,
            unmasked,
            findings: found.into_iter().map(|it| it.finding).collect(),
            canonical: subject.declared(plan).map(|url| mask(&url).into_owned()),
            noindex: subject.robots.noindex,
            is_variant: self.context.is_variant,
            alternates: subject.alternates(plan),
            title: subject.title(),
            identity: subject.identity(),
            ..PageReport::default()
        }
    }

    fn rewriter(
        &self,
        subject: &Subject<'_>,
        Editing { rewrite, .. }: Editing,
    ) -> Option<HtmlRewriter> {
        let is_wanted = [Signal::Meta, Signal::Links, Signal::Assets, Signal::Inline]
            .into_iter()
            .any(|it| rewrite.has(it));
        if !is_wanted || !subject.is_checked() {
            return None;
        }
        let (policy, url) = (self.context.policy.as_ref()?, self.context.url.clone()?);
        let charset = subject.document.encoding.unwrap_or(UTF_8);
        let rewriter = HtmlRewriter::new(policy, rewrite, url, charset);
        Some(match subject.base().filter(|_| subject.document.base.is_some()) {
            Some(base) => rewriter.with_base(base.into_owned()),
            None => rewriter,
        })
    }
}

impl Inspect for Check {
    fn push(&mut self, decoded: &[u8]) {
        self.tracker.push(decoded);
    }

    fn finish(&mut self) {
        self.tracker.finish();
    }

    fn give_up(&mut self, cause: Unchecked) {
        self.unchecked.get_or_insert(cause);
    }

    fn is_settled(&self) -> bool {
        self.unchecked.is_some() || self.tracker.is_settled()
    }

    fn is_done(&self) -> bool {
        self.unchecked.is_some() || self.tracker.is_done()
    }

    fn memory(&self) -> usize {
        self.tracker.memory()
    }

    fn changes(&mut self, editing: Editing) -> Changes {
        if !self.is_page() {
            return Changes::default();
        }
        let subject = self.subject();
        let (mut plan, rewriter) =
            (rules::plan(&subject, editing.mode), self.rewriter(&subject, editing));
        if rewriter.is_some() {
            self.context.rewrite = editing.rewrite;
        }
        let edits = std::mem::take(&mut plan.edits);
        self.plan = plan;
        Changes { edits, rewriter: rewriter.map(|it| Box::new(it) as _) }
    }

    fn report(&mut self) -> Option<PageReport> {
        if !self.is_page() {
            return None;
        }
        let subject = self.subject();
        if let Some((rivals, url)) = self.rivals.as_ref().zip(self.context.own_url.as_ref()) {
            if subject.has_late_rival(&self.plan) {
                rivals.insert(url);
            } else if self.context.has_late_rival && subject.is_checked() {
                rivals.remove(url);
            }
        }
        Some(self.report_of(&subject, &self.plan, rules::check(&subject, &self.plan)))
    }
}

/// Adds what a response's headers say about its page.
pub(super) fn with_headers(headers: &HeaderMap, context: Context) -> Context {
    Context {
        links: link::parse(headers),
        header_robots: headers::robots(headers),
        header_refresh: headers
            .get(REFRESH)
            .map(|it| String::from_utf8_lossy(it.as_bytes()).into()),
        now: context.now.or_else(|| etag::seconds(headers.get(DATE)).map(Duration::from_secs)),
        ..context
    }
}

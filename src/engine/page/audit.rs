//! Reads one page to its end, for `audit` and the crawler.

use std::time::Duration;

use encoding_rs::Encoding;
use http::{HeaderMap, StatusCode};
use serde::Serialize;
use url::Url;

use super::check::{Check, with_headers};
use super::headers::HtmlType;
use super::inspect::{Inspect, Reading};
use crate::engine::finding::{PageReport, RuleId};
use crate::engine::markup::coding::{Coding, Extent};
use crate::engine::markup::html::{CulpritKind, Document, Kind, Scope};
use crate::engine::markup::splice::Edit;
use crate::engine::policy::{HtmlMode, Policy};
use crate::engine::rules::{self, Context, Plan, Subject};
use crate::engine::url::key_of;

/// The most bytes that a page's links may take once resolved. A short `href` can resolve to a long
/// URL.
const MAX_LINK_BYTES: usize = 16 << 20;
/// A page with less text gets no fingerprint. It may be an empty shell that a script fills in, and
/// would look like a duplicate of the others.
const MIN_FINGERPRINTED: usize = 80;

pub(crate) struct Audit {
    reading: Reading<Check>,
    /// Takes the report's `text_fingerprint` from the page's source, if one is wanted.
    text_fingerprint: Option<fn(&str) -> Vec<u8>>,
}

/// All that an audit learns of one page.
#[derive(Clone, Debug, Default)]
pub(crate) struct Audited {
    pub(crate) report: PageReport,
    /// False for a fragment or JSON, which get no findings.
    pub(crate) is_page: bool,
    /// The report's canonical URL, unmasked.
    pub(crate) canonical: Option<Url>,
    pub(crate) nofollow: bool,
    /// Where a `refresh` of no delay sends visitors, if that is another URL.
    pub(crate) refresh: Option<Url>,
    /// The offset of the tag that makes the page `noindex`.
    pub(crate) noindex_at: Option<usize>,
    pub(crate) metadata: Vec<Metadata>,
    pub(crate) head_closed_by: Option<ClosedBy>,
    pub(crate) links: Vec<Link>,
    /// Where in the source the findings are, for those that have a place.
    pub(crate) places: Vec<Place>,
    /// The unmasked URL with the page's title and text, if the crawl keeps them.
    #[cfg(feature = "cli")]
    pub(crate) content: Option<Box<(Url, crate::engine::matching::Content)>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Metadata {
    pub(crate) kind: Kind,
    pub(crate) value: String,
    pub(crate) in_head: bool,
    #[serde(skip)]
    pub(crate) offset: usize,
}

/// The token that made the parser imply a body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct ClosedBy {
    pub(crate) kind: CulpritKind,
    pub(crate) name: Option<String>,
    pub(crate) offset: usize,
}

/// An http or https URL that the page links to, without its fragment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    pub(crate) url: Url,
    pub(crate) nofollow: bool,
}

/// Lines and columns count from one; a column is a character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) rule: RuleId,
    pub(crate) line: usize,
    pub(crate) column: usize,
    /// In the decoded body.
    pub(crate) offset: usize,
}

impl Audit {
    /// `None` unless the response is a 200 of type `text/html`.
    pub(crate) fn response(
        url: &Url,
        status: StatusCode,
        headers: &HeaderMap,
        policy: Option<&Policy>,
    ) -> Option<Self> {
        let html = HtmlType::of(headers).filter(|_| status == StatusCode::OK)?;
        let context = with_headers(headers, context(Some(url), policy));
        let check = Check::new(context, Scope::Everything, html.charset());
        Some(Self {
            reading: Reading::new(check, Coding::of(headers), Extent::Whole),
            text_fingerprint: None,
        })
    }

    /// A file that is served at `url`, if that is known. `charset` overrides its `<meta>` tag.
    pub(crate) fn file(
        url: Option<&Url>,
        policy: Option<&Policy>,
        charset: Option<&'static Encoding>,
    ) -> Self {
        let context = Context { is_file: true, ..context(url, policy) };
        let check = Check::new(context, Scope::Everything, charset);
        Self {
            reading: Reading::new(check, Some(Coding::Identity), Extent::Whole),
            text_fingerprint: None,
        }
    }

    /// Judges `unavailable_after` at this time since 1970, rather than by the `Date` header.
    pub(crate) fn at(mut self, now: Option<Duration>) -> Self {
        self.reading.inspector.context.now = now;
        self
    }

    pub(crate) fn with_links(mut self) -> Self {
        self.reading.inspector.tracker.collect_anchors();
        self
    }

    /// Also takes a fingerprint of the main text, which costs a second pass over the page.
    #[cfg(feature = "cli")]
    pub(crate) fn with_text(self) -> Self {
        use crate::engine::matching::{Content, Fingerprint};
        let fingerprint = |html: &str| Fingerprint::of(&Content::of(html).text).to_bytes();
        Self { text_fingerprint: Some(fingerprint), ..self }
    }

    /// Takes the next bytes of the body, still in its content coding.
    pub(crate) fn push(&mut self, mut raw: &[u8]) {
        self.reading.read(&mut raw, Check::is_done, usize::MAX);
    }

    /// The body that was pushed, as text in the charset that the page declares.
    pub(crate) fn decode(&self, body: &[u8]) -> String {
        let mut document = self.reading.inspector.tracker.document();
        document.source = body;
        document.text(document.start..body.len()).into_owned()
    }

    pub(crate) fn wants_more(&self) -> bool {
        !self.reading.inspector.is_done()
    }

    /// Call it only if the body came whole, or no more was wanted.
    pub(crate) fn finish(self) -> Audited {
        self.finish_in(HtmlMode::Verify).0
    }

    /// Also gives the edits that `repair` would make, and marks the findings that they mend.
    pub(crate) fn finish_repairing(self) -> (Audited, Vec<Edit>) {
        self.finish_in(HtmlMode::Repair)
    }

    fn finish_in(mut self, mode: HtmlMode) -> (Audited, Vec<Edit>) {
        self.reading.finish();
        let mut check = self.reading.inspector;
        // The whole page is at hand, so a late tag can be heeded at once.
        let subject = check.subject();
        check.context.has_late_rival = subject.has_late_rival(&rules::plan(&subject, mode));
        let (subject, document) = (check.subject(), check.tracker.document());
        // A file that has metadata is meant as a page, even if it has no doctype.
        let has_metadata = !document.entries().is_empty() && document.landmark.is_none();
        let is_page =
            check.is_page() || (check.context.is_file && has_metadata && !document.is_json());
        let plan = if is_page { rules::plan(&subject, mode) } else { Plan::default() };
        let found = if is_page { rules::check(&subject, &plan) } else { Vec::new() };
        let places = found
            .iter()
            .filter_map(|it| Some(place(document, it.finding.rule, it.span.as_ref()?.start)));
        let metadata = document.entries().iter().map(|entry| Metadata {
            kind: entry.kind,
            value: document.value(entry).into_owned(),
            in_head: entry.in_head,
            offset: entry.span.start,
        });
        let head_closed_by = document.culprit.as_ref().map(|culprit| ClosedBy {
            kind: culprit.kind,
            name: (culprit.kind != CulpritKind::Text)
                .then(|| document.tag_name(culprit.span.start)),
            offset: culprit.span.start,
        });
        let fingerprint = (document.shown.len >= MIN_FINGERPRINTED && subject.is_checked())
            .then_some(document.shown.hash);
        let text_fingerprint = self.text_fingerprint.filter(|_| is_page && subject.is_checked());
        let text_fingerprint =
            text_fingerprint.map(|it| it(&document.text(0..document.source.len())));
        let audited = Audited {
            is_page,
            canonical: subject.declared(&plan).and_then(|url| Url::parse(&url).ok()),
            nofollow: subject.robots.nofollow,
            refresh: subject.refresh(),
            noindex_at: subject.noindex_tag().map(|entry| entry.span.start),
            metadata: metadata.collect(),
            head_closed_by,
            links: links(&subject, document),
            places: places.collect(),
            #[cfg(feature = "cli")]
            content: None,
            report: PageReport {
                fingerprint,
                text_fingerprint,
                ..check.report_of(&subject, &plan, found)
            },
        };
        (audited, plan.edits)
    }
}

/// The full report on a 200 response whose `body` is at hand, still in its content coding. It has
/// the fingerprint of the text. Returns `None` if the response is not a page.
#[cfg(feature = "cli")]
pub(crate) fn read_whole(
    url: &Url,
    headers: &HeaderMap,
    body: &[u8],
    policy: Option<&Policy>,
) -> Option<PageReport> {
    let mut audit = Audit::response(url, StatusCode::OK, headers, policy)?.with_text();
    audit.push(body);
    Some(audit.finish()).filter(|it| it.is_page).map(|it| it.report)
}

/// The policy does not apply to a page on another site.
fn context(url: Option<&Url>, policy: Option<&Policy>) -> Context {
    let policy = policy.filter(|policy| url.is_none_or(|url| policy.owns(url)));
    match url.zip(policy) {
        Some((url, policy)) => Context::on_site(policy, Some(url.clone()), url.path(), url.query()),
        None => Context {
            url: url.cloned(),
            own_url: url.map(key_of),
            policy: policy.cloned(),
            may_inject: true,
            ..Context::default()
        },
    }
}

fn links(subject: &Subject<'_>, document: Document<'_>) -> Vec<Link> {
    let base = subject.base();
    let links = document.links().filter_map(|(href, nofollow)| {
        let mut url = subject.resolve(&href, base.as_deref()).ok()?;
        url.set_fragment(None);
        matches!(url.scheme(), "http" | "https").then_some(Link { url, nofollow })
    });
    let mut room = MAX_LINK_BYTES;
    links
        .take_while(|link| {
            room.checked_sub(link.url.as_str().len()).map(|left| room = left).is_some()
        })
        .collect()
}

fn place(document: Document<'_>, rule: RuleId, offset: usize) -> Place {
    let last_break = memchr::memrchr2(b'\n', b'\r', &document.source[..offset]);
    let line_start = last_break.map_or(document.start.min(offset), |at| at + 1);
    let column = document.text(line_start..offset).chars().count() + 1;
    Place { rule, line: document.line(offset), column, offset }
}

//! Works out what the policy asks for one request, and changes its headers and its response's to
//! match.

use std::sync::Arc;
use std::time::Duration;

use http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_RANGE, LAST_MODIFIED, LINK, RANGE,
};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, request};
use url::Url;

use super::check::{Check, with_headers};
use super::conditions::Conditions;
use super::etag::{EntityTag, Mark, mark_validators};
use super::headers::{self, HtmlType};
use super::inspect::{Editing, Inspection, Reading};
use super::kind::{Guess, Kind, WholeIfEditable, guess};
use super::link;
use super::pipeline::Pipeline;
use super::rivals::LateRivals;
use super::robots::RobotsCheck;
use super::sitemap::SitemapCheck;
use crate::engine::budget::Budget;
use crate::engine::markup::coding::{self, Extent};
use crate::engine::markup::html::Scope;
use crate::engine::policy::{HtmlMode, Policy, Signals};
use crate::engine::rules::Context;

/// Gives the time since 1970. If it gives none, the response's `Date` header is used instead.
pub(crate) type Clock = fn() -> Option<Duration>;

/// A request whose response may need checking, editing or a `Link` header.
#[derive(Debug)]
pub(crate) struct PageRequest {
    uri: Uri,
    /// Whether the origin is asked with HEAD.
    is_head: bool,
    /// Whether the visitor asked with HEAD, but the origin is asked with GET.
    drops_body: bool,
    editing: Editing,
    has_late_rival: bool,
    pub(crate) hold_time: Duration,
    link_header: bool,
    pub(crate) is_recorded: bool,
    conditions: Option<Box<Conditions>>,
}

impl PageRequest {
    /// Prepares the request's head for the origin. `None` if the response is of no interest.
    pub(crate) fn begin(
        head: &mut request::Parts,
        policy: &Policy,
        record_private: bool,
        rivals: &LateRivals,
    ) -> Option<Self> {
        let request::Parts { method, uri, headers, .. } = head;
        let is_head = *method == Method::HEAD;
        if !is_head && *method != Method::GET {
            return None;
        }
        let settings = policy.settings(uri.path(), uri.query());
        let link_header = settings.link_header() && policy.edits_pages();
        if settings.html_mode() == HtmlMode::Off && !link_header {
            return None;
        }
        let is_private = policy.is_private(headers);
        let is_editing = policy.edits_pages()
            && matches!(settings.html_mode(), HtmlMode::Inject | HtmlMode::Repair);
        // Such a response is not edited, so it is not recorded either: it would make a repaired
        // page look unrepaired.
        let is_exempt = is_editing && headers::lists(headers, CACHE_CONTROL, "no-transform");
        let is_recorded = settings.html_mode() != HtmlMode::Off
            && !is_head
            && !is_exempt
            && (record_private || !is_private);
        let mode = match settings.html_mode() {
            mode if is_editing && !is_exempt => mode,
            HtmlMode::Off => HtmlMode::Off,
            // HEAD is treated like GET, so that the origin sees the same `Accept-Encoding`.
            _ if is_recorded || is_head => HtmlMode::Verify,
            _ => HtmlMode::Off,
        };
        let mut page = Self {
            uri: uri.clone(),
            is_head,
            drops_body: false,
            editing: Editing {
                mode,
                rewrite: Signals::default(),
                hold_bytes: settings.hold_bytes(),
            },
            has_late_rival: false,
            hold_time: settings.hold_time(),
            link_header,
            is_recorded,
            conditions: None,
        };
        // A front-end editor saves what it was sent, so a private page keeps its URLs.
        if page.edits() && !is_private {
            page.editing.rewrite = settings.rewrite();
        }
        if mode != HtmlMode::Off
            && policy.edits_pages()
            && let Some(narrowed) = coding::narrow(headers)
            && guess(uri, headers, page.editing.rewrite) != Guess::File
        {
            headers.insert(ACCEPT_ENCODING, narrowed);
        }
        if page.edits() {
            page.has_late_rival = rivals.contains(|| policy.canonical(uri.path(), uri.query()));
            page.prepare_for_edit(head, policy);
        }
        Some(page)
    }

    /// Changes the request's conditions and range, so that a client never mixes the origin's bytes
    /// with edited ones.
    fn prepare_for_edit(&mut self, head: &mut request::Parts, policy: &Policy) {
        let request::Parts { method, uri, headers, extensions, .. } = head;
        let may_be_page =
            |headers: &HeaderMap| guess(uri, headers, self.editing.rewrite) != Guess::File;
        self.conditions = Conditions::take(headers, self.mark(policy), may_be_page);
        // Whether the client's copy is current depends on whether the page needs an edit.
        if self.is_head && matches!(self.conditions.as_deref(), Some(Conditions::KeptBack { .. })) {
            (*method, self.is_head, self.drops_body) = (Method::GET, false, true);
        }
        if !headers.contains_key(RANGE) {
            return;
        }
        let guess = match headers.get(IF_RANGE) {
            Some(validator) if EntityTag::list(validator).any(EntityTag::is_marked) => Guess::Page,
            // A client that names the origin's own validator holds unedited bytes, and may have the rest.
            Some(_) => return,
            None => guess(uri, headers, self.editing.rewrite),
        };
        if guess == Guess::Page {
            headers.remove(RANGE);
            headers.remove(IF_RANGE);
        } else {
            extensions.insert(WholeIfEditable(self.editing.rewrite));
        }
    }

    fn edits(&self) -> bool {
        matches!(self.editing.mode, HtmlMode::Inject | HtmlMode::Repair)
    }

    fn mark(&self, policy: &Policy) -> Mark {
        Mark::new(policy, [!self.editing.rewrite.is_empty(), self.has_late_rival])
    }

    /// The pipeline that the response's body must go through, if it needs one. `size` is the body's
    /// length, if that is known.
    pub(crate) fn pipeline(
        &self,
        response: &mut Parts,
        size: Option<u64>,
        policy: &Policy,
        budget: &Arc<Budget>,
        rivals: &Arc<LateRivals>,
        clock: Clock,
    ) -> Option<Pipeline> {
        let headers = &mut response.headers;
        let is_content = matches!(response.status, StatusCode::OK | StatusCode::PARTIAL_CONTENT);
        if self.link_header && is_content && !headers::is_html(headers) {
            self.add_link(headers, policy);
        }
        if response.status != StatusCode::OK || self.editing.mode == HtmlMode::Off {
            return None;
        }
        let kind = Kind::of(&self.uri, headers)?;
        let coding = kind.coding(&self.uri, headers);
        let may_edit = self.edits()
            && kind.is_editable(self.editing.rewrite)
            && coding.is_some()
            && headers::allow_edits(headers);
        if self.is_head && may_edit {
            // Whether a GET would be edited is unknown, so say nothing that an edit would change.
            headers::describe_edited(headers, None);
            headers.remove(ETAG);
            headers.remove(LAST_MODIFIED);
        }
        if self.is_head || !(may_edit || self.is_recorded) {
            return None;
        }
        let target = self.uri.path_and_query().map_or("/", |it| it.as_str());
        let url = Url::parse(&[policy.origin(), target].concat()).ok().filter(|it| policy.owns(it));
        let length = headers::content_length(headers).or(size);
        let reading: Inspection = match kind {
            Kind::Page => {
                let context = Context::on_site(policy, url, self.uri.path(), self.uri.query());
                let context = with_headers(
                    headers,
                    Context { has_late_rival: self.has_late_rival, now: clock(), ..context },
                );
                let charset = HtmlType::of(headers).and_then(HtmlType::charset);
                let mut check =
                    Check::new(context, Scope::Head { limit: self.editing.hold_bytes }, charset);
                check.rivals = may_edit.then(|| Arc::clone(rivals));
                Box::new(Reading::new(check, coding, Extent::Start))
            }
            Kind::Xml | Kind::Sitemap => {
                let check = SitemapCheck::new(policy, url?, kind == Kind::Sitemap);
                Box::new(Reading::new(check, coding, Extent::Start))
            }
            Kind::Robots => {
                Box::new(Reading::new(RobotsCheck::new(policy, url?), coding, Extent::Start))
            }
        };
        Pipeline::new(reading, may_edit.then_some(self.editing), length, budget)
    }

    /// Updates the headers to describe what `pipeline` will send. Returns true if no body is to be
    /// sent, because the response has become a 304 or the visitor asked with HEAD.
    pub(crate) fn finish(
        &mut self,
        response: &mut Parts,
        pipeline: Option<&Pipeline>,
        policy: &Policy,
    ) -> bool {
        if let Some(pipeline) = pipeline.filter(|it| it.is_edited()) {
            headers::describe_edited(&mut response.headers, pipeline.remaining());
            mark_validators(&mut response.headers, self.mark(policy));
        }
        let conditions = self.conditions.take();
        conditions.is_some_and(|it| it.answer(response, self.mark(policy))) || self.drops_body
    }

    fn add_link(&self, headers: &mut HeaderMap, policy: &Policy) {
        let (path, query) = (self.uri.path(), self.uri.query());
        // `inject_on = "known"` refuses capitals, which file names often have. So it applies only
        // to URLs with a query.
        let is_known = query.is_none() || policy.may_inject(path, query);
        let is_wanted = is_known
            && headers.contains_key(CONTENT_TYPE)
            && !headers::robots(headers).noindex
            && link::parse(headers).canonicals.is_empty();
        let url = policy.canonical(path, query).replace('<', "%3C").replace('>', "%3E");
        if is_wanted && let Ok(value) = HeaderValue::try_from(format!("<{url}>; rel=\"canonical\""))
        {
            headers.append(LINK, value);
        }
    }
}

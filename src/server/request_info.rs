//! What is known of one request, for the access log and the findings database.

use std::borrow::Cow;
use std::error::Error;
use std::net::IpAddr;
use std::time::Instant;

use http::header::{HOST, LOCATION, REFERER, RETRY_AFTER, USER_AGENT};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, Version};

use super::connection::Peer;
use super::outputs::Outputs;
use super::page_copy::PageCopy;
use crate::config::{Config, LogFormat, LogTarget};
use crate::engine::page::is_html;
use crate::engine::policy::{Policy, Reason, Reasons, Target, Verdict};
use crate::engine::privacy::mask;
use crate::engine::rules::site::origin_redirect_loop;
use crate::monitor::store::{Answer, Redirect, Visitor};
use crate::proxy::client::ClientError;
use crate::proxy::{LoopSeen, Missed, SiteBody};
use crate::server::telemetry::AccessLine;

/// What is known of a request, kept after the request itself has gone to the origin.
pub(super) struct RequestInfo {
    pub(super) started: Instant,
    pub(super) method: Method,
    uri: Uri,
    referrer: Option<HeaderValue>,
    user_agent: Option<HeaderValue>,
    /// `None` while the access log is off.
    pub(super) log: Option<LogFormat>,
    error: Option<String>,
    /// Whether `error` is the origin's fault, and not the client's or canonry's own.
    has_origin_failed: bool,
    /// The response's body so far, if it is the one of the day to be fingerprinted.
    pub(super) copy: Option<Box<PageCopy>>,
    pub(super) version: Version,
    pub(super) host: Option<HeaderValue>,
    pub(super) https: bool,
    pub(super) client: IpAddr,
    pub(super) is_upgrade: bool,
    pub(super) is_dry_run: bool,
    pub(super) verdict: Verdict,
}

impl RequestInfo {
    pub(super) fn new<B>(request: &Request<B>, peer: &Peer, config: &Config) -> Self {
        let log = (config.access_log != LogTarget::Off).then_some(config.log_format);
        let field = |name| request.headers().get(name).cloned();
        Self {
            started: Instant::now(),
            method: request.method().clone(),
            uri: request.uri().clone(),
            referrer: field(REFERER),
            user_agent: field(USER_AGENT),
            log,
            error: None,
            has_origin_failed: false,
            copy: None,
            version: request.version(),
            host: log.and_then(|_| field(HOST)),
            https: peer.https == Some(true),
            client: peer.address,
            is_upgrade: false,
            is_dry_run: false,
            verdict: Verdict::Pass,
        }
    }

    pub(super) fn authority(&self) -> &str {
        self.host.as_ref().and_then(|host| str::from_utf8(host.as_bytes()).ok()).unwrap_or_default()
    }

    pub(super) fn target(&self) -> Target<'_> {
        let (path, query) = (self.uri.path(), self.uri.query());
        Target { https: self.https, authority: self.authority(), path, query, is_navigation: true }
    }

    pub(super) fn failed(&mut self, error: &(dyn Error + 'static), outputs: &Outputs) {
        let fault =
            error.downcast_ref::<ClientError>().map_or(Some("response"), ClientError::origin_fault);
        self.has_origin_failed = fault.is_some();
        if let Some(kind) = fault {
            outputs.metrics.origin_error(kind);
            tracing::error!(method = %self.method, url = %mask(&self.target().url()), "{error}");
        }
        self.error = Some(error.to_string());
    }

    /// Tells the findings database what this request has shown of the site.
    pub(super) fn record(
        &self,
        policy: &Policy,
        response: &mut Response<SiteBody>,
        outputs: &Outputs,
    ) {
        let site = policy.origin();
        let in_map = match &self.verdict {
            Verdict::Loop(row) => Some(LoopSeen(origin_redirect_loop::in_map(row))),
            _ => None,
        };
        if let Some(LoopSeen(finding)) = in_map.or_else(|| response.extensions_mut().remove()) {
            outputs.finding(site, &policy.canonical(self.uri.path(), self.uri.query()), finding);
        }
        let Some(recorder) = &outputs.recorder else { return };
        // A pattern for missing pages must not hide them from the owner.
        let missed = response.extensions_mut().remove::<Missed>();
        let stays_missing = missed.as_ref().is_some_and(|it| !it.has_own_row);
        let redirected = |to: Option<&str>, status: StatusCode, reason: &str| {
            let (from, referrer) = (&self.target().url(), text(self.referrer.as_ref()));
            let sent = Redirect {
                map_row: self.verdict.row(),
                referrer: referrer.as_deref(),
                dry_run: self.is_dry_run,
                is_get: Target::navigates(&self.method),
                stays_missing,
                ..Redirect::new(from, to, status.as_u16(), reason)
            };
            recorder.redirect(policy, sent);
        };
        let has_retry_after = response.headers().contains_key(RETRY_AFTER);
        let answered = |url: &str, status: u16, location: Option<&str>, is_listed: bool| {
            let (referrer, agent) = (text(self.referrer.as_ref()), text(self.user_agent.as_ref()));
            let visitor = Visitor { referrer: referrer.as_deref(), user_agent: agent.as_deref() };
            let visitor = is_listed.then_some(visitor);
            recorder.answer(policy, Answer { url, status, location, has_retry_after, visitor });
        };
        if let Some(missed) = missed.as_ref().filter(|_| self.method == Method::GET) {
            let is_listed = self.is_dry_run || stays_missing;
            answered(&missed.url, missed.status.as_u16(), None, is_listed);
        }
        let status = response.status().as_u16();
        match &self.verdict {
            Verdict::Redirect(it) => redirected(Some(&it.location), it.status, it.reasons.as_str()),
            Verdict::Gone { status, .. } => redirected(None, *status, Reason::Map.name()),
            Verdict::Reject { status: status @ StatusCode::MISDIRECTED_REQUEST, .. }
                if self.is_dry_run =>
            {
                redirected(None, *status, "unknown_host");
            }
            _ => {}
        }
        let is_from_origin = match &self.verdict {
            Verdict::Pass | Verdict::Loop(_) => true,
            Verdict::Redirect(_) | Verdict::Gone { .. } => self.is_dry_run,
            Verdict::Foreign | Verdict::Reject { .. } => false,
        };
        if !is_from_origin || missed.is_some() || self.method != Method::GET {
            return;
        }
        if self.has_origin_failed {
            recorder.no_answer(policy, &self.target().url(), status);
        } else if self.error.is_none() && recorder.wants_answer(status, self.uri.path()) {
            let location = text(response.headers().get(LOCATION));
            // A request that the dry run would have redirected is in the list of redirects already.
            let is_counted = matches!(self.verdict, Verdict::Redirect(_) | Verdict::Gone { .. })
                && response.status().is_redirection();
            answered(&self.target().url(), status, location.as_deref(), !is_counted);
        }
    }

    /// Begins to copy the response, if it is a page whose fingerprint is due.
    pub(super) fn begin_copy(
        &mut self,
        policy: &Policy,
        response: &Response<SiteBody>,
        outputs: &Outputs,
    ) {
        if response.status() == StatusCode::OK
            && self.method == Method::GET
            && matches!(self.verdict, Verdict::Pass)
            && let Some(copier) = &outputs.copier
            && is_html(response.headers())
        {
            self.copy = copier.begin(policy, &self.uri, response.headers());
        }
    }

    pub(super) fn write_access_line(
        &self,
        format: LogFormat,
        status: u16,
        bytes: u64,
        outputs: &Outputs,
    ) {
        let none = Reasons::default();
        let (action, reasons, location, cause) = match (&self.verdict, self.is_dry_run) {
            (Verdict::Pass | Verdict::Foreign | Verdict::Loop(_), _) => ("pass", none, None, None),
            (Verdict::Gone { .. }, false) => ("gone", Reason::Map.into(), None, None),
            (Verdict::Gone { .. }, true) => ("would-be-gone", Reason::Map.into(), None, None),
            (Verdict::Redirect(it), false) => {
                ("redirect", it.reasons, Some(mask(&it.location)), None)
            }
            (Verdict::Redirect(it), true) => {
                ("would-redirect", it.reasons, Some(mask(&it.location)), None)
            }
            (Verdict::Reject { status: StatusCode::MISDIRECTED_REQUEST, cause }, true) => {
                ("would-reject", none, None, Some(*cause))
            }
            (Verdict::Reject { cause, .. }, _) => ("reject", none, None, Some(*cause)),
        };
        let (url, referrer, user_agent) =
            (self.target().url(), text(self.referrer.as_ref()), text(self.user_agent.as_ref()));
        let (url, referrer) = (mask(&url), referrer.as_deref().map(mask));
        let line = AccessLine {
            client: self.client,
            method: self.method.as_str(),
            url: &url,
            protocol: match self.version {
                Version::HTTP_10 => "HTTP/1.0",
                Version::HTTP_2 => "HTTP/2",
                _ => "HTTP/1.1",
            },
            status,
            bytes,
            duration: self.started.elapsed(),
            action,
            reasons,
            location: location.as_deref(),
            error: self.error.as_deref().or(cause),
            referrer: referrer.as_deref(),
            user_agent: user_agent.as_deref(),
        };
        outputs.access.line(|out| line.write(format, out));
    }
}

fn text(value: Option<&HeaderValue>) -> Option<Cow<'_, str>> {
    value.map(|value| {
        value.to_str().map_or_else(|_| String::from_utf8_lossy(value.as_bytes()), Cow::Borrowed)
    })
}

//! Everything that the proxy writes down: logs, metrics and the findings database.

use std::collections::HashSet;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Once, PoisonError};

use super::page_copy::Copier;
use crate::config::Config;
use crate::crawl::watch::Journal;
use crate::engine::finding::{Finding, PageReport};
use crate::engine::policy::Policy;
use crate::engine::privacy::mask;
use crate::layer::HtmlLayer;
use crate::monitor::store::{Recorder, Settings};
use crate::proxy::client::ClientError;
use crate::server::telemetry::{FindingLog, LogWriter, Metrics, Occasional, start_diagnostics};

/// Anyone can send a forwarded header, so the warning is logged for at most this many peers.
const MAX_NAMED_PEERS: usize = 32;

pub(super) struct Outputs {
    pub(super) metrics: Arc<Metrics>,
    pub(super) access: LogWriter,
    pub(super) recorder: Option<Recorder>,
    pub(super) copier: Option<Copier>,
    /// How the rounds stand. Like the recorder, it needs a database.
    pub(super) journal: Option<Arc<Journal>>,
    diagnostics: LogWriter,
    findings: Arc<FindingLog>,
    named_peers: Mutex<HashSet<IpAddr>>,
    scheme_warning: Once,
    overload_warning: Occasional,
}

impl Outputs {
    pub(super) fn start(config: &Config) -> io::Result<Self> {
        let metrics = Arc::new(Metrics::new());
        let log = Arc::new(FindingLog::new(Arc::clone(&metrics), config.ignores.clone()));
        let (findings, writers_log) = (&config.findings, Arc::clone(&log));
        let announce = Box::new(move |page: &str, it: &_, times| writers_log.log(page, it, times));
        let diagnostics = start_diagnostics(config.log_format, metrics.log_lines_dropped.clone())?;
        let start = |path: &_| Recorder::start(path, Settings::with_alerts(config), announce);
        let recorder = findings.database.as_deref().map(start);
        Ok(Self {
            diagnostics,
            access: LogWriter::start(config.access_log.clone(), metrics.log_lines_dropped.clone())?,
            copier: recorder.clone().map(Copier::start).transpose()?,
            recorder,
            journal: findings.database.as_deref().map(|path| Arc::new(Journal::open(path))),
            findings: log,
            named_peers: Mutex::default(),
            scheme_warning: Once::new(),
            overload_warning: Occasional::default(),
            metrics,
        })
    }

    /// Takes up a reloaded configuration.
    pub(super) fn configure(&self, config: &Config) {
        self.findings.set_ignores(config.ignores.clone());
        if let Some(recorder) = &self.recorder {
            recorder.configure(Settings::with_alerts(config));
        }
    }

    /// The layer that checks a site's pages and reports them here.
    pub(super) fn pages(self: &Arc<Self>, policy: &Policy) -> HtmlLayer {
        let (this, site) = (Arc::clone(self), policy.origin().to_owned());
        HtmlLayer::new(policy.clone(), move |report: &PageReport| this.page(&site, report))
    }

    fn page(&self, site: &str, report: &PageReport) {
        for finding in report.findings() {
            self.findings.log(report.page(), finding, 1);
        }
        if let Some(recorder) = &self.recorder {
            recorder.page(site, report);
        }
    }

    /// Records a finding that does not come from checking the page, such as a redirect loop. `page`
    /// is not yet masked.
    pub(super) fn finding(&self, site: &str, page: &str, finding: Finding) {
        self.findings.log(&mask(page), &finding, 1);
        if let Some(recorder) = &self.recorder {
            recorder.finding(site, page, finding);
        }
    }

    /// An untrusted peer said that its visitor used https. If that is true, the visitor is in a loop.
    pub(super) fn untrusted_https(&self, peer: IpAddr) {
        let mut named = self.named_peers.lock().unwrap_or_else(PoisonError::into_inner);
        if named.len() < MAX_NAMED_PEERS && named.insert(peer) {
            tracing::warn!(
                %peer,
                "ignoring a claim of https in X-Forwarded-Proto or Forwarded; if {peer} is your proxy, \
                 add it to server.trusted_proxies, or its visitors are redirected for ever"
            );
        }
    }

    /// A trusted proxy did not say how its visitor came, so the request counts as http.
    pub(super) fn unstated_scheme(&self, peer: IpAddr, port: u16) {
        self.scheme_warning.call_once(|| {
            tracing::warn!(
                %peer,
                "a trusted proxy states no scheme, so its visitors count as http; if it ends TLS they \
                 are redirected for ever: have it send X-Forwarded-Proto, name its own header in \
                 server.scheme_header, or add {port} to server.https_ports if that port gets only https"
            );
        });
    }

    /// A request got 503 without being sent to the origin.
    pub(super) fn overloaded(&self, cause: &ClientError) {
        self.metrics.queue_refused.inc();
        self.overload_warning.warn(format_args!("refusing requests: {cause}"));
    }

    pub(super) fn close(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.close();
        }
        self.access.flush();
        self.diagnostics.flush();
    }
}

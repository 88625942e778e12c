//! Prometheus metrics. Labels come from fixed lists or the configuration, never from a request.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::engine::finding::{Finding, RuleId};
use crate::engine::policy::{Reason, Reasons};

type Counters = Family<[(&'static str, &'static str); 1], Counter>;

const SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

pub(crate) struct Metrics {
    registry: Registry,
    /// These two are counted for every request, so their labels are looked up once.
    by_class: Vec<Counter>,
    by_reason: Vec<Counter>,
    duration: Histogram,
    findings: Counters,
    repairs: Counters,
    origin_errors: Counters,
    reloads: Counters,
    alerts: Counters,
    folds_given_up: Counters,
    expiry: Family<[(&'static str, String); 1], Gauge>,
    failing: Family<[(&'static str, String); 1], Gauge>,
    pub(crate) requests_abandoned: Counter,
    pub(crate) origin_requests: Gauge,
    pub(crate) queue_length: Gauge,
    pub(crate) queue_refused: Counter,
    pub(crate) memory: Gauge,
    pub(crate) pages_skipped: Counter,
    pub(crate) bodies_unbuffered: Counter,
    pub(crate) upgrade_failures: Counter,
    pub(crate) connections_limit: Gauge,
    pub(crate) connections: Gauge,
    pub(crate) connections_refused: Counter,
    pub(crate) log_lines_dropped: Counter,
    pub(crate) findings_dropped: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("canonry");
        let r = &mut registry;
        let rules: Vec<_> = RuleId::ALL.iter().map(|rule| rule.name()).collect();
        let (classes, reasons) =
            (["1xx", "2xx", "3xx", "4xx", "5xx"], Reason::ALL.map(Reason::name));
        let (faults, results) = (["connect", "tls", "timeout", "response"], ["success", "failure"]);
        let duration = Histogram::new(SECONDS);
        let help = "Time from a request's headers to the response's";
        r.register("request_duration_seconds", help, duration.clone());
        let requests = add(r, "requests", "Requests answered, by status class");
        let redirects = add(r, "redirects", "Redirects sent, for each reason");
        Self {
            duration,
            by_class: series(&requests, "class", &classes),
            by_reason: series(&redirects, "reason", &reasons),
            findings: counters(r, "findings", "Responses with a finding", "rule", &rules),
            repairs: counters(r, "repairs", "Findings mended in the response", "rule", &rules),
            origin_errors: counters(r, "origin_errors", "Failed origin requests", "kind", &faults),
            reloads: counters(r, "reloads", "Reloads of the configuration", "result", &results),
            alerts: counters(r, "alerts", "Attempts to send an alert", "result", &results),
            folds_given_up: add(r, "folds_given_up", "Redirects that could not be folded"),
            expiry: add(r, "certificate_expiry_timestamp_seconds", "When each certificate expires"),
            failing: add(r, "certificate_order_failing", "1 if a name's last ACME order failed"),
            requests_abandoned: add(r, "requests_abandoned", "Clients that left before the answer"),
            origin_requests: add(
                r,
                "origin_requests",
                "Requests awaiting an origin's response head",
            ),
            queue_length: add(r, "origin_queue_length", "Requests waiting at origin.max_requests"),
            queue_refused: add(r, "origin_queue_refused", "Requests refused with 503 in overload"),
            memory: add(r, "memory_used_bytes", "How much of limits.memory is in use"),
            pages_skipped: add(r, "memory_pages_skipped", "Pages sent untouched at limits.memory"),
            bodies_unbuffered: add(
                r,
                "memory_bodies_unbuffered",
                "Uploads streamed at limits.memory",
            ),
            upgrade_failures: add(r, "upgrade_failures", "Upgrades by SIGUSR2 that failed"),
            connections_limit: add(r, "connections_limit", "The most client connections admitted"),
            connections: add(r, "connections", "Open client connections"),
            connections_refused: add(r, "connections_refused", "Connections refused at the limit"),
            log_lines_dropped: add(r, "log_lines_dropped", "Lines lost to a slow or failing log"),
            findings_dropped: add(r, "findings_dropped", "Events that the database did not take"),
            registry,
        }
    }

    pub(crate) fn request(&self, status: u16, duration: Duration) {
        self.by_class[usize::from(status / 100).clamp(1, 5) - 1].inc();
        self.duration.observe(duration.as_secs_f64());
    }

    pub(crate) fn redirect(&self, reasons: Reasons) {
        for reason in reasons.iter() {
            self.by_reason[reason as usize].inc();
        }
    }

    pub(crate) fn fold_given_up(&self, reason: &'static str) {
        self.folds_given_up.get_or_create(&[("reason", reason)]).inc();
    }

    pub(crate) fn finding(&self, finding: &Finding, times: u64) {
        let label = [("rule", finding.rule.name())];
        self.findings.get_or_create(&label).inc_by(times);
        if finding.repaired {
            self.repairs.get_or_create(&label).inc_by(times);
        }
    }

    pub(crate) fn origin_error(&self, kind: &'static str) {
        self.origin_errors.get_or_create(&[("kind", kind)]).inc();
    }

    pub(crate) fn alert(&self, is_sent: bool) {
        self.alerts.get_or_create(&[("result", if is_sent { "success" } else { "failure" })]).inc();
    }

    pub(crate) fn reload(&self, succeeded: bool) {
        self.reloads
            .get_or_create(&[("result", if succeeded { "success" } else { "failure" })])
            .inc();
    }

    /// Replaces the list of certificates: each one's name, its end in Unix seconds, and whether
    /// its last order failed.
    pub(crate) fn certificates(&self, all: impl Iterator<Item = (String, i64, bool)>) {
        self.expiry.clear();
        self.failing.clear();
        for (name, expires, is_failing) in all {
            let label = [("name", name)];
            self.expiry.get_or_create(&label).set(expires);
            self.failing.get_or_create(&label).set(is_failing.into());
        }
    }

    /// In the OpenMetrics text format.
    pub(crate) fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// Each series starts at zero, so that an alert on its increase sees the first event.
fn counters(
    registry: &mut Registry,
    name: &str,
    help: &str,
    label: &'static str,
    values: &[&'static str],
) -> Counters {
    let family = add(registry, name, help);
    series(&family, label, values);
    family
}

fn series(family: &Counters, label: &'static str, values: &[&'static str]) -> Vec<Counter> {
    values.iter().map(|&value| family.get_or_create_owned(&[(label, value)])).collect()
}

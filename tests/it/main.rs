//! Tests that drive the binary and the public API, one module per behaviour.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "helpers fail tests too"
)]

mod acme;
mod alert_delivery;
mod alerts;
mod audit_files;
mod circles;
mod commands;
mod crawl;
mod crawl_signals;
mod dashboard;
mod edits;
mod expect;
mod fold;
mod forwarding;
mod http2;
mod learning;
mod limits;
mod matching;
mod moves;
mod operation;
mod origin_redirects;
mod overload;
mod pages;
mod probe;
mod redirects;
mod reload;
mod report;
mod repository;
mod scheme;
mod site_rules;
mod sites;
mod streaming;
mod support;
mod tls;
mod upgrade;
mod watch;

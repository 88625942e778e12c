//! A running proxy, an origin that says exactly what a test wants, and a client that sends exact bytes.

pub(crate) mod acme;
mod command;
mod http;
mod origin;
mod proxy;
pub(crate) mod site;
pub(crate) mod tls;

pub(crate) use command::{Run, canonry, shared};
pub(crate) use http::{Message, Socket};
pub(crate) use origin::{Origin, redirect, reply};
pub(crate) use proxy::{Proxy, kill};

/// Only reached when a test is failing.
pub(crate) const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// Polls something that gives no signal of its own, such as a metric.
pub(crate) fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + PATIENCE;
    while !is_so() {
        assert!(std::time::Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

pub(crate) const HOST: &str = "www.example.test";
pub(crate) const SITE: &str = "https://www.example.test";

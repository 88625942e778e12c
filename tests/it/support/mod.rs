//! A running proxy, an origin that says exactly what a test wants, and a client that sends exact bytes.

mod command;
mod http;
mod origin;
mod proxy;
pub(crate) mod site;
pub(crate) mod tls;

pub(crate) use command::{Run, canonry, shared};
pub(crate) use http::{Message, Socket};
pub(crate) use origin::{Origin, redirect, reply};
pub(crate) use proxy::Proxy;

/// Only reached when a test is failing.
pub(crate) const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

pub(crate) const HOST: &str = "www.example.test";
pub(crate) const SITE: &str = "https://www.example.test";

//! The running proxy.
//!
//! One control thread accepts connections and looks after signals and the admin
//! listener. Each connection goes to one worker thread and stays there, origin connections included.
//! `stack` shows the way of a request.

mod activity;
mod admin;
mod connection;
mod descriptors;
mod edits;
mod forwarded;
mod handover;
mod lifecycle;
mod listen;
mod memory;
mod notifier;
mod observe;
mod outputs;
mod page_copy;
mod protocol;
mod request_body;
mod request_info;
mod rounds;
mod signals;
mod stack;
mod state;
mod status;
mod telemetry;
mod tls;
mod workers;

pub(crate) use lifecycle::{Upgrades, run};

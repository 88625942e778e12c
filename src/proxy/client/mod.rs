//! An HTTP/1.1 client for one server, shared by the proxy, the crawler, alerts and ACME.
//!
//! hyper speaks the protocol. This module adds a queue before the server, timeouts that tell which side
//! stalled, and the rules for using a connection again. A connection runs in the task of the request
//! that uses it, and idle ones wait in a pool that belongs to the thread. So use the client on a
//! current-thread runtime.

mod body;
mod conn;
mod connect;
mod error;
mod exchange;
mod fields;
mod pool;
mod queue;
mod socket;
#[cfg(test)]
pub(crate) mod tests;
mod timer;
mod transit;
mod upload;
mod validity;
mod verify;
mod yield_now;

pub(crate) use body::OriginBody;
pub(crate) use conn::Upgraded;
pub(crate) use connect::Client;
pub(crate) use error::{BoxError, ClientError};
pub(crate) use exchange::{Affinity, Timeouts, UploadFinished};
pub(crate) use fields::{is_event_stream, retry_after};
pub(crate) use queue::Queue;
pub(crate) use timer::LazyTimer;
pub(crate) use transit::read_size;
pub(crate) use upload::BoxBody;
pub(crate) use validity::Validity;
pub(crate) use yield_now::yield_now;

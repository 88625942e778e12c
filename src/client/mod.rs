//! An HTTP/1 client for one server, shared by the proxy and the crawler.
//!
//! A connection has no task of its own: whoever waits for the response or its body drives it, and
//! idle ones wait in a pool that belongs to the thread. So a request never changes thread. Use it on
//! a current-thread runtime.

mod alarm;
mod body;
mod connect;
mod error;
mod exchange;
mod link;
mod nudge;
mod pool;
mod turn;
mod upload;

pub(crate) use alarm::Alarm;
pub(crate) use body::OriginBody;
pub(crate) use connect::Client;
pub(crate) use error::ClientError;
pub(crate) use exchange::Patience;
pub(crate) use turn::next_turn;
pub(crate) use upload::UploadFinished;

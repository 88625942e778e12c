//! The layer that sends each variant of a URL to the canonical one.

mod body;
mod future;
mod service;

pub use body::RedirectBody;
pub use future::RedirectFuture;
pub use service::{RedirectLayer, RedirectService};

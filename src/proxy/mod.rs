//! The conversation with the origin: forwarding, its loops and redirects, and tunnels.

mod fold;
mod forward;
mod guard;
pub(crate) mod headers;
mod tunnel;

pub(crate) use fold::Folder;
pub(crate) use forward::Forward;
pub(crate) use guard::LoopSeen;
pub(crate) use tunnel::tunnel;

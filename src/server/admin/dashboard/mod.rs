//! The dashboard: pages rendered on the server from embedded templates, with no script at all.
//!
//! `router` leads a GET to a screen, which has a file of its own and a `frame`, and a POST to one of
//! the `actions`. Links are relative, so the dashboard also works under a path prefix of another proxy.

mod actions;
mod dismissals;
mod explain;
mod findings;
mod form;
mod frame;
mod history;
mod map;
mod origin;
mod overview;
mod page;
mod pager;
mod params;
mod recheck;
mod response;
mod rounds;
mod router;
mod sites;
mod traffic;

pub(super) use router::{get, methods, post};

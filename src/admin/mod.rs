//! The admin listener: health, metrics and the dashboard.

mod auth;
mod routes;

pub(crate) use routes::{Proxy, serve};

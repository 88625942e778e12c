//! The admin listener: health, metrics and the dashboard.

mod auth;
mod dashboard;
mod proxy;
mod routes;

pub(crate) use proxy::Proxy;
pub(crate) use routes::serve;

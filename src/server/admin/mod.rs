//! The admin listener: health, metrics and the dashboard.

mod auth;
mod dashboard;
mod routes;

pub(crate) use routes::serve;

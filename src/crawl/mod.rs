//! Asks a site questions over HTTP, with GET and HEAD alone.
//!
//! [`audit`] checks pages with the proxy's own engine, finding them in lists, sitemaps or links.
//! [`probe`] asks an origin whether a policy is safe for it.

pub(crate) mod audit;
mod fetch;
mod frontier;
mod links;
pub(crate) mod list;
pub(crate) mod probe;
mod robots;
mod site;
pub(crate) mod sitemap;

pub(crate) use fetch::{FetchError, Manners};
pub(crate) use site::{Site, twin};

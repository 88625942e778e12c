//! Asks a site for its pages, robots.txt and sitemaps, at its public address or through the proxy.

pub(crate) mod fetcher;
pub(crate) mod list;
pub(crate) mod robots;
pub(crate) mod site;
pub(crate) mod sitemap;

pub(crate) use fetcher::{FetchError, FetchOptions};
pub(crate) use site::RemoteSite;

//! Fetches robots.txt.

use bytes::Bytes;
use http::Response;
use url::Url;

use super::fetcher::{AGENT, FetchError, unusable};
use super::site::RemoteSite;
use crate::engine::finding::PageReport;
use crate::engine::input::decode;
pub(crate) use crate::engine::markup::robots::Robots;
use crate::engine::page::robots_report;

const MAX_FETCHED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct RobotsFile {
    /// The rules for canonry's own crawler.
    pub(crate) rules: Robots,
    /// Whether it shuts search engines out.
    pub(crate) report: PageReport,
}

impl RobotsFile {
    pub(crate) async fn fetch(site: &RemoteSite) -> Result<Self, FetchError> {
        let (url, response) = Self::download(site).await?;
        Self::read(&url, &response)
    }

    pub(crate) async fn download(site: &RemoteSite) -> Result<(Url, Response<Bytes>), FetchError> {
        let url = site.home().join("/robots.txt").map_err(unusable)?;
        let response = site.download(&url, MAX_FETCHED_BYTES).await?;
        Ok((url, response.ok_or_else(|| unusable("it redirects in a circle or to another site"))?))
    }

    /// As RFC 9309 says, a missing file allows everything, and a server error is a failure.
    pub(crate) fn read(url: &Url, response: &Response<Bytes>) -> Result<Self, FetchError> {
        match response.status() {
            status if status.is_success() => {
                let text = decode(response.body());
                Ok(Self { rules: Robots::parse(&text, AGENT), report: robots_report(url, &text) })
            }
            status if status.is_server_error() || status == 429 => {
                Err(unusable(format_args!("it answers {status}")))
            }
            _ => Ok(Self::default()),
        }
    }
}

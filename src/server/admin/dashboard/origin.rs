//! Asks the origin how a URL answers now, before a row is made from it.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::header::LOCATION;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use crate::engine::url::location_key;
use crate::monitor::recheck::harmless_request;
use crate::proxy::Sites;

/// For all the URLs of one action.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const AT_ONCE: usize = 4;
const MAX_REQUESTS: usize = 3;

/// Where the origin's redirects on the site end, and the status there.
pub(super) struct Answer {
    pub(super) url: String,
    pub(super) status: StatusCode,
    pub(super) was_redirected: bool,
}

/// The answer for each URL. It is `None` if the URL must not be asked for, or if the origin gives
/// no clear answer in time. This blocks.
pub(super) fn answers(sites: &Sites, urls: &[String]) -> Vec<Option<Answer>> {
    let deadline = Instant::now() + TIME_LIMIT;
    let asks = urls.iter().map(|url| async move {
        let has_time = Instant::now() < deadline;
        if has_time { timeout_at(deadline, ask(sites, url)).await.ok()? } else { None }
    });
    Handle::current().block_on(stream::iter(asks).buffered(AT_ONCE).collect())
}

async fn ask(sites: &Sites, url: &str) -> Option<Answer> {
    let (site, mut url) = (sites.site_for(url.split('/').nth(2)?), url.to_owned());
    for request in 0..MAX_REQUESTS {
        let response = site.ask_origin(harmless_request(site.policy(), &url)?).await.ok()?;
        let status = response.status();
        if !status.is_redirection() {
            let is_clear = status.is_success() || matches!(status.as_u16(), 404 | 410);
            return is_clear.then_some(Answer { url, status, was_redirected: request > 0 });
        }
        url = location_key(&url, response.headers().get(LOCATION)?.to_str().ok()?);
    }
    None
}

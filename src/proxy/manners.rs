//! How canonry behaves towards a site that it watches: it keeps to the site's rate, stays away for as
//! long as it is told to, and does not mistake a firewall's answer for the page's.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::{Response, StatusCode};
use humantime::format_duration;
use tokio::time::Instant;

use super::client::{ClientError, retry_after};
use super::pace::Pace;

/// How often a request is sent again to a server that says it is busy.
pub(crate) const RETRIES: u32 = 2;
/// A request waits this long to be sent again. After a longer `Retry-After` it fails.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_ABSENCE: Duration = Duration::from_secs(24 * 3600);
/// Maintenance that lasts longer is an outage, which only another request can show.
const LONGEST_MAINTENANCE: Duration = Duration::from_secs(10 * 60);
/// By these fields Cloudflare, AWS, Vercel, SiteGround and Sucuri mark a challenge or a block.
const FIREWALL_FIELDS: [&str; 5] =
    ["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha", "x-sucuri-block"];
pub(crate) const CHALLENGED: &str = "a firewall answers in its place";

/// One site's, shared by everything that asks it.
pub(crate) struct Manners {
    pub(crate) pace: Pace,
    absence: Mutex<Option<Absence>>,
}

/// A time in which the site has asked to be left alone.
#[derive(Clone, Copy)]
pub(crate) struct Absence {
    pub(crate) until: Instant,
    /// 429, or 503 for maintenance.
    pub(crate) status: StatusCode,
}

impl Absence {
    pub(crate) fn left(self) -> Duration {
        self.until.saturating_duration_since(Instant::now())
    }

    pub(crate) fn error(self) -> ClientError {
        let left = format_duration(Duration::from_secs(self.left().as_secs() + 1));
        ClientError::NotChecked(format!("it answers {}, and wants a pause of {left}", self.status))
    }
}

impl Manners {
    pub(crate) fn new(gap: Duration) -> Self {
        Self { pace: Pace::new(gap), absence: Mutex::default() }
    }

    pub(crate) fn absence(&self) -> Option<Absence> {
        let absence = *self.absence.lock().unwrap_or_else(PoisonError::into_inner);
        absence.filter(|it| !it.left().is_zero())
    }

    /// Sends a request for `path` when its turn has come.
    pub(crate) async fn send<B, F>(
        &self,
        path: &str,
        send: impl Fn() -> F,
    ) -> Result<Response<B>, ClientError>
    where
        F: Future<Output = Result<Response<B>, ClientError>>,
    {
        let mut retries = 0;
        loop {
            self.check_welcome()?;
            self.pace.wait().await;
            self.check_welcome()?;
            let response = send().await?;
            if let Some(cause) = firewall(path, &response) {
                return Err(ClientError::NotChecked(cause.to_owned()));
            }
            let Some(pause) = back_off(&response) else { return Ok(response) };
            if pause <= LONGEST_WAIT && retries < RETRIES {
                self.pace.hold(pause);
                retries += 1;
                continue;
            }
            return match response.status() {
                status @ StatusCode::TOO_MANY_REQUESTS => {
                    Err(self.stay_away(status, pause.min(LONGEST_ABSENCE)).error())
                }
                // One page under maintenance is no reason to stay away from the others.
                status if path == "/" => {
                    self.stay_away(status, pause.min(LONGEST_MAINTENANCE));
                    Ok(response)
                }
                _ => Ok(response),
            };
        }
    }

    fn check_welcome(&self) -> Result<(), ClientError> {
        self.absence().map_or(Ok(()), |absence| Err(absence.error()))
    }

    fn stay_away(&self, status: StatusCode, pause: Duration) -> Absence {
        let absence = Absence { until: Instant::now() + pause, status };
        *self.absence.lock().unwrap_or_else(PoisonError::into_inner) = Some(absence);
        absence
    }
}

/// How long the server wants to be left alone, if it says that it is busy.
pub(crate) fn back_off<B>(response: &Response<B>) -> Option<Duration> {
    let asked = retry_after(response.headers());
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => Some(asked.unwrap_or(Duration::from_secs(2))),
        StatusCode::SERVICE_UNAVAILABLE => asked,
        _ => None,
    }
}

/// Why a response's head shows that it says nothing about what other visitors get.
fn firewall<B>(path: &str, response: &Response<B>) -> Option<&'static str> {
    // Some servers answer 403 for a robots.txt or a sitemap that does not exist.
    let is_file = path.ends_with(".txt") || path.ends_with(".xml");
    if FIREWALL_FIELDS.iter().any(|name| response.headers().contains_key(*name)) {
        Some(CHALLENGED)
    } else if response.status() == StatusCode::FORBIDDEN && !is_file {
        Some("it answers 403 Forbidden")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Asks for `path` on a server that always gives this answer. Returns the status that comes of
    /// it, and how many requests were sent.
    async fn ask(
        manners: &Manners,
        path: &str,
        status: u16,
        field: [&str; 2],
    ) -> (Option<u16>, u32) {
        let sent = Cell::new(0);
        let send = || {
            sent.set(sent.get() + 1);
            let response = Response::builder().status(status).header(field[0], field[1]);
            std::future::ready(Ok(response.body(()).unwrap()))
        };
        (manners.send(path, send).await.ok().map(|it| it.status().as_u16()), sent.get())
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_is_no_answer_and_a_pause_holds_for_the_whole_site() {
        const PLAIN: [&str; 2] = ["server", "test"];
        for (path, status, field, outcome, is_away) in [
            ("/a", 404, PLAIN, (Some(404), 1), false),
            ("/a", 503, PLAIN, (Some(503), 1), false),
            ("/a", 503, ["cf-mitigated", "challenge"], (None, 1), false),
            ("/a", 403, PLAIN, (None, 1), false),
            ("/robots.txt", 403, PLAIN, (Some(403), 1), false),
            ("/a", 429, PLAIN, (None, 3), true),
            ("/a", 429, ["retry-after", "3600"], (None, 1), true),
            ("/a", 503, ["retry-after", "600"], (Some(503), 1), false),
            ("/", 503, ["retry-after", "600"], (Some(503), 1), true),
        ] {
            let manners = Manners::new(Duration::ZERO);
            assert_eq!(ask(&manners, path, status, field).await, outcome, "{status} {field:?}");
            let next = if is_away { (None, 0) } else { (Some(200), 1) };
            assert_eq!(ask(&manners, "/b", 200, PLAIN).await, next, "{status} {field:?}");
            tokio::time::advance(Duration::from_secs(3601)).await;
            assert_eq!(ask(&manners, "/b", 200, PLAIN).await, (Some(200), 1));
        }
    }
}

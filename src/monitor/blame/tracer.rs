//! Asks for one traced copy per incident, apart from visitors' traffic.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited};
use tokio::time::{Instant, timeout};

use super::marks::{Traced, is_wordpress};
use super::plugin::{HEADER, PARAMETER};
use super::verdict::{Question, TracedCopy};
use crate::engine::finding::{Blame, RuleId};
use crate::monitor::recheck::{TIME_LIMIT, harmless_request};
use crate::monitor::store::{Incident, Outbox, StoreError, blocking};
use crate::proxy::client::BoxError;
use crate::proxy::{SiteService, Sites};

/// The most traces in an hour. Each makes WordPress render a page, so a flood of incidents must not
/// cause one each.
const HOURLY: usize = 120;
const HOUR: Duration = Duration::from_secs(3600);
/// The pauses between tries while the origin is unavailable. All but the last fit into the time that
/// an alert waits for its blame.
const PAUSES: [Duration; 4] = [
    Duration::from_secs(2),
    Duration::from_secs(6),
    Duration::from_secs(15),
    Duration::from_secs(120),
];
const MAX_PAGE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Tracer {
    /// When the last hour's traces were asked for.
    asked: VecDeque<Instant>,
    /// By id, the incidents whose trace has failed and will be tried again.
    retries: HashMap<i64, Retry>,
    has_warned: bool,
}

struct Retry {
    failures: usize,
    due: Instant,
}

/// The origin answered a trace with another status than 200.
#[derive(Debug, thiserror::Error)]
#[error("it answers {0}")]
struct Refused(StatusCode);

/// Whether a later try may succeed: the origin gave no answer, or said that it is in trouble or busy.
fn may_pass(cause: &BoxError) -> bool {
    let status = cause.downcast_ref::<Refused>().map(|it| it.0);
    status.is_none_or(|it| it.is_server_error() || matches!(it.as_u16(), 408 | 429))
}

impl Tracer {
    /// Traces the worst incident that has not been traced yet. Returns whether there was one.
    pub(crate) async fn trace_next(&mut self, sites: &Sites) -> Result<bool, StoreError> {
        let config = &sites.config;
        let (Some(token), Some(database)) = (&config.blame_token, &config.findings.database) else {
            return Ok(false);
        };
        self.asked.retain(|at| at.elapsed() < HOUR);
        if self.asked.len() >= HOURLY {
            return Ok(false);
        }
        let (outbox, ignores) = (Outbox::new(database), config.ignores.clone());
        let reader = outbox.clone();
        let now = Instant::now();
        // An incident may be resolved while it waits.
        self.retries.retain(|_, retry| now < retry.due + HOUR);
        let limit = 1 + self.retries.values().filter(|retry| now < retry.due).count();
        let untraced = blocking(move || reader.untraced(&ignores, limit)).await?;
        let is_due = |it: &Incident| self.retries.get(&it.id).is_none_or(|retry| retry.due <= now);
        let Some(incident) = untraced.into_iter().find(is_due) else { return Ok(false) };
        let (id, site) = (incident.id, sites.site_named(&incident.site));
        let failures = self.retries.remove(&id).map_or(0, |retry| retry.failures);
        let traced = self.trace(site, incident, token).await;
        if let Some(pause) = PAUSES.get(failures)
            && traced.as_ref().is_err_and(may_pass)
        {
            self.retries.insert(id, Retry { failures: failures + 1, due: Instant::now() + *pause });
            return Ok(true);
        }
        let blame = traced.ok().flatten();
        blocking(move || outbox.set_traced(id, blame.as_ref())).await?;
        Ok(true)
    }

    async fn trace(
        &mut self,
        site: &SiteService,
        incident: Incident,
        token: &str,
    ) -> Result<Option<Blame>, BoxError> {
        let Some(rule) = RuleId::from_name(&incident.rule) else { return Ok(None) };
        let question = Question::about(rule, incident.culprit.as_deref());
        let urls = match question {
            Some(Question::RobotsLine) => &[format!("{}/robots.txt", site.policy().origin())][..],
            _ => &incident.examples,
        };
        let url = urls.iter().find(|url| harmless_request(site.policy(), url).is_some());
        let Some((question, url)) = question.zip(url) else { return Ok(None) };
        self.asked.push_back(Instant::now());
        let fetched = timeout(TIME_LIMIT, fetch(site, url, token, question)).await;
        let copy = match fetched.unwrap_or_else(|late| Err(late.into())) {
            // Here a failing origin is the incident itself, so its alert must not wait for more tries.
            Err(_) if question == Question::Status => return Ok(None),
            fetched => {
                fetched.inspect_err(|cause| tracing::warn!(%url, %cause, "cannot trace a page"))?
            }
        };
        if !copy.traced.is_marked() {
            // An error page or a robots.txt may come from the web server, without WordPress.
            let expects_marks = !matches!(question, Question::Status | Question::RobotsLine);
            if expects_marks && !std::mem::replace(&mut self.has_warned, true) {
                tracing::warn!(%url, "a traced page has no marks; is the plugin from `canonry generate wordpress-plugin` installed, with this token?");
            }
            return Ok(None);
        }
        let (policy, has_guess) = (site.policy().clone(), incident.blame.is_some());
        let judge = move || copy.blame(rule, incident.culprit.as_deref(), &policy);
        let blame = tokio::task::spawn_blocking(judge).await.ok().flatten();
        // A guess from the page itself says more than "probably WordPress".
        let is_news = |it: &Blame| it.certain || !is_wordpress(it) || !has_guess;
        let Some(blame) = blame.filter(is_news) else { return Ok(None) };
        tracing::info!(
            "{rule} on {} comes from {}",
            site.policy().origin(),
            crate::monitor::report::text::plain(&blame.to_string())
        );
        Ok(Some(blame))
    }
}

/// Asks the origin itself, so that the copy is neither redirected, edited nor recorded.
async fn fetch(
    site: &SiteService,
    url: &str,
    token: &str,
    question: Question,
) -> Result<TracedCopy, BoxError> {
    let mut head = harmless_request(site.policy(), url).ok_or("it is not safe to ask for")?;
    let id = format!("{:016x}", RandomState::new().hash_one(url));
    let joint = if head.uri.query().is_some() { '&' } else { '?' };
    head.uri = format!("{}{joint}{PARAMETER}={id}", head.uri).parse()?;
    head.headers.insert(HEADER, HeaderValue::from_bytes(token.as_bytes())?);
    let (head, body) = site.ask_origin(head).await?.into_parts();
    if head.status != StatusCode::OK && question != Question::Status {
        return Err(Refused(head.status).into());
    }
    let body = Limited::new(body, MAX_PAGE_BYTES).collect().await?.to_bytes();
    Ok(TracedCopy {
        url: url.parse()?,
        status: head.status,
        headers: head.headers,
        traced: Traced::parse(&body, &id),
    })
}

//! Asks the origin what is at a URL, as a stranger without cookies.

use bytes::Bytes;
use http::StatusCode;
use http::header::LOCATION;
use http_body_util::{BodyExt, Limited};

use crate::engine::page::read_whole;
use crate::engine::url::key;
use crate::monitor::recheck::{harmless_request, signed_request};
use crate::monitor::store::Likeness;
use crate::proxy::Forward;
use crate::proxy::client::OriginBody;

const MAX_BODY_BYTES: usize = 4 << 20;

/// Every URL in here is on the site.
pub(super) enum Seen {
    Page(Likeness),
    /// A page that names this other URL as its canonical.
    Variant(String),
    /// A permanent redirect.
    Redirect(String),
    Missing,
    /// An error, or an answer that says nothing of where a page is.
    Unclear,
}

pub(super) async fn visit(origin: &Forward, url: &str) -> Seen {
    try_visit(origin, url).await.unwrap_or(Seen::Unclear)
}

async fn try_visit(origin: &Forward, url: &str) -> Option<Seen> {
    let policy = origin.policy();
    let (head, body) = origin.ask(harmless_request(policy, url)?).await.ok()?.into_parts();
    match head.status.as_u16() {
        200 => {}
        301 | 308 => {
            return policy.on_site(head.headers.get(LOCATION)?.as_bytes(), url).map(Seen::Redirect);
        }
        404 | 410 => return Some(Seen::Missing),
        _ => return None,
    }
    let (address, body, owner) = (url.parse().ok()?, whole(body).await?, policy.clone());
    let read = move || read_whole(&address, &head.headers, &body, Some(&owner));
    let report = tokio::task::spawn_blocking(read).await.ok()??;
    let canonical = report.canonical().and_then(|it| policy.on_site(it.as_bytes(), url));
    Some(match canonical.filter(|it| key(it) != key(url)) {
        Some(canonical) => Seen::Variant(canonical),
        None => Seen::Page(Likeness::of(report)),
    })
}

/// The `link` in the answer of a REST route. `None` if the route is closed, or the object is gone.
pub(super) async fn rest_link(origin: &Forward, route: &str) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Object {
        link: String,
    }
    let policy = origin.policy();
    let route = policy.on_site(route.as_bytes(), policy.origin())?;
    let head = signed_request(&route)?;
    let response = origin.ask(head).await.ok().filter(|it| it.status() == StatusCode::OK)?;
    let Object { link } = serde_json::from_slice(&whole(response.into_body()).await?).ok()?;
    policy.on_site(link.as_bytes(), &route)
}

async fn whole(body: OriginBody) -> Option<Bytes> {
    Some(Limited::new(body, MAX_BODY_BYTES).collect().await.ok()?.to_bytes())
}

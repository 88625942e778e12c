//! A posted form, and what keeps other sites from posting one.

use std::convert::Infallible;
use std::sync::LazyLock;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use futures_util::stream;
use http::header::{CONTENT_TYPE, HOST, ORIGIN};
use http::{HeaderMap, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use subtle::ConstantTimeEq;

use super::params::Params;
use super::response::Refusal;
use crate::config::{Config, random_token};
use crate::engine::input;

const MAX_FORM_MIB: usize = 2;
const MAX_UPLOAD_MIB: usize = 16;
const MAX_PARTS: usize = 32;

/// The CSRF token in every form. Another site can make a browser post here, but cannot read a page
/// to learn this. It is derived from the admin token, so a form outlives a restart and suits every replica.
pub(super) fn token(config: &Config) -> Option<String> {
    static RANDOM: LazyLock<Option<String>> = LazyLock::new(random_token);
    let admin_token = config.admin.as_ref().and_then(|admin| admin.token.as_deref());
    let secret = admin_token.or(RANDOM.as_deref())?.as_bytes();
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), b"canonry dashboard form");
    Some(URL_SAFE_NO_PAD.encode(tag))
}

/// Whether the browser says that another site made the request.
fn is_cross_site(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin";
    }
    // Over plain http there is only `Origin`, which the dashboard's referrer policy makes "null".
    let origin = headers.get(ORIGIN).and_then(|it| it.to_str().ok()?.split_once("://"));
    origin.is_some_and(|(_, host)| headers.get(HOST).is_none_or(|own| own != host))
}

/// A posted form that is known to come from the dashboard.
pub(super) struct Form {
    /// An uploaded file is here as text, and its name is under `filename`.
    pub(super) fields: Params,
}

impl Form {
    pub(super) async fn read(request: Request<Incoming>, config: &Config) -> Result<Self, Refusal> {
        let (head, body) = request.into_parts();
        let takes_file = head.uri.path() == "/import" && config.takes_edits();
        let limit = if takes_file { MAX_UPLOAD_MIB } else { MAX_FORM_MIB };
        let body = Limited::new(body, limit << 20).collect().await.map_err(|_| {
            let cause = format!("the form is over {limit} MiB, or broke off");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
        })?;
        let content_type = head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let fields = match content_type.and_then(|it| multer::parse_boundary(it).ok()) {
            Some(boundary) => parts(body.to_bytes(), boundary).await.map_err(|cause| {
                Refusal::new(StatusCode::BAD_REQUEST, format!("the form is malformed: {cause}"))
            })?,
            None => Params::parse(&body.to_bytes()),
        };
        let is_given = |it: String| it.as_bytes().ct_eq(fields.get("token").as_bytes()).into();
        if is_cross_site(&head.headers) || !token(config).is_some_and(is_given) {
            let advice =
                "This form is not from the running dashboard. Go back, reload and try again.";
            return Err(Refusal::new(StatusCode::FORBIDDEN, advice));
        }
        Ok(Self { fields })
    }

    /// The link to the screen that the form was on, or else to `otherwise`, with `query` added.
    pub(super) fn return_link(&self, otherwise: &str, query: &str) -> String {
        let back = self.fields.back().unwrap_or(otherwise);
        format!("{back}{}{query}", if back.contains('?') { '&' } else { '?' })
    }
}

async fn parts(body: Bytes, boundary: String) -> multer::Result<Params> {
    let mut parts = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut fields = Vec::new();
    while let Some(part) = parts.next_field().await?.filter(|_| fields.len() < MAX_PARTS) {
        fields.extend(part.file_name().map(|name| ("filename".to_owned(), name.to_owned())));
        let name = part.name().unwrap_or_default().to_owned();
        fields.push((name, input::decode(&part.bytes().await?)));
    }
    Ok(Params(fields))
}

//! The dashboard's responses, and why a request is refused.

use askama::Template;
use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{Response, StatusCode};

use crate::config::edits::EditError;
use crate::monitor::store::StoreError;

pub(super) type Reply = Response<Bytes>;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) cause: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
    }

    /// What was typed or uploaded cannot be used.
    pub(super) fn invalid(cause: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, cause)
    }

    /// The screen that the form was on is out of date.
    pub(super) fn conflict(cause: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, cause)
    }

    pub(super) fn unavailable(cause: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }
}

impl From<EditError> for Refusal {
    fn from(error: EditError) -> Self {
        match error {
            EditError::Faulty(_) => Self::invalid(error),
            EditError::Conflict(_) => Self::conflict(error),
            EditError::Unwritable { .. } => Self::unavailable(error),
        }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::unavailable(format!("the findings database cannot be read: {error}"))
    }
}

pub(super) fn ok(page: impl Template) -> Reply {
    html(StatusCode::OK, &page)
}

pub(super) fn html(status: StatusCode, page: &impl Template) -> Reply {
    match page.render() {
        Ok(text) => reply(status, "text/html; charset=utf-8", text),
        Err(error) => reply(StatusCode::INTERNAL_SERVER_ERROR, "text/plain", error.to_string()),
    }
}

pub(super) fn see_other(link: &str) -> Reply {
    let mut response = reply(StatusCode::SEE_OTHER, "text/plain", String::new());
    response.headers_mut().extend(link.parse().map(|link| (header::LOCATION, link)));
    response
}

pub(super) fn reply(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut response = Response::new(Bytes::from(body));
    *response.status_mut() = status;
    let headers = HEADERS.into_iter().chain([(header::CONTENT_TYPE, content_type)]);
    response
        .headers_mut()
        .extend(headers.map(|(name, text)| (name, HeaderValue::from_static(text))));
    response
}

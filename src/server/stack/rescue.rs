//! Turns a failed exchange with the origin into a response.
//!
//! The visitor learns only which side failed. The cause names the origin's address, so it goes to the log.

use http::header::RETRY_AFTER;
use http::{HeaderValue, Response, StatusCode};

use crate::proxy::SiteBody;
use crate::proxy::client::ClientError;

pub(super) fn response_for(error: &ClientError) -> Response<SiteBody> {
    let (status, summary) = match error {
        ClientError::UploadTimeout(_) => {
            (StatusCode::REQUEST_TIMEOUT, "the request's body stalled")
        }
        ClientError::UploadBroken(_) => (StatusCode::BAD_REQUEST, "the request's body is broken"),
        ClientError::LengthRequired => {
            (StatusCode::LENGTH_REQUIRED, "a body this large needs a Content-Length")
        }
        _ if error.is_overload() => return busy(),
        _ if error.origin_fault() == Some("timeout") => {
            (StatusCode::GATEWAY_TIMEOUT, "the site's server did not answer in time")
        }
        _ => return unusable(),
    };
    SiteBody::refusal(status, summary)
}

pub(super) fn unusable() -> Response<SiteBody> {
    SiteBody::refusal(StatusCode::BAD_GATEWAY, "the site's server gave no usable answer")
}

fn busy() -> Response<SiteBody> {
    let mut response =
        SiteBody::refusal(StatusCode::SERVICE_UNAVAILABLE, "the site is busy; try again shortly");
    response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("5"));
    response
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_status_says_which_side_failed() {
        for (error, status) in [
            (ClientError::UploadTimeout(Duration::ZERO), 408),
            (ClientError::UploadBroken("cut".into()), 400),
            (ClientError::LengthRequired, 411),
            (ClientError::Unusable("odd"), 502),
            (ClientError::QueueFull(1), 503),
            (ClientError::ResponseTimeout(Duration::ZERO), 504),
        ] {
            let response = response_for(&error);
            assert_eq!(response.status(), status);
            assert_eq!(response.headers().contains_key(RETRY_AFTER), status == 503);
        }
    }
}

//! Tells an HTTP/1 client when a response is the last on its connection.

use http::header::CONNECTION;
use http::{HeaderValue, Response, StatusCode};

use crate::engine::policy::Verdict;

/// `must_close` is true while the server drains, and if the request was not read to its end.
pub(super) fn announce_close<B>(response: &mut Response<B>, verdict: &Verdict, must_close: bool) {
    // After a malformed request, nothing more on its connection can be trusted to be in step.
    let is_malformed = matches!(verdict, Verdict::Reject { status, .. } if *status != StatusCode::MISDIRECTED_REQUEST);
    if (is_malformed || must_close) && response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().append(CONNECTION, HeaderValue::from_static("close"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_request_or_a_drain_ends_the_connection_but_not_a_tunnel() {
        let rejected = |status| Verdict::Reject { status, cause: "" };
        for (status, verdict, must_close, closes) in [
            (200, Verdict::Foreign, false, false),
            (200, Verdict::Foreign, true, true),
            (101, Verdict::Foreign, true, false),
            (400, rejected(StatusCode::BAD_REQUEST), false, true),
            (421, rejected(StatusCode::MISDIRECTED_REQUEST), false, false),
        ] {
            let mut response = Response::builder().status(status).body(()).unwrap();
            announce_close(&mut response, &verdict, must_close);
            assert_eq!(response.headers().contains_key(CONNECTION), closes, "{status}");
        }
    }
}

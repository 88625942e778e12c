//! Counts `Max-Forwards` down, and answers if canonry is the last hop (RFC 9110, 7.6.2).

use http::header::{ALLOW, MAX_FORWARDS};
use http::{HeaderValue, Method, Request, Response, StatusCode};

use crate::proxy::SiteBody;

pub(super) fn count_down<B>(request: &mut Request<B>) -> Option<Response<SiteBody>> {
    if !matches!(*request.method(), Method::OPTIONS | Method::TRACE) {
        return None;
    }
    let left: u64 = request.headers().get(MAX_FORWARDS)?.to_str().ok()?.parse().ok()?;
    if left > 0 {
        request.headers_mut().insert(MAX_FORWARDS, (left - 1).into());
        return None;
    }
    let mut response = match *request.method() {
        // An echo would show cookies to scripts.
        Method::TRACE => {
            SiteBody::refusal(StatusCode::METHOD_NOT_ALLOWED, "requests are not echoed")
        }
        _ => Response::default(),
    };
    let methods = HeaderValue::from_static("GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS");
    response.headers_mut().insert(ALLOW, methods);
    Some(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_and_trace_are_counted() {
        for (method, sent, status, left) in [
            ("OPTIONS", "0", Some(200), "0"),
            ("TRACE", "0", Some(405), "0"),
            ("TRACE", "2", None, "1"),
            ("OPTIONS", "many", None, "many"),
            ("GET", "2", None, "2"),
        ] {
            let request = Request::builder().method(method).header(MAX_FORWARDS, sent);
            let mut request = request.body(()).unwrap();
            assert_eq!(count_down(&mut request).map(|it| it.status().as_u16()), status);
            assert_eq!(request.headers()[MAX_FORWARDS], left);
        }
    }
}

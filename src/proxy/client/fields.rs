//! What a response's header fields say about its length and its timing.

use std::time::{Duration, SystemTime};

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderMap, StatusCode};

use crate::layer::scheme::list;

/// Leaves one true `Content-Length` or none, since the fields are passed on to the visitor. Returns
/// false if the server may think that the message ends elsewhere, and so send more of it later.
pub(super) fn settle_length(status: StatusCode, headers: &mut HeaderMap, had_length: bool) -> bool {
    let mut lengths = headers.get_all(CONTENT_LENGTH).iter().flat_map(list).map(str::parse::<u64>);
    let Some(first) = lengths.next() else {
        let is_chunked = headers.contains_key(TRANSFER_ENCODING);
        return !(is_chunked && (had_length || status == StatusCode::NO_CONTENT));
    };
    let others = Vec::from_iter(lengths);
    match first {
        Ok(length) if others.iter().all(|other| *other == Ok(length)) => {
            if !others.is_empty() {
                headers.insert(CONTENT_LENGTH, length.into());
            }
            length == 0 || status != StatusCode::NO_CONTENT
        }
        _ => {
            headers.remove(CONTENT_LENGTH);
            false
        }
    }
}

pub(crate) fn is_event_stream(response: &HeaderMap) -> bool {
    let kind = response.get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..17));
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case(b"text/event-stream"))
}

/// The pause that `Retry-After` asks for, in seconds or until a date (RFC 9110, 10.2.3).
pub(crate) fn retry_after(response: &HeaderMap) -> Option<Duration> {
    let text = response.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default().as_secs())
    };
    text.parse().ok().or_else(until_date).map(Duration::from_secs)
}

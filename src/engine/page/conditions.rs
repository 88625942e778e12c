//! Conditional requests for pages that may be edited.
//!
//! A 304 from the origin means only that the unedited page is unchanged. That is enough if the
//! client's ETag shows that this policy edited its copy. Any other copy may be due an edit, so its
//! conditions are withheld from the origin, and evaluated here against the full response.

use http::header::{
    CONTENT_ENCODING, CONTENT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, ETAG, IF_MODIFIED_SINCE,
    IF_NONE_MATCH, LAST_MODIFIED, TRAILER, TRANSFER_ENCODING,
};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::etag::{EntityTag, Mark, Validator, mark_validators, seconds};
use super::headers::{describe_edited, strip_digests};

#[derive(Debug)]
pub(super) enum Conditions {
    /// The client holds this marked tag, and the origin was asked about the validator inside it.
    Translated(HeaderValue),
    KeptBack {
        tags: Vec<HeaderValue>,
        since: Option<u64>,
    },
}

impl Conditions {
    /// Rewrites a request's conditions. `None` if they go to the origin as they are.
    pub(super) fn take(
        headers: &mut HeaderMap,
        mark: Mark,
        may_be_page: impl FnOnce(&HeaderMap) -> bool,
    ) -> Option<Box<Self>> {
        let tags: Vec<_> = headers.get_all(IF_NONE_MATCH).iter().cloned().collect();
        if (tags.is_empty() && !headers.contains_key(IF_MODIFIED_SINCE))
            || tags.iter().any(|it| it == "*")
        {
            return None;
        }
        let mut marked =
            tags.iter().flat_map(EntityTag::list).filter(|tag| tag.is_marked()).peekable();
        if marked.peek().is_none() && !may_be_page(headers) {
            return None;
        }
        headers.remove(IF_NONE_MATCH);
        let since = seconds(headers.remove(IF_MODIFIED_SINCE).as_ref());
        let current = marked.filter_map(|tag| Some((tag.to_header()?, tag.unmarked(mark)?)));
        let (held, validators): (Vec<_>, Vec<_>) = current.unzip();
        let Some(first) = held.into_iter().next() else {
            return Some(Box::new(Self::KeptBack { tags, since }));
        };
        let origins = validators.iter().filter_map(|it| match it {
            Validator::Tag(tag) => Some(&tag[..]),
            Validator::Date(_) => None,
        });
        let (name, value) = match validators.first() {
            Some(Validator::Date(date)) => (IF_MODIFIED_SINCE, date.clone().into_bytes()),
            _ => (IF_NONE_MATCH, origins.collect::<Vec<_>>().join(&b", "[..])),
        };
        headers.insert(name, HeaderValue::from_bytes(&value).ok()?);
        Some(Box::new(Self::Translated(first)))
    }

    /// Completes a response whose headers are otherwise final. True if it has become a 304.
    pub(super) fn answer(self, response: &mut Parts, mark: Mark) -> bool {
        let headers = &mut response.headers;
        match (self, response.status) {
            (Self::Translated(held), StatusCode::NOT_MODIFIED) => {
                describe_edited(headers, None);
                headers.remove(LAST_MODIFIED);
                mark_validators(headers, mark);
                headers.entry(ETAG).or_insert(held);
                false
            }
            (Self::KeptBack { tags, since }, StatusCode::OK | StatusCode::PARTIAL_CONTENT)
                if is_current(headers, &tags, since) =>
            {
                response.status = StatusCode::NOT_MODIFIED;
                let of_the_body =
                    [CONTENT_LENGTH, CONTENT_TYPE, CONTENT_ENCODING, CONTENT_LANGUAGE];
                for name in of_the_body.into_iter().chain([
                    http::header::CONTENT_RANGE,
                    TRANSFER_ENCODING,
                    TRAILER,
                ]) {
                    headers.remove(name);
                }
                strip_digests(headers);
                true
            }
            _ => false,
        }
    }
}

/// RFC 9110, section 13.2.2: the date counts only when no tag was sent.
fn is_current(response: &HeaderMap, tags: &[HeaderValue], since: Option<u64>) -> bool {
    if tags.is_empty() {
        return seconds(response.get(LAST_MODIFIED))
            .zip(since)
            .is_some_and(|(changed, since)| changed <= since);
    }
    match EntityTag::of(response) {
        Some(current) => {
            tags.iter().flat_map(EntityTag::list).any(|tag| tag.opaque == current.opaque)
        }
        // Some origins leave out the quotes.
        None => response.get(ETAG).is_some_and(|current| tags.contains(current)),
    }
}

//! What a response's headers say about its page, and which of them an edit makes untrue.

use encoding_rs::Encoding;
use http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_LENGTH,
    CONTENT_TYPE, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::engine::rules::Directives;

const X_ROBOTS_TAG: HeaderName = HeaderName::from_static("x-robots-tag");
const DIGESTS: [&str; 5] =
    ["content-digest", "repr-digest", "unencoded-digest", "digest", "content-md5"];

/// The parameters of a `Content-Type` that says `text/html`.
#[derive(Clone, Copy)]
pub(super) struct HtmlType<'a>(&'a [u8]);

impl<'a> HtmlType<'a> {
    /// Of several headers the last counts, as in browsers.
    pub(super) fn of(headers: &'a HeaderMap) -> Option<Self> {
        let value = headers.get_all(CONTENT_TYPE).iter().next_back()?.as_bytes().trim_ascii_start();
        let (essence, rest) = value.split_at_checked("text/html".len())?;
        let ends = matches!(rest.trim_ascii_start().first(), None | Some(b';' | b','));
        (ends && essence.eq_ignore_ascii_case(b"text/html")).then_some(Self(rest))
    }

    pub(super) fn charset(mut self) -> Option<&'static Encoding> {
        let mut parameters = std::iter::from_fn(|| next_parameter(&mut self.0));
        Encoding::for_label(parameters.find(|(name, _)| name.eq_ignore_ascii_case(b"charset"))?.1)
    }
}

pub(crate) fn is_html(headers: &HeaderMap) -> bool {
    HtmlType::of(headers).is_some()
}

/// Takes `; name=value` or `; name="value"` from the front of `rest`. A comma ends the list.
pub(super) fn next_parameter<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    *rest = rest.trim_ascii_start().strip_prefix(b";")?;
    let name = take_until(rest, b"=;,");
    let Some(after_equals) = rest.strip_prefix(b"=") else { return Some((name, &[])) };
    *rest = after_equals.trim_ascii_start();
    let Some(quoted) = rest.strip_prefix(b"\"") else {
        return Some((name, take_until(rest, b";,")));
    };
    let mut escaped = false;
    let closes = |&byte: &u8| {
        let is_literal = std::mem::take(&mut escaped);
        escaped = !is_literal && byte == b'\\';
        !is_literal && byte == b'"'
    };
    let len = quoted.iter().position(closes).unwrap_or(quoted.len());
    *rest = quoted.get(len + 1..).unwrap_or_default();
    Some((name, &quoted[..len]))
}

fn take_until<'a>(rest: &mut &'a [u8], ends: &[u8]) -> &'a [u8] {
    let len = rest.iter().position(|byte| ends.contains(byte)).unwrap_or(rest.len());
    rest.split_off(..len).unwrap_or_default().trim_ascii()
}

/// Whether a list header has this item, whatever its case and parameters.
pub(super) fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    let values = headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
    let mut items = values.flat_map(|value| value.split(|byte| b",;".contains(byte)));
    items.any(|it| it.trim_ascii().eq_ignore_ascii_case(item.as_bytes()))
}

pub(super) fn robots(headers: &HeaderMap) -> Directives {
    let mut directives = Directives::default();
    for value in headers.get_all(X_ROBOTS_TAG) {
        directives.add(&String::from_utf8_lossy(value.as_bytes()));
    }
    directives
}

/// False if the origin forbids changes, or offers the page as a file to save.
pub(super) fn allow_edits(headers: &HeaderMap) -> bool {
    !lists(headers, CACHE_CONTROL, "no-transform")
        && !lists(headers, CONTENT_DISPOSITION, "attachment")
}

pub(super) fn content_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.trim().parse().ok()
}

/// Removes what describes the origin's exact bytes. `length` is the new one, if known.
pub(super) fn describe_edited(headers: &mut HeaderMap, length: Option<u64>) {
    match length {
        Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
        None => headers.remove(CONTENT_LENGTH),
    };
    headers.remove(ACCEPT_RANGES);
    strip_digests(headers);
    let varies = lists(headers, VARY, "accept-encoding") || lists(headers, VARY, "*");
    if headers.contains_key(CONTENT_ENCODING) && !varies {
        headers.append(VARY, HeaderValue::from_static("Accept-Encoding"));
    }
}

/// For the headers and the trailers of an edited page.
pub(crate) fn strip_digests(fields: &mut HeaderMap) {
    for name in DIGESTS {
        fields.remove(name);
    }
}

//! The strings of JSON in a page that are one whole URL.

use std::ops::Range;

use super::spelling::Urls;
use crate::engine::policy::Respell;

/// If `string` is a URL on the site, where its scheme and host are, and what they become.
pub(super) fn replacement(
    json: &[u8],
    string: Range<usize>,
    urls: &Urls,
) -> Option<(Range<usize>, Vec<u8>)> {
    let raw = &json[string.clone()];
    let (slashes, scheme) =
        [("//", "http:"), ("//", "https:"), ("\\/\\/", "http:"), ("\\/\\/", "https:")]
            .into_iter()
            .find(|(slashes, scheme)| {
                raw.strip_prefix(scheme.as_bytes())
                    .is_some_and(|it| it.starts_with(slashes.as_bytes()))
            })?;
    let url = String::from_utf8_lossy(raw).replace("\\/", "/");
    let has_escape = url.split('\\').skip(1).any(|it| !it.starts_with('u'));
    if has_escape || url.contains([' ', '<', '\n', '\t']) {
        return None;
    }
    // The URL parser would take the backslash of `\u00f1` for a slash.
    urls.policy.final_url(&url.replace('\\', "_"), &urls.base, Respell::Origin)?;
    let host = scheme.len() + slashes.len();
    let len = host + raw[host..].iter().take_while(|it| !b"/\\?#".contains(it)).count();
    let origin = urls.policy.origin().replace("//", slashes);
    Some((string.start..string.start + len, origin.into_bytes()))
}

/// The contents of the strings, between their quotes.
pub(super) fn strings(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', json.get(at..)?)? + 1;
        at = start;
        loop {
            at += memchr::memchr2(b'"', b'\\', json.get(at..)?)? + 1;
            if json[at - 1] == b'"' {
                return Some(start..at - 1);
            }
            at += 1;
        }
    })
}

/// The values in a script that PHP's `json_encode` wrote for a URL, as for WordPress's script
/// settings. Their `\/\/` tells them from code that a person wrote.
pub(super) fn encoded_urls(script: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memmem::find_iter(script, br":\/\/").filter_map(move |colon| {
        let before = script[..colon].strip_suffix(b"s").unwrap_or(&script[..colon]);
        let before = before.strip_suffix(b"\"http")?;
        let is_value = matches!(before.last(), Some(b':' | b'[' | b','));
        let end = colon + memchr::memchr(b'"', &script[colon..])?;
        is_value.then_some(before.len() + 1..end)
    })
}

//! Looks at the text of a URL without parsing it.

use memchr::{memchr2, memchr3};

/// Splits off the fragment, which keeps its `#`.
pub(crate) fn split_fragment(url: &str) -> (&str, &str) {
    url.split_at(url.find('#').unwrap_or(url.len()))
}

/// A URL without its query and fragment.
pub(crate) fn address_of(url: &str) -> &str {
    &url[..memchr2(b'?', b'#', url.as_bytes()).unwrap_or(url.len())]
}

/// Splits `scheme://host` or `//host` from the rest.
pub(crate) fn split_origin(url: &str) -> Option<(&str, &str)> {
    let start = url.find('/').filter(|&at| url[at..].starts_with("//"))? + 2;
    let host_len = memchr3(b'/', b'?', b'#', &url.as_bytes()[start..]);
    Some(url.split_at(host_len.map_or(url.len(), |len| start + len)))
}

/// Whether a text starts with `http://` or `https://`, in any case.
pub(crate) fn is_web_url(text: &str) -> bool {
    let is_web = |scheme: &str| ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    text.split_once("://").is_some_and(|(scheme, _)| is_web(scheme))
}

/// Adds parameters after a URL's own.
pub(crate) fn with_query(url: &str, query: &str) -> String {
    let (address, fragment) = split_fragment(url);
    let mark = match address.contains('?') {
        _ if query.is_empty() => "",
        true => "&",
        false => "?",
    };
    [address, mark, query, fragment].concat()
}

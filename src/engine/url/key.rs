//! A URL's key: normalized and without its fragment, so that equal URLs have equal keys.

use url::Url;

use super::whole::normalize_url;

/// Text that is no URL is its own key.
pub(crate) fn key(url: &str) -> String {
    Url::parse(url).map_or_else(|_| url.to_owned(), |url| key_of(&url))
}

/// The key of where a `Location` sent for `url` leads.
pub(crate) fn location_key(url: &str, location: &str) -> String {
    let joined = Url::parse(url).and_then(|base| base.join(location));
    joined.map_or_else(|_| location.to_owned(), |url| key_of(&url))
}

pub(crate) fn key_of(url: &Url) -> String {
    let mut key = normalize_url(url);
    key.truncate(key.find('#').unwrap_or(key.len()));
    key
}

/// The path of an absolute URL, as it is written there.
pub(crate) fn path_of(url: &str) -> &str {
    let url = &url[..memchr::memchr2(b'?', b'#', url.as_bytes()).unwrap_or(url.len())];
    let Some(slash) = url.bytes().position(|byte| byte == b'/') else { return "/" };
    match url[slash..].strip_prefix("//").filter(|_| url[..slash].ends_with(':')) {
        Some(rest) => memchr::memchr(b'/', rest.as_bytes()).map_or("/", |start| &rest[start..]),
        None => &url[slash..],
    }
}

//! A URL's key: normalized and without its fragment, so that equal URLs have equal keys.

use url::Url;

use super::bytes::has_pair;
use super::text::{address_of, split_origin};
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
    let address = address_of(url);
    let path = match split_origin(address) {
        Some((origin, path)) if has_pair(origin.as_bytes(), b':', b'/') => path,
        _ => address.find('/').map_or("", |slash| &address[slash..]),
    };
    if path.is_empty() { "/" } else { path }
}

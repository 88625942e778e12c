//! What a lookup may know of the visitor on whose behalf it asks.

use http::header::{ACCEPT, ACCEPT_LANGUAGE, COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderName};

use crate::engine::policy::Policy;
use crate::proxy::headers::{cookie_name, cookie_pairs};

/// The fields by which an origin chooses a language or a mobile page. No other is sent, since an
/// answer is shared between all visitors who agree on these.
const SENT: [HeaderName; 4] =
    [ACCEPT_LANGUAGE, USER_AGENT, ACCEPT, HeaderName::from_static("sec-ch-ua-mobile")];

#[derive(Clone, Default)]
pub(super) struct Visitor {
    pub(super) fields: HeaderMap,
    /// It has a cookie that is not known to be harmless.
    pub(super) has_unknown_cookie: bool,
    pub(super) has_chosen_language: bool,
}

impl Visitor {
    pub(super) fn of(headers: &HeaderMap, policy: &Policy) -> Self {
        let mut this = Self::default();
        for name in SENT {
            for value in headers.get_all(&name) {
                this.fields.append(&name, value.clone());
            }
        }
        for name in headers.get_all(COOKIE).iter().flat_map(cookie_pairs).map(cookie_name) {
            this.has_unknown_cookie |= !policy.is_harmless_cookie(&name);
            this.has_chosen_language |= name.to_ascii_lowercase().contains("lang");
        }
        this
    }

    /// Two visitors have the same key exactly if the origin would get the same request for `url`.
    pub(super) fn key(&self, url: &str) -> Vec<u8> {
        let mut key = Vec::from(url);
        for (name, value) in &self.fields {
            key.extend([b"\n", name.as_str().as_bytes(), b":", value.as_bytes()].concat());
        }
        key
    }
}

//! A URL cut into the parts that are normalized separately.

use url::{Position, Url};

use super::{path, percent, query};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Split<'a> {
    /// Everything before the path, already normal.
    origin: &'a str,
    /// `None` unless the scheme is http or https.
    pub(crate) web_host: Option<&'a str>,
    pub(crate) path: &'a str,
    pub(crate) query: Option<&'a str>,
    /// Empty, or with its `#`.
    fragment: &'a str,
}

impl<'a> Split<'a> {
    /// `None` for `mailto:` and its like, which have their own syntax.
    pub(super) fn of(url: &'a Url) -> Option<Self> {
        (url.is_special() && url.scheme() != "file").then(|| Self {
            origin: &url[..Position::BeforePath],
            web_host: url.host_str().filter(|_| matches!(url.scheme(), "http" | "https")),
            path: url.path(),
            query: url.query(),
            fragment: &url[Position::AfterQuery..],
        })
    }

    /// A fast path that skips the URL parser, for a lower-case host without a port, followed by
    /// only such characters as a browser leaves alone. `None` for any other URL.
    pub(super) fn plain(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"))?;
        let is_host_byte = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
        let (host, target) = rest.split_at(rest.bytes().take_while(is_host_byte).count());
        // Punycode must be validated, and a last label that starts with a digit may be an address.
        let is_name =
            !host.contains("--") && host.rsplit('.').next()?.starts_with(char::is_lowercase);
        let is_plain = |byte| percent::QUERY.has(byte) || byte == b'%' || byte == b'#';
        if !is_name || !target.starts_with('/') || !target.bytes().all(is_plain) {
            return None;
        }
        let origin = &text[..text.len() - target.len()];
        let (target, fragment) = super::split_fragment(target);
        let (path, query) = query::split(target);
        Some(Self { origin, web_host: Some(host), path, query, fragment })
    }

    pub(crate) fn normalized(self) -> String {
        let (path, query) = (path::normalize(self.path), self.query.map(query::normalize));
        let mark = if query.is_some() { "?" } else { "" };
        [self.origin, &path, mark, &query.unwrap_or_default(), self.fragment].concat()
    }
}

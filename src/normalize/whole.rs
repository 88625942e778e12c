//! Whole URLs, read as a browser reads them.

use url::{Position, Url};

use super::{path, query};

/// The text is not an absolute URL.
///
/// ```
/// let error = canonry::normalize("example.com/a").unwrap_err();
/// assert_eq!(error.to_string(), "not an absolute URL: it needs a scheme such as https://");
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct UrlError(String);

/// Gives a URL its one RFC 3986 spelling. Scheme, slashes, parameters and fragment stay, so the
/// result names the same resource on any server.
///
/// ```
/// let url = canonry::normalize("HTTP://Bücher.example:80/a/../%7euser/caf%c3%a9?q=%7e")?;
/// assert_eq!(url, "http://xn--bcher-kva.example/~user/caf%C3%A9?q=~");
/// # Ok::<(), canonry::UrlError>(())
/// ```
pub fn normalize(url: &str) -> Result<String, UrlError> {
    parse(url).map(|url| normalize_url(&url))
}

pub(crate) fn parse(url: &str) -> Result<Url, UrlError> {
    let no_scheme =
        || UrlError("not an absolute URL: it needs a scheme such as https://".to_owned());
    match Url::parse(url) {
        Ok(url) if is_host_and_port(&url) => Err(no_scheme()),
        Ok(url) => Ok(url),
        Err(url::ParseError::RelativeUrlWithoutBase) => Err(no_scheme()),
        Err(cause) => Err(UrlError(format!("not a URL: {cause}"))),
    }
}

/// `example.com:8080/a` parses, with the host for its scheme.
fn is_host_and_port(url: &Url) -> bool {
    url.cannot_be_a_base()
        && (url.scheme().contains('.') || url.scheme() == "localhost")
        && url.path().split('/').next().is_some_and(|port| port.parse::<u16>().is_ok())
}

pub(crate) fn normalize_url(url: &Url) -> String {
    // Only these schemes promise RFC 3986 paths; `mailto:` and its like have their own syntax.
    if !url.is_special() || url.scheme() == "file" {
        return url.as_str().to_owned();
    }
    let mut out = String::with_capacity(url.as_str().len());
    out.push_str(&url[..Position::BeforePath]);
    out.push_str(&path::normalize(url.path()));
    if let Some(raw) = url.query() {
        out.extend(["?", &query::normalize(raw)]);
    }
    out.push_str(&url[Position::AfterQuery..]);
    out
}

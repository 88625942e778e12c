//! Whole URLs, read as a browser reads them.

use url::Url;

use super::split::Split;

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
    rewrite(url, |parts| parts.normalized())
}

/// Parses a URL and passes its parts to `join`. A URL without such parts, such as `mailto:`, is
/// returned whole.
pub(crate) fn rewrite(
    text: &str,
    join: impl FnOnce(Split<'_>) -> String,
) -> Result<String, UrlError> {
    if let Some(parts) = Split::plain(text) {
        return Ok(join(parts));
    }
    let url = parse(text)?;
    Ok(Split::of(&url).map_or_else(|| url.to_string(), join))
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

/// The parser takes `example.com:8080/a` for a URL with the scheme `example.com`.
fn is_host_and_port(url: &Url) -> bool {
    url.cannot_be_a_base()
        && (url.scheme().contains('.') || url.scheme() == "localhost")
        && url.path().split('/').next().is_some_and(|port| port.parse::<u16>().is_ok())
}

pub(super) fn normalize_url(url: &Url) -> String {
    Split::of(url).map_or_else(|| url.to_string(), Split::normalized)
}

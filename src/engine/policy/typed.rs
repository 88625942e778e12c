//! From what a person types to the URL that their browser would ask for.

use http::StatusCode;
use url::{Position, Url};

use super::target::{NOT_ABSOLUTE, Target};

/// Why a typed URL never reaches a policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refused {
    pub(crate) status: StatusCode,
    pub(crate) cause: &'static str,
    pub(crate) hint: Option<String>,
}

impl Refused {
    pub(crate) fn malformed(cause: &'static str) -> Self {
        Self { status: StatusCode::BAD_REQUEST, cause, hint: None }
    }
}

/// A bare path is put on `home`, and a bare host gets http. A URL that a request line can carry
/// keeps its spelling, so that its escapes and dot segments can be explained. Unicode is kept only
/// with `keep_unicode`. [`Target::parse`] accepts the result.
pub(crate) fn typed_url(
    typed: &str,
    home: &str,
    url_bytes: usize,
    keep_unicode: bool,
) -> Result<String, Refused> {
    let first = typed.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    let (name, port) = first.split_once(':').unwrap_or((first, "80"));
    let url = if first.is_empty() {
        [home, typed].concat()
    } else if port.parse::<u16>().is_err() {
        typed.to_owned()
    } else if name.contains('.') || name == "localhost" {
        format!("http://{typed}")
    } else {
        let hint = format!("write a whole URL, or a path with its slash: /{typed}");
        return Err(Refused { hint: Some(hint), ..Refused::malformed(NOT_ABSOLUTE) });
    };
    let is_ascii = |it: Target<'_>| it.path.is_ascii() && it.query.is_none_or(str::is_ascii);
    let (url, length) = match Url::parse(&url) {
        Ok(it) if matches!(it.scheme(), "http" | "https") => {
            let sent = &it[Position::BeforePath..Position::AfterQuery];
            let is_kept = Target::parse(&url).is_ok_and(|it| keep_unicode || is_ascii(it));
            (if is_kept { url } else { it.origin().ascii_serialization() + sent }, sent.len())
        }
        _ => (url, 0),
    };
    if length > url_bytes {
        let cause = "the URL is longer than `limits.url_bytes`";
        return Err(Refused { status: StatusCode::URI_TOO_LONG, cause, hint: None });
    }
    Target::parse(&url).map_err(Refused::malformed)?;
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::typed_url;

    #[test]
    fn a_typed_url_becomes_the_request_that_a_browser_sends() {
        let long = format!("/{}", "a".repeat(17_000));
        for (typed, expected) in [
            ("/a?b", "https://home.test/a?b"),
            ("a.test:81/b", "http://a.test:81/b"),
            ("https://a.test/%7e/./b", "https://a.test/%7e/./b"),
            ("https://a.test/año x?q=\"<#top", "https://a.test/a%C3%B1o%20x?q=%22%3C"),
            ("https:\\\\me:pw@a.test\\b", "https://a.test/b"),
            ("https:/a.test/`", "https://a.test/%60"),
            ("about", "400 write a whole URL, or a path with its slash: /about"),
            ("mailto:a@b.test", "400 "),
            ("https://a.test:x/", "400 "),
            (&long, "414 "),
            (&long.repeat(4), "414 "),
        ] {
            let result = typed_url(typed, "https://home.test", 16 << 10, false);
            let refused = |it: super::Refused| {
                format!("{} {}", it.status.as_u16(), it.hint.unwrap_or_default())
            };
            assert_eq!(result.unwrap_or_else(refused), expected);
        }
    }
}

//! Which codings this build can read, and how headers name them.

use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};
use http::{HeaderMap, HeaderValue};

/// An `Accept-Encoding` value that names every coding of the full build.
pub(crate) const ACCEPTED: &str = "gzip, deflate, br, zstd";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coding {
    Identity,
    #[cfg(feature = "gzip")]
    Gzip,
    #[cfg(feature = "gzip")]
    Deflate,
    #[cfg(feature = "br")]
    Brotli,
    #[cfg(feature = "zstd")]
    Zstd,
}

const NAMES: &[(&str, Coding)] = &[
    ("identity", Coding::Identity),
    #[cfg(feature = "gzip")]
    ("gzip", Coding::Gzip),
    #[cfg(feature = "gzip")]
    ("x-gzip", Coding::Gzip),
    #[cfg(feature = "gzip")]
    ("deflate", Coding::Deflate),
    #[cfg(feature = "br")]
    ("br", Coding::Brotli),
    #[cfg(feature = "zstd")]
    ("zstd", Coding::Zstd),
];

impl Coding {
    /// The coding of a response; `None` if it is unknown, or one of several applied in turn.
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        let names = items(headers.get_all(CONTENT_ENCODING));
        let mut applied = names.map(Self::named).filter(|&it| it != Some(Self::Identity));
        let first = applied.next().unwrap_or(Some(Self::Identity));
        first.filter(|_| applied.next().is_none())
    }

    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        NAMES.iter().find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes())).map(|it| it.1)
    }
}

/// A request's `Accept-Encoding` with only the codings that can be read; `None` if it has no others.
pub(crate) fn narrow(headers: &HeaderMap) -> Option<HeaderValue> {
    let offers = || items(headers.get_all(ACCEPT_ENCODING)).map(split_weight);
    if offers().all(|(name, _)| Coding::named(name).is_some()) {
        return None;
    }
    let mut kept: Vec<_> = offers().filter(|(name, _)| Coding::named(name).is_some()).collect();
    if let Some((_, weight)) = offers().find(|(name, _)| *name == b"*") {
        for &(name, coding) in NAMES {
            if !kept.iter().any(|(offered, _)| Coding::named(offered) == Some(coding)) {
                kept.push((name.as_bytes(), weight));
            }
        }
    }
    let list: Vec<_> = kept.into_iter().map(|(name, weight)| [name, weight].concat()).collect();
    // With no header at all, the origin could choose any coding.
    let value = HeaderValue::from_bytes(&list.join(&b", "[..])).ok().filter(|it| !it.is_empty());
    Some(value.unwrap_or(HeaderValue::from_static("identity")))
}

fn items<'a>(values: impl IntoIterator<Item = &'a HeaderValue>) -> impl Iterator<Item = &'a [u8]> {
    let items = values.into_iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// Splits `br;q=0.5` before the semicolon.
fn split_weight(offer: &[u8]) -> (&[u8], &[u8]) {
    let name_len = offer.iter().position(|&byte| byte == b';').unwrap_or(offer.len());
    let (name, weight) = offer.split_at(name_len);
    (name.trim_ascii(), weight)
}

//! The `Link` header (RFC 8288).

use http::HeaderMap;
use http::header::LINK;

use crate::engine::rules::HeaderLinks;

/// One link about this resource.
struct Link<'a> {
    target: &'a [u8],
    rel: &'a [u8],
    hreflang: Option<&'a [u8]>,
}

impl Link<'_> {
    fn is(&self, relation: &str) -> bool {
        self.rel
            .split(u8::is_ascii_whitespace)
            .any(|it| it.eq_ignore_ascii_case(relation.as_bytes()))
    }
}

/// What a response's `Link` headers say about it.
pub(super) fn parse(headers: &HeaderMap) -> HeaderLinks {
    let mut found = HeaderLinks::default();
    for link in links(headers) {
        if link.is("canonical") {
            found.canonicals.push(text(link.target));
        }
        match link.hreflang {
            Some(code) if link.is("alternate") => {
                found.hreflangs.push((text(code), text(link.target)))
            }
            None if link.is("alternate") => found.other_alternates.push(text(link.target)),
            _ if link.is("shortlink") => found.shortlink = Some(text(link.target)),
            _ => {}
        }
    }
    found
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn links(headers: &HeaderMap) -> impl Iterator<Item = Link<'_>> {
    headers.get_all(LINK).into_iter().flat_map(|value| {
        let mut rest = value.as_bytes();
        std::iter::from_fn(move || next_link(&mut rest))
    })
}

/// Takes the next link from the front of `rest`.
fn next_link<'a>(rest: &mut &'a [u8]) -> Option<Link<'a>> {
    loop {
        let open = memchr::memchr(b'<', rest)?;
        let close = open + memchr::memchr(b'>', &rest[open..])?;
        let target = &rest[open + 1..close];
        *rest = &rest[close + 1..];
        let (mut rel, mut hreflang, mut has_anchor) = (None, None, false);
        while let Some((name, value)) = super::headers::next_parameter(rest) {
            if name.eq_ignore_ascii_case(b"rel") {
                rel.get_or_insert(value);
            } else if name.eq_ignore_ascii_case(b"hreflang") {
                hreflang.get_or_insert(value);
            }
            // An anchor makes the link speak of some other resource.
            has_anchor |= name.eq_ignore_ascii_case(b"anchor") && !value.is_empty();
        }
        if !has_anchor {
            return Some(Link { target, rel: rel.unwrap_or_default(), hreflang });
        }
    }
}
